#include "faults/faults.hpp"

#include <algorithm>

#include "backend/simulator.hpp"
#include "cli/arguments.hpp"
#include "cli/json_object.hpp"
#include "cli/table.hpp"
#include "properties/campaign.hpp"

namespace tilecheck::cli {
namespace {

constexpr int kTrials = 10;

/// The trials that found a fault.
struct Score {
  std::vector<double> seconds;
  std::vector<double> cases;
  std::vector<double> ops;
  std::vector<double> elements;
  std::map<std::string_view, int> oracles;

  std::string_view commonest_oracle() const {
    return oracles.empty() ? "" : std::ranges::max_element(oracles, {}, [](const auto& entry) {
                                    return entry.second;
                                  })->first;
  }
};

std::string median(std::vector<double> values, int decimals = 0) {
  if (values.empty()) return "null";
  std::ranges::sort(values);
  return fmt::format("{:.{}f}", (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2,
                     decimals);
}

Score measure(Fault fault, double seconds) {
  Score score;
  const auto discovered = [&](const Discovery& discovery) {
    const Case& shrunk = discovery.failure.test_case;
    int64_t elements = 0;
    for (const Step& step : shrunk.steps)
      elements += step.op == Op::input ? element_count(step.shape) : 0;
    score.seconds.push_back(discovery.seconds);
    score.cases.push_back(static_cast<double>(discovery.index + 1));
    score.ops.push_back(static_cast<double>(op_count(shrunk)));
    score.elements.push_back(static_cast<double>(elements));
    ++score.oracles[name_of(discovery.failure.finding.kind)];
  };
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    run_campaign({.seed = seed, .seconds = seconds, .stop_at_first = true},
                 [fault] { return make_simulator(Faults(fault)); }, {discovered});
  }
  return score;
}

}  // namespace

ExitStatus faults(const Arguments& arguments) {
  std::vector<Fault> chosen;
  for (const std::string& name : arguments.faults)
    chosen.push_back(parse_name<Fault>(name, "fault", "--fault"));
  std::vector<JsonObject> list;
  std::vector<Row> rows{{"fault", "class", "mistake"}};
  if (arguments.score)
    rows = {{"fault", "found", "median s", "median cases", "shrunk ops", "most ops",
             "input elements", "caught as"}};
  for (const FaultInfo& info : all_faults()) {
    if (!chosen.empty() && std::ranges::count(chosen, info.fault) == 0) continue;
    JsonObject& entry = list.emplace_back()
                            .add("name", info.name)
                            .add("summary", info.summary)
                            .add("class", info.fault_class)
                            .add("report", info.report);
    if (!arguments.score) {
      rows.push_back(
          {std::string(info.name), std::string(info.fault_class), std::string(info.summary)});
      continue;
    }
    fmt::print(stderr, "scoring {}\n", info.name);
    const Score score = measure(info.fault, arguments.seconds.value_or(10));
    entry.add("trials", kTrials)
        .add("found", score.seconds.size())
        .add_raw("median_seconds", median(score.seconds, 4))
        .add_raw("median_cases", median(score.cases))
        .add_raw("shrunk_steps", median(score.ops))
        .add_raw("shrunk_elements", median(score.elements))
        .add("oracle", score.commonest_oracle());
    Row& row = rows.emplace_back(
        Row{std::string(info.name), fmt::format("{}/{}", score.seconds.size(), kTrials)});
    if (score.seconds.empty()) continue;
    row.insert(row.end(), {median(score.seconds, 3), median(score.cases), median(score.ops),
                           median({std::ranges::max(score.ops)}), median(score.elements),
                           std::string(score.commonest_oracle())});
  }
  if (arguments.json) {
    JsonObject().add("faults", list).print();
  } else {
    fmt::print("{}", table(rows, arguments.score ? "lrrrrrrl" : "lll"));
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
