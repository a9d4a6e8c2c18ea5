#include "case/case.hpp"

#include <algorithm>
#include <cmath>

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

Step input_step(std::string name, const TensorType& type, Data data) {
  Step step{.out = std::move(name),
            .shape = type.shape,
            .dtype = type.dtype,
            .layout = type.layout,
            .data = std::move(data)};
  if (type.tile != kDefaultTile) step.tile = type.tile;
  if (type.memory != MemoryConfig{}) step.memory = type.memory;
  return step;
}

std::string needs_own_program(const Case& test_case) {
  return "its op is the custom one of the program " + in_quotes(test_case.custom_op) +
         ", and not the built-in op that it names; replay it with that program";
}

int64_t op_count(const Case& test_case) {
  return std::ranges::count_if(test_case.steps, is_device_op, &Step::op);
}

}  // namespace tilecheck
