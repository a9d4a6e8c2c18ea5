// Case `index` of a search around N calls is about call `index % N`. Round `index / N` is first the
// call itself, then its changes in order, and then draws. So shards and resumed runs need no state.

#include <fmt/ranges.h>
#include <mutex>

#include "case/case_file.hpp"
#include "case/recorded_call.hpp"
#include "properties/engine/guide.hpp"
#include "properties/engine/totals.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/nearby.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr std::string_view kOwnCalls = "model";
constexpr std::string_view kNeighbours = "neighbours";
/// A neighbour may be so many times as large as --max-elements.
constexpr int64_t kRoomToGrow = 2;
constexpr int64_t kPercentAfterTheCall = 50;

std::string call_text(const Case& test_case) {
  std::vector<std::string> inputs;
  for (const TensorId id : test_case.plan().steps.back().inputs)
    inputs.push_back(inputs.size() < 2 ? to_text(test_case.plan().type(id).shape) : "...");
  inputs.resize(std::min<size_t>(inputs.size(), 3));
  std::string_view name = name_of(test_case.ops().steps.back().op);
  if (is_recorded(test_case.ops().steps.back().op)) name = name.substr(0, name.rfind('-'));
  return fmt::format("{} {}", name, fmt::join(inputs, " "));
}

/// With built-in ops in place of the recorded calls that the backend cannot make.
Case as_the_backend_takes(const Case& test_case, const Capabilities& backend) {
  OpCase ops = test_case.ops();
  for (Step& step : ops.steps) {
    const std::optional<std::string> form = take_built_in_form(step);
    if (!form || backend.takes(step.op)) continue;
    Step plain = read_embedded_step(parse_json(*form, "elsewhere").root("elsewhere"));
    // It names the tensors as if the call stood alone.
    for (std::string& name : plain.in) name = step.in.at(std::stoul(name.substr(1)));
    plain.out = step.out;
    step = std::move(plain);
  }
  return Case(std::move(ops));
}

/// A call of the model, as it is run here.
struct Centre {
  Case exact;
  std::string ran_as{};
  /// The last call of `exact` alone, scaled down. Nothing if the backend cannot run it.
  std::optional<Case> call{};
  std::vector<Change> changes{};
};

Centre centre_of(const Case& given, const Scope& scope) {
  Centre centre{given};
  try {
    centre.exact = as_the_backend_takes(given, scope.backend);
  } catch (const InvalidInput&) {
    return centre;
  } catch (const std::logic_error&) {
    return centre;
  }
  const size_t last = given.ops().steps.size() - 1;
  if (const Op op = centre.exact.ops().steps[last].op; op != given.ops().steps[last].op)
    centre.ran_as = fmt::format("the built-in {}, without TT-NN's options", name_of(op));
  if (scope.backend.lack(centre.exact)) return centre;
  const std::optional<Case> alone = isolated_call(centre.exact, last);
  if (!alone) return centre;
  centre.call = scaled_down(*alone, scope.max_elements);
  centre.changes = changes_of(*centre.call, scope);
  if (scope.backend.external && !is_small_enough(centre.exact, scope.max_elements)) {
    centre.exact = *centre.call;
    centre.ran_as +=
        (centre.ran_as.empty() ? "" : ", ") + ("the smaller " + call_text(centre.exact));
    if (options_of(centre.call->ops().steps.back()) != options_of(alone->ops().steps.back()))
      centre.ran_as += ", without its program config";
  }
  return centre;
}

void describe_verdict(const Verdict& verdict, CallReport& report) {
  const auto doubted = std::ranges::find_if(
      verdict.calls, [](const CallOutcome& call) { return !call.doubt.empty(); });
  if (verdict.finding) {
    report.verdict = "wrong";
    report.detail = verdict.finding->signature();
  } else if (verdict.refusal) {
    report.verdict = "refused";
    report.detail = verdict.refusal->reason;
  } else if (doubted != verdict.calls.end()) {
    report.verdict = doubted->is_sanitized ? "sanitized" : "unjudged";
    report.detail = doubted->is_sanitized ? "" : doubted->doubt;
  } else {
    report.verdict = "right";
  }
}

class ModelGuide : public Guide {
 public:
  ModelGuide(const Scope& scope, const std::vector<ModelCall>& calls, bool goes_on)
      : scope_(scope), costs_(make_guide(scope)), goes_on_(goes_on) {
    for (const ModelCall& call : calls) {
      Centre centre = centre_of(call.test_case, scope);
      const auto is_chosen = [&](const Case& test_case) {
        return std::ranges::count(scope.ops, test_case.ops().steps.back().op) > 0;
      };
      if (!scope.ops.empty() && !is_chosen(call.test_case) && !is_chosen(centre.exact)) continue;
      rounds_ = std::max(rounds_, 1 + std::ssize(centre.changes));
      calls_.push_back(call);
      centres_.push_back(std::move(centre));
    }
    if (calls_.empty()) throw InvalidInput("--op", "none of the cases in --from calls such an op");
    is_sound_.assign(calls_.size(), true);
  }

  void introduce(CampaignTotals& totals) const override {
    for (size_t i = 0; i < calls_.size(); ++i) {
      totals.model[calls_[i].file].add({.call = call_text(calls_[i].test_case),
                                        .ran_as = centres_[i].ran_as,
                                        .waste = calls_[i].waste,
                                        .wasted_bytes = calls_[i].wasted_bytes});
    }
  }

  int64_t end() const override {
    const std::scoped_lock lock(mutex_);
    bool has_more = false;
    for (size_t i = 0; goes_on_ && i < centres_.size() && !has_more; ++i)
      has_more = centres_[i].call && is_sound_[i];
    return has_more && barren_draws_ < kMostBarrenDraws ? INT64_MAX : rounds_ * std::ssize(calls_);
  }

