#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "campaign/score.hpp"
#include "cli/arguments.hpp"
#include "core/child_process.hpp"

namespace tilecheck {
namespace {

constexpr double kDefaultTrialSeconds = 10;

std::vector<FaultInfo> chosen_faults(const Arguments& arguments) {
  const Faults named = faults_of(arguments);
  std::vector<FaultInfo> chosen;
  for (const FaultInfo& info : all_faults()) {
    if (arguments.faults.empty() || named.has(info.fault)) chosen.push_back(info);
  }
  return chosen;
}

/// The same faults for --json and for a terminal.
struct FaultReport {
  Json entries = Json::array();
  std::string text{};

  Json& add_entry(const FaultInfo& info) {
    return entries.emplace_back(Json{{"name", info.name},
                                     {"summary", info.summary},
                                     {"class", info.fault_class},
                                     {"report", info.report}});
  }
};

FaultReport list_faults(const std::vector<FaultInfo>& chosen) {
  FaultReport report;
  std::vector<Row> rows{{"fault", "class", "mistake"}};
  for (const FaultInfo& info : chosen) {
    report.add_entry(info);
    rows.push_back(
        {std::string(info.name), std::string(info.fault_class), std::string(info.summary)});
  }
  report.text = table(rows, "lll");
  return report;
}

void append(Row& row, const Row& more) { row.insert(row.end(), more.begin(), more.end()); }

/// The fuzzer has a process of its own, as `check` would be slower on the code that it needs.
Json score_of_the_fuzzer(const FaultInfo& info, double seconds) {
  ChildProcess child({std::filesystem::read_symlink("/proc/self/exe"), "faults", "--score",
                      "--only-fuzzer", "--json", fmt::format("--fault={}", info.name),
                      fmt::format("--time={}", seconds)});
  child.allow(1e9);
  return Json::parse(child.read_line())["faults"][0]["fuzzer"];
}

FaultReport score_faults(const std::vector<FaultInfo>& chosen, const Arguments& arguments) {
  const double seconds = arguments.seconds.value_or(kDefaultTrialSeconds);
  FaultReport report;
  std::vector<Row> rows{{"fault"}};
  if (!arguments.only_fuzzer)
    append(rows[0], {"check", "seconds", "cases", "ops", "elements", "as"});
  if (!arguments.no_fuzzer) append(rows[0], {"fuzz", "seconds", "cases", "ops", "elements", "as"});
  for (const FaultInfo& info : chosen) {
    Json& entry = report.add_entry(info);
    Row& row = rows.emplace_back(Row{std::string(info.name)});
    fmt::print(stderr, "scoring {}\n", info.name);
    if (!arguments.only_fuzzer) {
      entry.update(score_search(info.fault, seconds, false).json());
      append(row, score_cells(entry));
    }
    if (arguments.no_fuzzer) continue;
    entry["fuzzer"] = arguments.only_fuzzer ? score_search(info.fault, seconds, true).json()
                                            : score_of_the_fuzzer(info, seconds);
    append(row, score_cells(entry["fuzzer"]));
  }
  report.text = table(rows, "lrrrrrlrrrrrl") +
                "\nMedians of the trials that found the fault; ops and elements after shrinking.\n";
  return report;
}

}  // namespace

ExitStatus faults(const Arguments& arguments) {
  const std::vector<FaultInfo> chosen = chosen_faults(arguments);
  const FaultReport report =
      arguments.score ? score_faults(chosen, arguments) : list_faults(chosen);
  if (arguments.json) {
    print_json({{"faults", report.entries}});
  } else {
    fmt::print("{}", report.text);
  }
  return kNothingFound;
}

}  // namespace tilecheck
