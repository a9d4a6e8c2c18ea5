// The values of a declared op's inputs.
#include <cmath>
#include <numeric>

#include "case/rules.hpp"
#include "properties/ops/declared.hpp"

namespace tilecheck {
namespace {

/// Where a declaration gives no end. It keeps `exp` and products of a few terms finite.
constexpr double kOpenEnd = 64;
/// Distinct values are listed in the case.
constexpr int64_t kMostDistinctValues = 1 << 16;

/// [low, high)
struct ValueRange {
  double low;
  double high;

  bool holds(double from, double to) const { return low <= from && to <= high; }
};

ValueRange range_of(const DeclaredInput& input, const Numbers& numbers, DType dtype) {
  const IntegerRange whole = integer_range(dtype);
  ValueRange range{static_cast<double>(whole.low), static_cast<double>(whole.high)};
  if (is_float(dtype)) {
    range.low = input.low ? input.low->value(numbers)
                          : std::min(input.high ? input.high->value(numbers) : 0, 0.0) - kOpenEnd;
    range.high = input.high ? input.high->value(numbers) : std::max(range.low, 0.0) + kOpenEnd;
  } else {
    if (input.low) range.low = std::max(range.low, std::ceil(input.low->value(numbers)));
    if (input.high) range.high = std::min(range.high, std::ceil(input.high->value(numbers)));
  }
  if (!(range.low < range.high))
    reject("in", "{} has no {} from {} to below {}", input.name, name_of(dtype), range.low,
           range.high);
  return range;
}

Data distinct_values(uint64_t seed, ValueRange range, const DeclaredInput& input,
                     const Shape& shape) {
  const int64_t width = extent_from_end(shape, 1);
  const auto count =
      static_cast<int64_t>(std::min<double>(range.high - range.low, kMostDistinctValues));
  if (width > count || element_count(shape) > kMostDistinctValues)
    reject("in", "{} cannot hold {} distinct values", input.name, to_text(shape));
  std::vector<double> all(count);
  std::iota(all.begin(), all.end(), range.low);
  Choices choices(seed);
  std::vector<double> values;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    std::swap(all[i % width], all[choices.between(i % width, count - 1)]);
    values.push_back(all[i % width]);
  }
  return {.values = std::move(values)};
}

bool holds_only(const HostTensor& values, ValueRange range, bool is_distinct) {
  std::set<double> row;
  for (size_t i = 0; i < values.words.size(); ++i) {
    if (i % extent_from_end(values.shape, 1) == 0) row.clear();
    const double value = values.value(i);
    if (!(value >= range.low && value < range.high) || (is_distinct && !row.insert(value).second))
      return false;
  }
  return true;
}

/// One of the usual ranges, as far as it lies within the declared one.
ValueRange draw_value_range(Choices& choices, ValueRange declared, const DeclaredInput& input,
                            DType dtype, bool is_exact) {
  const bool is_stated = input.low && input.high;
  if (is_stated && (!is_float(dtype) || choices.percent(50))) return declared;
  if (!is_float(dtype) && is_exact && choices.percent(50)) return declared;
  const auto usual = is_float(dtype)
                         ? choices.one_of<ValueRange>({{-1, 1},
                                                       {-1, 1},
                                                       {-1, 1},
                                                       {-8, 8},
                                                       {-8, 8},
                                                       {-3, 3},
                                                       {0, 4},
                                                       {-3, -1},
                                                       {-kOpenEnd, kOpenEnd}})
                         : choices.one_of<ValueRange>({{-3, 4}, {-100, 100}, {-100, 100}});
  const ValueRange both{std::max(usual.low, declared.low), std::min(usual.high, declared.high)};
  if (both.low < both.high) return both;
  return {declared.low, std::min(declared.high, declared.low + kOpenEnd)};
}

}  // namespace

std::vector<Data> draw_declared_data(Choices& choices, const Declaration& declaration,
                                     const DeclaredCall& call, InputTypes types) {
  // One sparse operand among small whole numbers makes sums exact, and many values equal.
  const bool is_sparse = choices.percent(20);
  int64_t terms = choices.one_of({4, 16});
  std::vector<Data> all;
  for (size_t i = 0; i < types.size(); ++i) {
    const DeclaredInput& input = *call.inputs[i];
    const TensorType& type = *types[i];
    const ValueRange declared = range_of(input, call.numbers, type.dtype);
    const auto seed = static_cast<uint64_t>(choices.between(0, 9999));
    if (input.is_distinct) {
      all.push_back(distinct_values(seed, declared, input, type.shape));
    } else if (is_sparse && is_float(type.dtype) && declared.holds(-2, 2.5) &&
               !type.shape.empty()) {
      const int64_t period =
          ceil_div(std::ranges::max(type.shape), std::exchange(terms, kSaturated / 2));
      all.push_back({.fill = Fill::sparse, .seed = seed, .period = period | 1});
    } else {
      const auto [low, high] =
          draw_value_range(choices, declared, input, type.dtype, declaration.is_exact);
      all.push_back({.seed = seed, .low = low, .high = high});
    }
  }
  return all;
}

void fit_declared_data(Data& data, const DeclaredInput& input, const Numbers& numbers,
                       const TensorType& type) {
  const ValueRange range = range_of(input, numbers, type.dtype);
  const bool is_ranged = !data.values && data.fill == Fill::random && data.low && data.high;
  if (is_ranged && !input.is_distinct && range.holds(*data.low, *data.high)) return;
  if (holds_only(host_values(data, type.shape, type.dtype), range, input.is_distinct)) return;
  if (input.is_distinct)
    data = distinct_values(data.seed, range, input, type.shape);
  else
    data = {.seed = data.seed, .low = range.low, .high = range.high};
}

bool keeps_to_its_range(const HostTensor& values, const DeclaredInput& input,
                        const Numbers& numbers) {
  try {
    return is_float(values.dtype) ||
           holds_only(values, range_of(input, numbers, values.dtype), input.is_distinct);
  } catch (const BrokenRule&) {
    return false;
  }
}

}  // namespace tilecheck
