#include "properties/engine/shortlist.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

constexpr size_t kMostWaiting = 400;
/// Of the time, for previews and the cases that need no compile.
constexpr double kQuickShare = 0.35;
/// Beside its compiles.
constexpr double kSecondsOfARun = 0.2;
/// A compile that brings less halves the merit of its op's cases, up to so many times.
constexpr int64_t kLittleNews = 6;
constexpr int kMostLetdowns = 4;

}  // namespace

int64_t Shortlist::add(Trial trial) {
  const Verdict verdict = std::exchange(trial.verdict, {});
  if (verdict.refusal) return 0;
  trial.is_preview = false;
  Candidate candidate{std::move(trial), {}, 0};
  std::vector<uint32_t>& pieces = candidate.pieces;
  for (const StepReport& step : verdict.steps) {
    pieces.insert(pieces.end(), step.coverage.begin(), step.coverage.end());
    candidate.seconds += step.compile_seconds;
  }
  std::ranges::sort(pieces);
  pieces.erase(std::ranges::unique(pieces).begin(), pieces.end());
  const size_t known = runs_.size();
  for (const uint32_t piece : pieces) runs_.try_emplace(piece);
  candidate.trial.is_cheap = verdict.finding || candidate.seconds == 0;
  const bool is_urgent = candidate.trial.is_cheap || candidate.trial.is_due;
  (is_urgent ? urgent_ : waiting_).push_back(std::move(candidate));
  return static_cast<int64_t>(runs_.size() - known);
}

double Shortlist::merit_of(const Candidate& candidate) const {
  double novelty = 0;
  for (const uint32_t piece : candidate.pieces) {
    const double times = 1 + runs_.at(piece);
    novelty += 1 / (times * times * times * times);
  }
  if (const auto found = letdowns_.find(candidate.trial.op); found != letdowns_.end())
    novelty /= 1 << found->second;
  return novelty / (kSecondsOfARun + candidate.seconds);
}

void Shortlist::rank() {
  std::vector<std::pair<double, size_t>> order;
  order.reserve(waiting_.size());
  for (size_t i = 0; i < waiting_.size(); ++i) order.emplace_back(merit_of(waiting_[i]), i);
  std::ranges::sort(order);
  std::vector<Candidate> kept;
  for (const auto& [merit, index] : std::span(order).last(std::min(order.size(), kMostWaiting)))
    kept.push_back(std::move(waiting_[index]));
  waiting_ = std::move(kept);
}

Trial Shortlist::take_last(std::vector<Candidate>& from) {
  Candidate taken = std::move(from.back());
  from.pop_back();
  for (const uint32_t piece : taken.pieces) ++runs_[piece];
  return std::move(taken.trial);
}

void Shortlist::charge(const Trial& trial, double seconds) {
  if (trial.is_preview || trial.is_cheap) quick_seconds_ += seconds;
  all_seconds_ += seconds;
}

void Shortlist::learn(const Trial& trial, int64_t news) {
  if (trial.is_cheap) return;
  int& letdowns = letdowns_[trial.op];
  letdowns = std::clamp(letdowns + (news < kLittleNews ? 1 : -1), 0, kMostLetdowns);
}

std::optional<Trial> Shortlist::take_due() {
  if (!urgent_.empty()) return take_last(urgent_);
  if (waiting_.empty() || quick_seconds_ <= kQuickShare * all_seconds_) return std::nullopt;
  rank();
  return take_last(waiting_);
}

}  // namespace tilecheck
