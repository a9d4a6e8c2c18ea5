#include "campaign/score.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/choice.hpp"
#include "properties/engine/campaign.hpp"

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
          {"oracle", commonest_oracle()},
          {"seconds", seconds_}};
}

Row score_cells(const Json& score) {
  const std::string found = fmt::format("{}/{}", score["found"].get<int>(), kTrials);
  if (score["found"] == 0) return {found, "-", "-", "-", "-", "-"};
  return {found,
          fmt::format("{:.3f}", score["median_seconds"].get<double>()),
          score["median_cases"].dump(),
          score["shrunk_steps"].dump(),
          score["shrunk_elements"].dump(),
          score["oracle"]};
}

Score score_search(Fault fault, double seconds, bool is_guided) {
  Score score;
  const auto discovered = [&](const Discovery& discovery) {
    score.add(discovery.failure, discovery.seconds, *discovery.index + 1);
  };
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    run_campaign({.seed = seed,
                  .seconds = seconds,
                  .stop_at_first = true,
                  .fuzzing = is_guided ? std::optional(FuzzOptions{}) : std::nullopt},
                 [fault] { return make_simulator(Faults(fault)); }, {discovered});
  }
  return score;
}

}  // namespace tilecheck
