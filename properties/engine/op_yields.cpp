#include "properties/engine/op_yields.hpp"

#include <algorithm>
#include <cmath>

namespace tilecheck {
namespace {

/// An op that has brought nothing is taken to bring this much of the usual in its next try.
constexpr double kHope = 0.5;
/// Likewise for the first op of a family.
constexpr double kFirstHope = 3;
/// An op with rare paths may bring nothing for long, so this many choices are left to chance.
constexpr int64_t kChancePercent = 50;

}  // namespace

OpYields::OpYields(std::vector<Op> ops) : ops_(std::move(ops)) {
  for (const Op op : ops_) ++family_sizes_[family_of(op)];
}

void OpYields::Yield::add(double more_news, double more_seconds, double memory) {
  news = memory * news + more_news;
  seconds = memory * seconds + more_seconds;
  ++tries;
}

double OpYields::promise_of(Op op) const {
  const double usual_rate = (overall_.news + 1) / (overall_.seconds + 1e-3);
  const double usual_seconds =
      (overall_.seconds + 1e-3) / static_cast<double>(std::clamp<int64_t>(overall_.tries, 1, 50));
  const auto rate = [&](const Yield& yield, double hope) {
    const double fading = hope / static_cast<double>(std::max<int64_t>(yield.tries, 1));
    return (yield.news + fading * usual_rate * usual_seconds) / (yield.seconds + usual_seconds);
  };
  if (const auto own = yields_.find(op); own != yields_.end()) return rate(own->second, kHope);
  const auto relatives = first_tries_.find(family_of(op));
  return rate(relatives != first_tries_.end() ? relatives->second : Yield{}, kFirstHope);
}

Op OpYields::most_promising(Choices& choices) const {
  Op best = ops_[0];
  double most = -1;
  for (const Op op : ops_) {
    const double promise = promise_of(op) * static_cast<double>(choices.between(500, 1000));
    if (promise > most) std::tie(best, most) = std::tie(op, promise);
  }
  return best;
}

Op OpYields::choose(Choices& choices) const {
  if (!choices.percent(kChancePercent)) return most_promising(choices);
  // The ops of a large family share much of their code.
  for (;;) {
    const Op op = choices.pick(ops_);
    if (choices.percent(std::lrint(100 / std::sqrt(family_sizes_.at(family_of(op)))))) return op;
  }
}

void OpYields::learn(Op op, double news, double seconds) {
  if (!yields_.contains(op)) first_tries_[family_of(op)].add(news, seconds, 0.8);
  yields_[op].add(news, seconds, 0.6);
  overall_.add(news, seconds, 0.98);
}

}  // namespace tilecheck
