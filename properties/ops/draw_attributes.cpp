#include <algorithm>
#include <numeric>

#include "properties/ops/attributes.hpp"
#include "properties/ops/draw_types.hpp"

namespace tilecheck {
namespace {

using enum AttributeType;

int64_t draw_activation(Choices& choices, DType dtype) {
  for (;;) {
    const Op op = choices.pick(built_in_ops());
    if (family_of(op) == "unary" && signature_of(op).dtypes.has(dtype))
      return static_cast<int64_t>(op);
  }
}

Ints draw_axes(Choices& choices, const Shape& shape) {
  if (shape.size() < 2 || choices.percent(65)) return {draw_dim(choices, shape)};
  Ints dims(shape.size());
  std::iota(dims.begin(), dims.end(), choices.percent(25) ? -rank_of(shape) : 0);
  choices.shuffle(dims);
  dims.resize(choices.between(2, rank_of(shape)));
  return dims;
}

int64_t draw_number(Choices& choices, const Attribute& attribute, const Step& step,
                    const Shape& first, int64_t& room) {
  if (attribute.relation == Relation::divides_columns) return draw_divisor(choices, first.back());
  if (attribute.relation == Relation::within_axis)
    return draw_extent(choices, std::max<int64_t>(first[axis_of(step.integer("dim"), first)], 1));
  // A range that the row states is covered, ends first. Any other count is a factor of growth.
  if (attribute.most < limits::kElements)
    return choices.percent(30)
               ? choices.one_of({attribute.least, attribute.most})
               : attribute.least + choices.scaled(attribute.most - attribute.least + 1) - 1;
  return attribute.least == 0 && choices.percent(1)
             ? 0
             : std::max(draw_count(choices, room), attribute.least);
}

Ints draw_numbers(Choices& choices, const Attribute& attribute, const Step& step,
                  const Shape& first, int64_t& room) {
  const bool grows = attribute.relation == Relation::adds_axes && rank_of(first) < limits::kRank &&
                     choices.percent(20);
  Ints numbers(attribute.width * (attribute.type == count ? 1 : first.size() + (grows ? 1 : 0)),
               attribute.simplest);
  for (int64_t& number : numbers) {
    if (attribute.type == count || choices.percent(60))
      number = draw_number(choices, attribute, step, first, room);
  }
  choices.shuffle(numbers);
  return numbers;
}

AttributeValue draw_value(Choices& choices, const Attribute& attribute, const Step& step,
                          const Shape& first, DType dtype, int64_t& room) {
  Ints numbers;
  switch (attribute.type) {
    case axis: return Ints{draw_dim(choices, first)};
    case axes: return draw_axes(choices, first);
    case permutation:
      numbers.resize(first.size());
      std::iota(numbers.begin(), numbers.end(), choices.percent(15) ? -rank_of(first) : 0);
      choices.shuffle(numbers);
      break;
    case count:
    case per_axis: return draw_numbers(choices, attribute, step, first, room);
    case choice: return Ints{choices.between(0, std::ssize(attribute.choices) - 1)};
    case flag: return Ints{choices.between(0, 1)};
    case scalar: return draw_scalar(choices, dtype);
    case real: return choices.one_of({0.0, 1e-12, 1e-6, 1e-2, 1.0});
    case activation:
    case activations: do { numbers.push_back(draw_activation(choices, dtype));
      } while (attribute.type == activations && numbers.size() < 3 && choices.percent(15));
      break;
    case name: return "name";
  }
  return numbers;
}

/// Of giving an attribute that is optional.
int64_t percent_given(AttributeType type) {
  if (type == activation || type == activations) return 14;
  if (type == choice || type == flag) return 100;
  return type == real ? 30 : 85;
}

/// The same extents, from another corner.
void shift_positions(Step& step) {
  std::vector<Attribute> bounds = signature_of(step.op).attributes;
  std::erase_if(
      bounds, [](const Attribute& attribute) { return attribute.relation != Relation::positions; });
  const Step before = step;
  for (const Attribute& bound : bounds) {
    Ints numbers = before.list(bound.key);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (std::ranges::all_of(
              bounds, [&](const Attribute& other) { return before.list(other.key)[i] > 0; }))
        --numbers[i];
    }
    step.set(bound.key, std::move(numbers));
  }
}

}  // namespace

