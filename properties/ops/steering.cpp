#include "properties/ops/steering.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/random.hpp"
#include "properties/ops/generate.hpp"

namespace tilecheck {
namespace {

/// After this many setbacks and no success, a kind of call is tried ever more rarely.
constexpr int64_t kPatience = 12;
/// A lost process costs a restart, so it counts as this many refusals.
constexpr int64_t kLossWeight = 5;
constexpr double kAllowancePerSkip = 0.0005;
constexpr double kSecondsOfADraw = 0.01;
/// An op that has had less has only been drawn and passed over, or refused at once.
constexpr double kSecondsOfAFirstTry = 0.5;
/// A first judged call of each op comes before more of the others.
constexpr double kShareUntilJudged = 8;
constexpr double kSecondsUntilJudged = 12;

std::vector<size_t> keys_of(const Case& test_case, size_t step) {
  std::vector<size_t> facts;
  for (const auto& [name, value] : traits_of(test_case, step))
    facts.push_back(scramble(std::hash<std::string>{}(name)) + std::hash<std::string>{}(value));
  std::vector<size_t> keys;
  const Op op = test_case.ops().steps[step].op;
  for (size_t i = 0; i < facts.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const uint64_t pair = random_word(facts[i], facts[j]);
      keys.push_back(pair + static_cast<size_t>(op));
      // What no op of a family has run need not be learnt for each.
      if (share_of(op) < 1) keys.push_back(pair + stable_hash(family_of(op)));
    }
  }
  return keys;
}

/// A case without an op goes on the account of `input`.
std::vector<Op> accounts_of(const Case& test_case) {
  std::vector<Op> ops;
  for (const Step& step : test_case.ops().steps) {
    if (is_device_op(step.op)) ops.push_back(step.op);
  }
  // The others only make its inputs.
  if (!ops.empty() && signature_of(ops.back()).declaration) return {ops.back()};
  return ops.empty() ? std::vector{Op::input} : ops;
}

bool lost_the_process(const Verdict& verdict) {
  if (!verdict.finding) return verdict.refusal && verdict.refusal->setup_error;
  return ends_the_process(*verdict.finding);
}

}  // namespace

double share_of(Op op) {
  // The ops of a large family share their kernels but for one line.
  const auto relatives = static_cast<double>(family_size(op));
  // Those of a declared family have less in common.
  if (signature_of(op).declaration) return std::min(4 / std::sqrt(relatives), 1.0);
  return relatives > 4 ? 2 / relatives : 1;
}

bool Steering::is_hopeless(const Case& test_case, uint64_t chance) const {
  int64_t worst = 0;
  for (size_t step = 0; step < test_case.ops().steps.size(); ++step) {
    for (const size_t key : keys_of(test_case, step)) {
      const auto record = records_.find(key);
      if (record != records_.end() && !record->second.ever_ran)
        worst = std::max(worst, record->second.setbacks);
    }
  }
  return worst >= kPatience && chance % worst != 0;
}

std::vector<Steering::Hazard*> Steering::hazards_of(const Case& test_case) {
  std::vector<Hazard*> found;
  for (size_t step = 0; step < test_case.ops().steps.size(); ++step) {
    const auto of_op = hazards_.find(std::string(name_of(test_case.ops().steps[step].op)));
    if (of_op == hazards_.end()) continue;
    const Traits traits = traits_of(test_case, step);
    for (auto& [needs, hazard] : of_op->second) {
      if (meets(traits, needs)) found.push_back(&hazard);
    }
  }
  return found;
}

void Steering::avoid(const Finding& finding, const Needs& needs) {
  const std::scoped_lock lock(mutex_);
  if (ends_the_process(finding)) hazards_[finding.op].try_emplace(needs);
}

double Steering::share_now(Op op) const {
  // Among hundreds of ops, those that the backend cannot run would take all the time.
  const bool has_waited =
      signature_of(op).declaration && spent_.contains(op) && spent_.at(op) > kSecondsUntilJudged;
  return judged_ops_.contains(op) || has_waited ? share_of(op) : kShareUntilJudged;
}

Op Steering::most_due(const std::vector<Op>& ops, uint64_t chance) {
  const std::scoped_lock lock(mutex_);
  const Op op = std::ranges::min(ops, {}, [&](Op each) {
    return std::pair{spent_[each] / share_now(each),
                     random_word(chance, static_cast<uint64_t>(each))};
  });
  // Its case may yet be passed over, and it must not stay the most due for ever.
  spent_[op] += kSecondsOfADraw;
  return op;
}

bool Steering::has_untried(const std::vector<Op>& ops) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      ops, [&](Op op) { return !judged_ops_.contains(op) && spent_[op] < kSecondsOfAFirstTry; });
}

bool Steering::has_time_for(const Case& test_case) {
  const std::scoped_lock lock(mutex_);
  const auto has_had_its_share = [&](Op op) { return spent_[op] > allowance_ * share_now(op); };
  if (!shares_time_ || std::ranges::none_of(accounts_of(test_case), has_had_its_share)) return true;
  allowance_ += kAllowancePerSkip;
  return false;
}

bool Steering::admits(const Case& test_case, uint64_t chance) {
  const std::scoped_lock lock(mutex_);
  Random random(chance);
  for (const Hazard* hazard : hazards_of(test_case)) {
    if (std::cmp_greater(random.below(hazard->losses + hazard->survivals), hazard->survivals))
      return false;
  }
  return !is_hopeless(test_case, chance);
}

void Steering::learn(const Case& test_case, const Verdict& verdict) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [step, doubt, is_sanitized] : verdict.calls) {
    if (doubt.empty() || is_sanitized) judged_ops_.insert(test_case.ops().steps[step].op);
  }
  std::optional<size_t> last = test_case.ops().steps.size() - 1;
  if (verdict.finding) last = verdict.finding->step;
  if (verdict.refusal) last = verdict.refusal->step;
  int64_t setback = verdict.refusal ? 1 : 0;
  if (lost_the_process(verdict)) setback = kLossWeight;
  for (Hazard* hazard : hazards_of(test_case)) {
    if (!verdict.refusal) ++(lost_the_process(verdict) ? hazard->losses : hazard->survivals);
  }
  for (size_t step = 0; last && step <= *last; ++step) {
    for (const size_t key : keys_of(test_case, step)) {
      if (step == *last && setback > 0) {
        records_[key].setbacks += setback;
      } else {
        records_[key].ever_ran = true;
      }
    }
  }
}

void Steering::charge(const Case& test_case, double seconds) {
  const std::scoped_lock lock(mutex_);
  const std::vector<Op> ops = accounts_of(test_case);
  for (const Op op : ops) spent_[op] += seconds / static_cast<double>(ops.size());
}

}  // namespace tilecheck
