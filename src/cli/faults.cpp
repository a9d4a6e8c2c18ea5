#include <algorithm>

#include "cli/arguments.hpp"
#include "cli/locations.hpp"
#include "cli/score.hpp"

namespace tilecheck::cli {
namespace {

constexpr double kDefaultTrialSeconds = 10;

void append(Row& row, const Row& more) { row.insert(row.end(), more.begin(), more.end()); }

bool scores_the_fuzzer(const Arguments& arguments) {
  if (!arguments.score || arguments.no_fuzzer) return false;
  if (fuzzers_are_built()) return true;
  fmt::print(stderr,
             "the fuzzer is left out, as it is not built; `./run build-fuzzers` builds it\n");
  return false;
}

}  // namespace

ExitStatus faults(const Arguments& arguments) {
  std::vector<Fault> chosen;
  chosen.reserve(arguments.faults.size());
  for (const std::string& name : arguments.faults)
    chosen.push_back(parse_name<Fault>(name, "fault", "--fault"));
  const double seconds = arguments.seconds.value_or(kDefaultTrialSeconds);
  const bool with_fuzzer = scores_the_fuzzer(arguments);
  std::vector<JsonObject> list;
  std::vector<Row> rows{{"fault"}};
  if (!arguments.score) append(rows[0], {"class", "mistake"});
  if (arguments.score) append(rows[0], {"check", "seconds", "cases", "ops", "elements", "as"});
  if (with_fuzzer) append(rows[0], {"fuzz", "seconds", "cases", "ops", "elements", "as"});
  for (const FaultInfo& info : all_faults()) {
    if (!chosen.empty() && std::ranges::count(chosen, info.fault) == 0) continue;
    JsonObject& entry = list.emplace_back()
                            .add("name", info.name)
                            .add("summary", info.summary)
                            .add("class", info.fault_class)
                            .add("report", info.report);
    Row& row = rows.emplace_back(Row{std::string(info.name)});
    if (!arguments.score) {
      append(row, {std::string(info.fault_class), std::string(info.summary)});
      continue;
    }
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
  if (arguments.json) {
    JsonObject().add("faults", list).print();
    return kNothingFound;
  }
  fmt::print("{}", table(rows, arguments.score ? "lrrrrrlrrrrrl" : "lll"));
  if (arguments.score)
    fmt::print("\nMedians of the trials that found the fault; ops and elements after shrinking.\n");
  return kNothingFound;
}

}  // namespace tilecheck::cli