int64_t draw_dim(Choices& choices, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(rank_of(shape), 1);
  const int64_t axis = choices.percent(50)
                           ? choices.between(std::max<int64_t>(rank - 2, 0), rank - 1)
                           : choices.between(0, rank - 1);
  return choices.percent(25) ? axis - rank : axis;
}

int64_t draw_count(Choices& choices, int64_t& room) {
  const int64_t count =
      choices.percent(70) ? choices.between(1, std::min<int64_t>(room, 4)) : choices.scaled(room);
  room /= count;
  return count;
}

int64_t draw_divisor(Choices& choices, int64_t number) {
  int64_t divisor = choices.scaled(std::max<int64_t>(number, 1));
  while (number % divisor != 0) --divisor;
  return choices.percent(50) || number == 0 ? divisor : number / divisor;
}

void draw_attributes(Choices& choices, Step& step, const Shape& first, DType dtype, int64_t room) {
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    if (attribute.optional && !choices.percent(percent_given(attribute.type))) continue;
    AttributeValue value = draw_value(choices, attribute, step, first, dtype, room);
    // Two axes are seldom meant to be the same.
    if (attribute.type == axis && std::ranges::count(step.attributes, value) > 0)
      value = Ints{draw_dim(choices, first)};
    step.set(attribute.key, std::move(value));
  }
}

void redraw_scalars(Choices& choices, Step& step, DType dtype) {
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    if (attribute.type == real) step.set(attribute.key, choices.one_of({1e-5, 0.1}));
    if (attribute.type == scalar && step.scalar(attribute.key))
      step.set(attribute.key, draw_scalar(choices, dtype));
  }
}

void vary_attributes(Choices& choices, Step& step, const Shape& first) {
  choices.shuffle(step.shape);
  shift_positions(step);
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    Ints numbers = step.list(attribute.key);
    if (numbers.empty()) continue;
    if (attribute.type == axis || attribute.type == axes) {
      numbers[0] = choices.between(0, std::max<int64_t>(rank_of(first) - 1, 0));
    } else if (attribute.type == permutation || attribute.relation == Relation::adds_axes) {
      choices.shuffle(numbers);
    } else if (attribute.width == 2) {
      for (size_t i = 0; i < numbers.size(); i += 2) std::swap(numbers[i], numbers[i + 1]);
    } else if (attribute.type == count && attribute.relation != Relation::none) {
      numbers[0] = choices.between(1, 8);
    } else if (attribute.type == flag && choices.percent(30)) {
      numbers[0] = 1 - numbers[0];
    } else if (attribute.type == activations) {
      numbers.back() = draw_activation(choices, DType::int32);
    }
    step.set(attribute.key, std::move(numbers));
  }
}

void redraw_a_number(Choices& choices, Step& step) {
  constexpr int64_t kLargest = 1 << 15;
  const std::vector<Attribute>& attributes = signature_of(step.op).attributes;
  if (attributes.empty()) return;
  const Attribute attribute = choices.pick(attributes);
  Ints numbers = step.list(attribute.key);
  if (numbers.empty()) return;
  int64_t& number = numbers[choices.between(0, std::ssize(numbers) - 1)];
  if (attribute.type == count || attribute.type == per_axis)
    number = draw_extent(choices, 2 * std::clamp<int64_t>(number, 8, kLargest));
  if (attribute.type == choice) number = choices.between(0, std::ssize(attribute.choices) - 1);
  step.set(attribute.key, std::move(numbers));
}

}  // namespace tilecheck
