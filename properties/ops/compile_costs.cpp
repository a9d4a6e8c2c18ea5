#include "properties/ops/compile_costs.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

/// What is assumed of each facet before it has been tried, in the order of Facet.
constexpr std::array<double, kFacetCount> kFirstGuess{0.95, 0.7,  0.6, 0.5, 0.1,
                                                      0.1,  0.15, 0.3, 0.15};

}  // namespace

std::vector<CompileCosts::Change> CompileCosts::changes_between(const Case& known,
                                                                const Case& next) {
  std::map<std::string, Facets> before;
  for (size_t index = 0; index < known.ops().steps.size(); ++index) {
    if (is_device_op(known.ops().steps[index].op))
      before[known.ops().steps[index].out[0]] = facets_of(known, index);
  }
  const Plan& plan = next.plan();
  std::vector<Change> changes;
  for (size_t index = 0; index < next.ops().steps.size(); ++index) {
    const Step& step = next.ops().steps[index];
    if (!is_device_op(step.op)) continue;
    const Facets facets = facets_of(next, index);
    const TensorType& first = plan.type(plan.steps[index].inputs[0]);
    const bool sharded =
        first.memory.sharded() || plan.type(plan.steps[index].results[0]).memory.sharded();
    Change change{index, hash_of(facets), {family_of(step.op), first.layout, sharded}, {}};
    for (size_t facet = 0; facet < kFacetCount; ++facet) {
      if (facets.at(facet) != before[step.out[0]].at(facet))
        change.facets.push_back(static_cast<Facet>(facet));
    }
    if (!change.facets.empty()) changes.push_back(std::move(change));
  }
  return changes;
}

double CompileCosts::chance_of(const Path& path, Facet facet) const {
  const auto found = tallies_.find({path, facet});
  const Tally tally = found == tallies_.end() ? Tally{} : found->second;
  return (tally.compiled + kFirstGuess.at(static_cast<size_t>(facet))) / (tally.tried + 1);
}

double CompileCosts::chance_of_compiling(const Case& known, const Case& next) const {
  const std::vector<Change> changes = changes_between(known, next);
  const std::scoped_lock lock(mutex_);
  double spared = 1;
  for (const Change& change : changes) {
    if (compiled_calls_.contains(change.call)) continue;
    for (const Facet facet : change.facets) spared *= 1 - chance_of(change.path, facet);
  }
  return 1 - spared;
}

void CompileCosts::learn(const Case& known, const Case& next, const Verdict& verdict) {
  const std::vector<Change> changes = changes_between(known, next);
  const std::scoped_lock lock(mutex_);
  for (const Change& change : changes) {
    const bool ran = std::ranges::count(verdict.calls, change.step, &CallOutcome::step) > 0;
    if (!ran || !compiled_calls_.insert(change.call).second) continue;
    const bool compiled = verdict.steps[change.step].compile_seconds > 0;
    // A compile is put down to each changed facet as far as that was suspected.
    std::vector<double> blame;
    double all_blame = 0;
    for (const Facet facet : change.facets)
      all_blame += blame.emplace_back(chance_of(change.path, facet));
    for (size_t i = 0; i < blame.size(); ++i) {
      Tally& tally = tallies_[{change.path, change.facets[i]}];
      tally.compiled += compiled ? blame[i] / all_blame : 0;
      tally.tried += compiled ? blame[i] / all_blame : 1;
    }
  }
}

}  // namespace tilecheck
