#include "campaign/score.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/choice.hpp"
#include "campaign/fuzzers.hpp"
#include "case/case_file.hpp"
#include "properties/engine/campaign.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

/// `values` is not empty.
double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

void Score::add(const Failure& shrunk, double seconds, int64_t cases) {
  const auto [ops, elements] = world_of(shrunk.test_case).size(shrunk.test_case);
  seconds_.push_back(seconds);
  cases_.push_back(static_cast<double>(cases));
  ops_.push_back(static_cast<double>(ops));
  elements_.push_back(static_cast<double>(elements));
  ++oracles_[name_of(shrunk.finding.kind)];
}

std::string_view Score::commonest_oracle() const {
  const auto count = [](const auto& entry) { return entry.second; };
  return oracles_.empty() ? "" : std::ranges::max_element(oracles_, {}, count)->first;
}

Json Score::json() const {
  const auto whole = [](const std::vector<double>& values) {
    return values.empty() ? Json() : Json(std::lrint(median(values)));
  };
  return {{"trials", kTrials},
          {"found", seconds_.size()},
          {"median_seconds",
           seconds_.empty() ? Json() : Json(std::round(1e4 * median(seconds_)) / 1e4)},
          {"median_cases", whole(cases_)},
          {"shrunk_steps", whole(ops_)},
          {"shrunk_elements", whole(elements_)},
          {"oracle", commonest_oracle()}};
}

Row Score::cells() const {
  const std::string found = fmt::format("{}/{}", seconds_.size(), kTrials);
  if (seconds_.empty()) return {found, "-", "-", "-", "-", "-"};
  const auto whole = [](const std::vector<double>& values) {
    return fmt::format("{:.0f}", median(values));
  };
  return {found,
          fmt::format("{:.3f}", median(seconds_)),
          whole(cases_),
          whole(ops_),
          whole(elements_),
          std::string(commonest_oracle())};
}

Score score_properties(Fault fault, double seconds) {
  Score score;
  const auto discovered = [&](const Discovery& discovery) {
    score.add(discovery.failure, discovery.seconds, *discovery.index + 1);
  };
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    run_campaign({.seed = seed, .seconds = seconds, .stop_at_first = true},
                 [fault] { return make_simulator(Faults(fault)); }, {discovered});
  }
  return score;
}

Score score_fuzzer(const FaultInfo& info, double seconds) {
  Score score;
  FuzzerProcesses fuzzers;
  const std::unique_ptr<Backend> backend = make_simulator(Faults(info.fault));
  const std::string target = info.fault_class.starts_with("loop-") ? "loops" : "cases";
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    std::vector<std::string> words = search_options(seed, seconds);
    // Symbols for a stack trace that nobody reads would take longer than most trials.
    words.insert(words.end(), {fmt::format("--fault={}", info.name), "-print_funcs=0"});
    fuzzers.start(target, words);
    const FuzzerEnd end = fuzzers.wait();
    if (end.succeeded) continue;
    if (!end.input || end.signature().empty()) end.fail(target);
    const Case given = parse_case(*end.input);
    const Case test_case = target == "loops" ? given : scaled_to_fit(given);
    const std::optional<Finding> finding = judge(test_case, *backend).finding;
    const double taken = end.number_after("tilecheck seconds:");
    if (finding && taken <= seconds)
      score.add(shrink({test_case, *finding}, *backend), taken, end.inputs_run());
  }
  return score;
}

}  // namespace tilecheck
