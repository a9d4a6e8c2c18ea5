#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "campaign/score.hpp"
#include "cli/arguments.hpp"
#include "core/locations.hpp"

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

bool scores_the_fuzzer(const Arguments& arguments) {
  if (arguments.no_fuzzer) return false;
  if (fuzzers_are_built()) return true;
  fmt::print(stderr,
             "the fuzzer is left out, as it is not built; `./run build-fuzzers` builds it\n");
  return false;
}

FaultReport score_faults(const std::vector<FaultInfo>& chosen, const Arguments& arguments) {
  const double seconds = arguments.seconds.value_or(kDefaultTrialSeconds);
  const bool with_fuzzer = scores_the_fuzzer(arguments);
  FaultReport report;
  std::vector<Row> rows{{"fault", "check", "seconds", "cases", "ops", "elements", "as"}};
  if (with_fuzzer) append(rows[0], {"fuzz", "seconds", "cases", "ops", "elements", "as"});
  for (const FaultInfo& info : chosen) {
    Json& entry = report.add_entry(info);
    Row& row = rows.emplace_back(Row{std::string(info.name)});
    fmt::print(stderr, "scoring {}\n", info.name);
    const Score checked = score_properties(info.fault, seconds);
    entry.update(checked.json());
    append(row, checked.cells());
    if (!with_fuzzer) continue;
    const Score fuzzed = score_fuzzer(info, seconds);
    entry["fuzzer"] = fuzzed.json();
    append(row, fuzzed.cells());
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
