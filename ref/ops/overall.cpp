// What can be said only of a result as a whole.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/random.hpp"
#include "ref/ops/reference.hpp"

namespace tilecheck::ref {
namespace {

/// A tensor of values this small is as good as zero on a chip that flushes denormals.
constexpr double kNegligible = 0x1p-100;

/// A few errors may all be large, or all of one sign. This many standard deviations allow for that.
constexpr double kChance = 5;

/// Errors in units of each element's spread.
struct ErrorSums {
  double count = 0;
  double squares = 0;
  double upward = 0;
  double outward = 0;
  double bias = 0;
};

/// Equal values come of equal terms, and so have equal errors. Each counts once, whatever its sign
/// and exponent, or a tensor of repeated rows would look biased.
ErrorSums sum_errors(const Expected& expected, const HostTensor& got) {
  const Overall& overall = expected.overall;
  std::vector<bool> seen(4 * got.words.size());
  ErrorSums sums;
  for (size_t i = 0; i < got.words.size(); ++i) {
    const float ideal = overall.ideal[i];
    const double error = (got.value(i) - ideal) / overall.spread[i];
    if (expected.is_open(i) || !std::isfinite(error)) continue;
    auto was_seen = seen[scramble(as_word(ideal) << 9) % seen.size()];
    if (was_seen) continue;
    was_seen = true;
    ++sums.count;
    sums.squares += error * error;
    sums.upward += error;
    sums.outward += ideal < 0 ? -error : error;
    sums.bias += overall.bias[i] / overall.spread[i];
  }
  return sums;
}

}  // namespace

std::optional<std::string> Expected::overall_objection(const HostTensor& got) const {
  std::set<std::pair<size_t, uint32_t>> taken;
  for (const auto& [position, group] : ties.group_of) {
    if (!is_open(position) && !taken.emplace(group, got.words[position]).second)
      return fmt::format("the index {} is given twice in one line", got.words[position]);
  }
  if (overall.ideal.empty()) return std::nullopt;
  const ErrorSums sums = sum_errors(*this, got);
  if (sums.count == 0) return std::nullopt;
  const double chance = kChance * std::sqrt(sums.count);
  if (const double times = std::sqrt(sums.squares / sums.count) / (1 + chance / sums.count);
      times > 1)
    return fmt::format("together the errors are {:.1f} times as large as rounding allows", times);
  const bool scaled = std::abs(sums.outward) > std::abs(sums.upward);
  const double lean = scaled ? sums.outward : sums.upward;
  if (std::abs(lean) <= sums.bias + chance) return std::nullopt;
  const auto directions = scaled ? std::pair{"large", "small"} : std::pair{"high", "low"};
  return fmt::format("on average the values are too {}, by {:.1f} times what rounding allows",
                     lean > 0 ? directions.first : directions.second,
                     std::abs(lean) / (sums.bias + chance));
}

double Expected::allowed_rms_error() const {
  double squares = 0;
  double count = 0;
  for (size_t i = 0; i < overall.spread.size(); ++i) {
    if (is_open(i) || !std::isfinite(overall.spread[i])) continue;
    squares += std::pow(overall.spread[i], 2);
    ++count;
  }
  const double different = std::max(sum_errors(*this, nearest).count, 1.0);
  return std::sqrt(squares / std::max(count, 1.0)) * (1 + kChance / std::sqrt(different));
}

std::optional<std::string> Expected::lack_of_power() const {
  const size_t count = nearest.words.size();
  if (const size_t open = std::ranges::count(unconstrained, true); 2 * open > count)
    return fmt::format("{} of its {} elements may have any value", open, count);
  double all = 0;
  double may_be_zero = 0;
  for (size_t i = 0; i < low.size(); ++i) {
    const float size = std::abs(as_float(nearest.words[i]));
    if (!std::isfinite(size) || is_open(i)) continue;
    all += size;
    if (low[i] <= 0 && high[i] >= 0) may_be_zero += size;
  }
  if (2 * may_be_zero <= all || all < kNegligible * static_cast<double>(count) ||
      overall_objection({nearest.shape, nearest.dtype, std::vector<uint32_t>(count)}))
    return std::nullopt;
  return "its bounds are so wide that zeros would meet them";
}

}  // namespace tilecheck::ref
