#include <algorithm>
#include <numeric>

#include "properties/ops/attributes.hpp"

namespace tilecheck {
namespace {

using enum AttributeType;

bool names_axes(const Attribute& attribute) {
  return attribute.type == axis || attribute.type == axes || attribute.type == permutation;
}

void fit_reshape(Shape& shape, int64_t elements) {
  if (std::ranges::count(shape, -1) == 0 && element_count(shape) == elements) return;
  if (shape.empty()) shape = {1};
  for (size_t axis = shape.size(); axis-- > 1;) {
    shape[axis] = elements == 0 ? 1 : std::gcd(std::max<int64_t>(shape[axis], 1), elements);
    elements /= shape[axis];
  }
  shape[0] = elements;
}

Ints fitted_axes(const Ints& dims, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(rank_of(shape), 1);
  Ints fitted;
  for (int64_t dim : dims) {
    dim = std::clamp(dim, -rank, rank - 1);
    if (std::ranges::none_of(
            fitted, [&](int64_t other) { return axis_of(other, shape) == axis_of(dim, shape); }))
      fitted.push_back(dim);
  }
  return fitted;
}

Ints fitted_numbers(const Attribute& attribute, const Step& step, const Shape& first) {
  Ints numbers = step.list(attribute.key);
  const size_t length = attribute.width * first.size();
  if (attribute.type == axis || attribute.type == axes) return fitted_axes(numbers, first);
  if (attribute.type == permutation && numbers.size() != length) {
    numbers.resize(length);
    std::iota(numbers.rbegin(), numbers.rend(), 0);
  }
  if (attribute.type == per_axis &&
      (numbers.size() < length || attribute.relation != Relation::adds_axes)) {
    // Lists line up with shapes at their ends.
    std::ranges::reverse(numbers);
    numbers.resize(length, attribute.simplest);
    std::ranges::reverse(numbers);
  }
  if (attribute.relation == Relation::divides_columns)
    numbers[0] = std::max<int64_t>(std::gcd(numbers[0], extent_from_end(first, 1)), 1);
  if (attribute.relation == Relation::within_axis && !first.empty())
    numbers[0] = std::min(numbers[0], first[axis_of(step.integer("dim"), first)]);
  return numbers;
}

/// The plainest that still shows whether it is used: 1 where the default is 0, and else 2.
Scalar plain_scalar(const Attribute& attribute) {
  return Scalar::of_integer(attribute.fallback == AttributeValue{} ? 2 : 1);
}

}  // namespace

void fit_attributes(Step& step, const Shape& first, DType dtype) {
  if (step.op == Op::reshape) fit_reshape(step.shape, element_count(first));
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    if (!step.gives(attribute.key)) continue;
    if (const std::optional<Scalar> number = step.scalar(attribute.key)) {
      if (!is_float(dtype) && !number->is_integer) step.set(attribute.key, Scalar::of_integer(3));
    } else if (std::holds_alternative<Ints>(step.get(attribute.key))) {
      step.set(attribute.key, fitted_numbers(attribute, step, first));
    }
  }
}

void drop_axis_from_attributes(Step& step, const Shape& first, size_t back) {
  const auto dropped = static_cast<int64_t>(first.size() - back);
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    Ints numbers = step.list(attribute.key);
    if (numbers.empty()) continue;
    if (names_axes(attribute)) {
      for (int64_t& dim : numbers) dim = static_cast<int64_t>(axis_of(dim, first));
      if (numbers.size() > 1 || attribute.type == permutation) std::erase(numbers, dropped);
      for (int64_t& dim : numbers) dim -= dim > dropped ? 1 : 0;
    } else if (attribute.type == per_axis) {
      const auto begin = numbers.end() - static_cast<ptrdiff_t>(back * attribute.width);
      numbers.erase(begin, begin + static_cast<ptrdiff_t>(attribute.width));
    }
    step.set(attribute.key, std::move(numbers));
  }
}

Ints smaller_values(int64_t value, int64_t floor) {
  // Going down by whole tiles and faces keeps a remainder.
  Ints values{floor,      floor + 1,  value % 32, value % 32 + 32, value / 2, value - value / 4,
              value - 32, value - 16, value - 8,  value - 2,       value - 1};
  std::erase_if(values, [&](int64_t smaller) { return smaller < floor || smaller >= value; });
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

std::vector<AttributeValue> simpler_values(const Attribute& attribute, const Step& step) {
  std::vector<AttributeValue> values;
  if (!step.gives(attribute.key)) return values;
  // One axis is plainer than all of them.
  if (attribute.optional && !names_axes(attribute)) values.emplace_back();
  if (attribute.type == scalar) values.emplace_back(plain_scalar(attribute));
  if (attribute.type == choice || attribute.type == flag) values.emplace_back(Ints{0});
  const Ints& numbers = step.list(attribute.key);
  for (size_t i = 0; i < numbers.size(); ++i) {
    Ints changed = numbers;
    if (attribute.type == count || attribute.type == per_axis) {
      for (const int64_t value : smaller_values(numbers[i], attribute.simplest)) {
        changed[i] = value;
        values.emplace_back(changed);
      }
    } else if ((attribute.type == axes || attribute.type == activations) && numbers.size() > 1) {
      changed.erase(changed.begin() + static_cast<ptrdiff_t>(i));
      values.emplace_back(changed);
    }
  }
  return values;
}

double weight_of_attributes(const Step& step) {
  double weight = 0;
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    if (!step.gives(attribute.key)) continue;
    const Ints& numbers = step.list(attribute.key);
    weight += static_cast<double>(std::max<size_t>(numbers.size(), 1));
    if (attribute.type == scalar && step.scalar(attribute.key) != plain_scalar(attribute))
      weight += 1;
    if (names_axes(attribute) || attribute.type == activation || attribute.type == activations)
      continue;
    for (const int64_t number : numbers) weight += std::abs(static_cast<double>(number)) / 64;
  }
  return weight;
}

}  // namespace tilecheck
