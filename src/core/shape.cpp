#include "core/shape.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tilecheck {

Ints coordinates_of(int64_t position, const Shape& shape) {
  Ints coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return coordinates;
}

std::string to_text(std::span<const int64_t> values) {
  return fmt::format("[{}]", fmt::join(values, ", "));
}

}  // namespace tilecheck
