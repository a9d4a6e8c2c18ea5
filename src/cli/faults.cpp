#include "cli/arguments.hpp"
#include "cli/commands.hpp"
#include "cli/locations.hpp"
#include "cli/score.hpp"

namespace tilecheck::cli {
namespace {

constexpr double kDefaultTrialSeconds = 10;

std::vector<FaultInfo> chosen_faults(const Arguments& arguments) {
  Faults named;
  for (const std::string& name : arguments.faults)
    named.add(parse_name<Fault>(name, "fault", "--fault"));
  std::vector<FaultInfo> chosen;
  for (const FaultInfo& info : all_faults()) {
    if (arguments.faults.empty() || named.has(info.fault)) chosen.push_back(info);
  }
  return chosen;
}

/// The same faults for --json and for a terminal.
struct FaultReport {
  std::vector<JsonObject> entries{};
  std::string text{};

  JsonObject& add_entry(const FaultInfo& info) {
    return entries.emplace_back()
        .add("name", info.name)
        .add("summary", info.summary)
        .add("class", info.fault_class)
        .add("report", info.report);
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
    JsonObject& entry = report.add_entry(info);
    Row& row = rows.emplace_back(Row{std::string(info.name)});
    fmt::print(stderr, "scoring {}\n", info.name);
    const Score checked = score_properties(info.fault, seconds);
    checked.add_to(entry);
    append(row, checked.cells());
    if (!with_fuzzer) continue;
    const Score fuzzed = score_fuzzer(info, seconds);
    JsonObject fuzzer;
    fuzzed.add_to(fuzzer);
    entry.add("fuzzer", fuzzer);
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
    JsonObject().add("faults", report.entries).print();
  } else {
    fmt::print("{}", report.text);
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
