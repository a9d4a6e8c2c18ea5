#include <fmt/format.h>

#include <algorithm>

#include "case/whole_units.hpp"
#include "properties/nki/pattern.hpp"

namespace tilecheck {
namespace {

/// Most tensors are small, for speed. Some reach the ends of their ranges, up to the last of these.
constexpr std::array<int64_t, 3> kRooms{1 << 14, 1 << 17, 1 << 22};

/// The elements of the largest tensor.
int64_t largest_tensor(const DrawnCall& wish) {
  const std::optional<DrawnCall> drawn = settled(wish);
  int64_t largest = 1;
  for (size_t i = 0; drawn && i < drawn->values.size(); ++i)
    largest =
        std::max(largest, element_count(shape_of(drawn->pattern->arguments[i], drawn->numbers)));
  return largest;
}

/// The highest value that keeps every tensor within `room`.
int64_t most_within(DrawnCall drawn, const std::string& name, IntegerSteps range, int64_t room) {
  int64_t low = 0;
  for (int64_t high = (range.most - range.least) / range.step; low < high;) {
    const int64_t middle = low + (high - low + 1) / 2;
    drawn.numbers[name] = static_cast<double>(range.least + middle * range.step);
    if (largest_tensor(drawn) <= room)
      low = middle;
    else
      high = middle - 1;
  }
  return range.least + low * range.step;
}

int64_t draw_near_tiles(Choices& choices, IntegerSteps range) {
  const int64_t count = (range.most - range.least) / range.step + 1;
  const int64_t way = choices.between(0, 99);
  const int64_t tile = choices.one_of({32, 64, 128, 128, 128, 128, 512, 2048});
  if (way < 45 && tile <= range.most) {
    const int64_t whole =
        tile * choices.scaled(std::max<int64_t>(range.least / tile, 1), range.most / tile);
    return whole + range.step * choices.one_of({-1, 0, 0, 1});
  }
  if (way < 55) return range.least + (choices.percent(50) ? count - 1 : 0) * range.step;
  if (way < 68 && range.most > 0)
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(choices.scaled(range.most))));
  return range.least +
         range.step * (way < 84 ? choices.scaled(count) - 1 : choices.between(0, count - 1));
}

/// Of the few terms of the sparse fill, as for a declared op.
int64_t period_for(Choices& choices, const Shape& shape) {
  return ceil_div(std::ranges::max(shape), choices.one_of<int64_t>({4, 16})) | 1;
}

}  // namespace

std::optional<DrawnCall> draw_call(Choices& choices,
                                   const std::shared_ptr<const CallPattern>& pattern,
                                   const DrawnCall* near) {
  DrawnCall drawn{pattern};
  std::vector<const Variable*> order;
  order.reserve(pattern->variables.size());
  for (const Variable& variable : pattern->variables) order.push_back(&variable);
  choices.shuffle(order);
  if (near != nullptr && !order.empty()) {
    drawn.numbers = near->numbers;
    order.resize(1);
    drawn.numbers.erase(order[0]->name);
  }
  const int64_t share = choices.between(0, 99);
  const int64_t usual = kRooms.at((share >= 65 ? 1 : 0) + (share >= 93 ? 1 : 0));
  const int64_t grown = saturating_multiply(largest_tensor({pattern}), usual / kRooms[0] * 4);
  const int64_t room = std::max(usual, std::min(grown, kRooms.back()));
  for (const Variable* variable : order) {
    // A range may depend on a dim that is yet to be drawn. `settled` has the last word.
    Numbers bounds = drawn.numbers;
    for (const Variable& other : pattern->variables)
      bounds.try_emplace(other.name, steps_of(other, bounds).least);
    IntegerSteps range = steps_of(*variable, bounds);
    range.most = most_within(drawn, variable->name, range, std::max(room, largest_tensor(drawn)));
    drawn.numbers[variable->name] =
        static_cast<double>(variable->choices.empty() ? draw_near_tiles(choices, range)
                                                      : choices.between(range.least, range.most));
  }
  return settled(std::move(drawn));
}

void draw_values(Choices& choices, ValueStyle style, DrawnCall& drawn) {
  bool is_first = true;
  for (size_t i = 0; i < drawn.values.size(); ++i) {
    const ArgumentPattern& argument = drawn.pattern->arguments[i];
    const std::string dtype = text_of(argument, drawn);
    // Integers may be indices, and packed floats and their scales are drawn as bits.
    if (argument.extents.empty() || dtype.find("float") == std::string::npos ||
        dtype.ends_with("_x4") || dtype.ends_with("e8m0fnu"))
      continue;
    const std::optional<ValueSpan> stated = ValueSpan::parse(argument.values);
    if (!argument.values.empty() && !stated) continue;
    std::string& values = drawn.values[i];
    if (style == ValueStyle::ordinary) {
      const auto [low, high] =
          choices.one_of<ValueSpan>({{-1, 1}, {-8, 8}, {-3, 3}, {0, 4}, {-3, -1}});
      const ValueSpan both =
          stated ? ValueSpan{std::max(low, stated->low), std::min(high, stated->high)}
                 : ValueSpan{low, high};
      values = both.low < both.high ? both.text() : "";
    } else if (style == ValueStyle::extreme) {
      values = stated ? "" : kExtremeValues;
    } else if (style != ValueStyle::as_given &&
               (!stated || (stated->low <= -2 && stated->high > 2))) {
      const bool is_sparse = style == ValueStyle::sparse && std::exchange(is_first, false);
      values = is_sparse
                   ? fmt::format("exact/{}", period_for(choices, shape_of(argument, drawn.numbers)))
                   : "exact";
    }
  }
}

}  // namespace tilecheck