  bool supplies(Trial& trial) override {
    const Centre& centre = centres_[number_of(trial)];
    const int64_t round = round_of(trial);
    trial.property = round == 0 ? kOwnCalls : kNeighbours;
    if (round == 0) {
      trial.test_case = centre.exact;
    } else if (centre.call && is_sound(number_of(trial))) {
      std::optional<NearbyCall> nearby;
      if (round <= std::ssize(centre.changes)) nearby = first_of_its_name(centre, round - 1);
      if (round >= rounds_ && goes_on_) nearby = drawn(centre, trial.seed);
      const bool suits = nearby &&
                         is_small_enough(nearby->call, kRoomToGrow * scope_.max_elements) &&
                         !scope_.backend.lack(nearby->call) && keeps_to_filters(nearby->call);
      if (suits) std::tie(trial.change, trial.test_case) = std::tie(nearby->change, nearby->call);
      const std::scoped_lock lock(mutex_);
      barren_draws_ = suits ? 0 : barren_draws_ + 1;
    }
    return true;
  }

  void learn(Trial& trial, double /*seconds*/) override {
    // Its neighbours would mostly say the same, and a real library has no time for that.
    if (!scope_.backend.external || round_of(trial) > 0 || trial.verdict.word() == "pass") return;
    const std::scoped_lock lock(mutex_);
    is_sound_[number_of(trial)] = false;
  }

  void count(const Trial& trial, CampaignTotals& totals) const override {
    CallReport report;
    if (round_of(trial) == 0) {
      describe_verdict(trial.verdict, report);
    } else {
      report.neighbours = 1;
      report.refused_neighbours = trial.verdict.refusal ? 1 : 0;
      if (trial.verdict.finding)
        report.nearest_break = {round_of(trial), trial.change, trial.verdict.finding->signature()};
    }
    totals.model[calls_[number_of(trial)].file].add(report);
  }

  bool is_costly(const Case& known, const Case& next) const override {
    return costs_->is_costly(known, next);
  }
  void learn_cost(const Case& known, const Case& next, const Verdict& verdict) override {
    costs_->learn_cost(known, next, verdict);
  }

 private:
  /// After so many in a row that give no case, there is taken to be none.
  static constexpr int64_t kMostBarrenDraws = 10'000;

  size_t number_of(const Trial& trial) const { return trial.index % std::ssize(calls_); }
  int64_t round_of(const Trial& trial) const { return trial.index / std::ssize(calls_); }

  bool is_sound(size_t number) const {
    const std::scoped_lock lock(mutex_);
    return is_sound_[number];
  }

  bool keeps_to_filters(const Case& test_case) const {
    return op_world().is_within(test_case, scope_) &&
           std::ranges::all_of(test_case.ops().steps, [&](const Step& step) {
             return step.op != Op::input || scope_.dtypes.has(step.dtype.value_or(DType::bfloat16));
           });
  }

  /// Two inputs that share a dim give the same change, which runs only in its first place. A shard
  /// or a resumed run must look at the earlier places too, to know which that is.
  std::optional<NearbyCall> first_of_its_name(const Centre& centre, int64_t place) {
    std::optional<NearbyCall> nearby = centre.changes[place]();
    if (!nearby) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    std::vector<std::string>& names = change_names_[&centre];
    while (std::ssize(names) < place) {
      const std::optional<NearbyCall> earlier = centre.changes[names.size()]();
      names.push_back(earlier ? earlier->change : "");
    }
    if (std::ssize(names) == place) names.push_back(nearby->change);
    return std::ranges::find(names, nearby->change) - names.begin() == place ? nearby
                                                                             : std::nullopt;
  }

  /// One change just after the call itself, whose program is then cached. Or two or three changes.
  std::optional<NearbyCall> drawn(const Centre& centre, uint64_t seed) const {
    Choices choices(seed);
    std::optional<NearbyCall> nearby = choices.pick(centre.changes)();
    if (!nearby) return std::nullopt;
    if (choices.percent(kPercentAfterTheCall)) {
      nearby = {nearby->change + ", just after the call itself",
                one_after_the_other(centre.call.value(), nearby->call)};
    } else {
      for (int64_t more = choices.between(1, 2); more > 0; --more) {
        if (const std::optional<NearbyCall> next = choices.pick(changes_of(nearby->call, scope_))())
          nearby = {nearby->change + "; " + next->change, next->call};
      }
    }
    OpCase varied = nearby->call.ops();
    varied.timing_seed = choices.word() % 1000;
    for (Step& step : varied.steps) {
      if (step.op == Op::input && !step.data.values && step.data.fill != Fill::iota)
        step.data.seed = choices.word() % 10'000;
    }
    return NearbyCall{nearby->change, Case(std::move(varied))};
  }

  const Scope scope_;
  const std::unique_ptr<Guide> costs_;
  const bool goes_on_;
  std::vector<ModelCall> calls_;
  std::vector<Centre> centres_;
  /// The call itself, and the changes of the one that has most.
  int64_t rounds_ = 1;
  /// For all below.
  mutable std::mutex mutex_;
  std::vector<bool> is_sound_;
  std::map<const Centre*, std::vector<std::string>> change_names_;
  int64_t barren_draws_ = 0;
};

}  // namespace

std::unique_ptr<Guide> make_model_guide(const Scope& scope, const std::vector<ModelCall>& calls,
                                        bool goes_on) {
  return std::make_unique<ModelGuide>(scope, calls, goes_on);
}

}  // namespace tilecheck
