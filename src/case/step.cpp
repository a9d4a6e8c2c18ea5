#include "case/step.hpp"

#include <algorithm>
#include <cmath>

#include "case/signature.hpp"

namespace tilecheck {

bool Data::operator==(const Data& other) const {
  const auto same = [](double a, double b) {
    return (std::isnan(a) && std::isnan(b)) || (a == b && std::signbit(a) == std::signbit(b));
  };
  if (values && other.values) return std::ranges::equal(*values, *other.values, same);
  return !values && !other.values && fill == other.fill && seed == other.seed && low == other.low &&
         same(low.value_or(0), other.low.value_or(0)) && high == other.high &&
         period == other.period;
}

bool Step::gives(std::string_view key) const {
  const size_t index = signature_of(op).index_of(key);
  return index < attributes.size() && attributes[index] != AttributeValue{};
}

const AttributeValue& Step::get(std::string_view key) const {
  static const AttributeValue none;
  const OpSignature& signature = signature_of(op);
  const size_t index = signature.index_of(key);
  if (index < attributes.size() && attributes[index] != none) return attributes[index];
  return index < signature.attributes.size() ? signature.attributes[index].fallback : none;
}

void Step::set(std::string_view key, AttributeValue value) {
  const OpSignature& signature = signature_of(op);
  const size_t index = signature.index_of(key);
  if (value == signature.attributes.at(index).fallback) value = {};
  attributes.resize(std::max(attributes.size(), index + 1));
  attributes[index] = std::move(value);
  // So that steps which mean the same are equal.
  while (!attributes.empty() && attributes.back() == AttributeValue{}) attributes.pop_back();
}

const Ints& Step::list(std::string_view key) const {
  static const Ints none;
  const Ints* numbers = std::get_if<Ints>(&get(key));
  return numbers != nullptr ? *numbers : none;
}

std::optional<Scalar> Step::scalar(std::string_view key) const {
  const Scalar* number = std::get_if<Scalar>(&get(key));
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::string Step::text(std::string_view key) const {
  const std::string* name = std::get_if<std::string>(&get(key));
  return name != nullptr ? *name : "";
}

Step input_step(std::string name, const TensorType& type, Data data) {
  Step step{.out = {std::move(name)},
            .shape = type.shape,
            .dtype = type.dtype,
            .layout = type.layout,
            .data = std::move(data)};
  if (type.tile != kDefaultTile) step.tile = type.tile;
  if (type.memory != MemoryConfig{}) step.memory = type.memory;
  return step;
}

int64_t op_count(const OpCase& test_case) {
  return std::ranges::count_if(test_case.steps, is_device_op, &Step::op);
}

}  // namespace tilecheck
