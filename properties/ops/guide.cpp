#include "properties/ops/generate.hpp"
#include "properties/ops/steering.hpp"
#include "properties/ops/variations.hpp"

namespace tilecheck {
namespace {

/// Of the cases for a backend that compiles, those that change a call that it has accepted.
constexpr int64_t kProbingPercent = 50;
/// Until each declared op has had a call, a new call earns the variations only this much time.
constexpr double kCreditWhileOpsWait = 0.25;

class OpGuide : public Guide {
 public:
  OpGuide(Scope scope, bool shares_time, bool varies)
      : scope_(std::move(scope)),
        varies_(varies && scope_.backend.compiles),
        steering_(shares_time) {
    if (shares_time && scope_.usable_ops() != scope_.usable_built_in_ops())
      ops_to_serve_ = scope_.usable_ops();
  }

  bool supplies(Trial& trial) override {
    if (!varies_) return false;
    Choices choices(trial.seed);
    trial.is_cheap = variations_.are_due();
    if (!trial.is_cheap &&
        (!choices.percent(kProbingPercent) || steering_.has_untried(ops_to_serve_)))
      return false;
    trial.property = "variations";
    variations_.draw(choices, trial);
    return true;
  }

  /// Drawing a declared op's call runs its reference, so it is not drawn only to be passed over.
  std::optional<Scope> focus(Trial& trial) override {
    if (ops_to_serve_.empty() || (trial.property != "values" && trial.property != "cache"))
      return std::nullopt;
    Scope scope = scope_;
    scope.ops = {steering_.most_due(ops_to_serve_, trial.seed)};
    trial.is_due = true;
    return scope;
  }

  std::optional<std::string> lack(const Trial& trial) const override {
    if (scope_.backend.external && op_count(trial.test_case.ops()) == 0 &&
        trial.property != "sizes")
      return "a result that is small enough";
    return scope_.backend.lack(trial.test_case);
  }

  bool admits(const Trial& trial) override {
    return !scope_.backend.external ||
           ((trial.is_cheap || trial.is_due || steering_.has_time_for(trial.test_case)) &&
            steering_.admits(trial.test_case, scramble(trial.seed)));
  }

  void learn(Trial& trial, double seconds) override {
    if (!scope_.backend.external) return;
    steering_.learn(trial.test_case, trial.verdict);
    // Triage is not charged: an op with one bug deserves the time to find its next.
    if (!trial.is_cheap) steering_.charge(trial.test_case, seconds);
    if (!trial.is_cheap && steering_.has_untried(ops_to_serve_)) seconds *= kCreditWhileOpsWait;
    if (varies_) variations_.learn(trial, seconds);
  }

  void avoid(const Finding& finding, const Needs& needs) override {
    steering_.avoid(finding, needs);
  }

  bool is_costly(const Case& known, const Case& next) const override {
    return costs_.chance_of_compiling(known, next) > 0.4;
  }

  void learn_cost(const Case& known, const Case& next, const Verdict& verdict) override {
    if (scope_.backend.compiles) costs_.learn(known, next, verdict);
  }

 private:
  Scope scope_;
  bool varies_;
  Steering steering_;
  std::vector<Op> ops_to_serve_;
  CompileCosts costs_;
  Variations variations_{scope_, costs_};
};

}  // namespace

std::unique_ptr<Guide> make_op_guide(const Scope& scope, bool shares_time, bool varies) {
  return std::make_unique<OpGuide>(scope, shares_time, varies);
}

}  // namespace tilecheck
