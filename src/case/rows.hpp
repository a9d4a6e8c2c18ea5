#pragma once

#include <string>
#include <vector>

#include "case/rules.hpp"

namespace tilecheck::rows {

/// The built-in ops, by the file that has their rows and shape rules.
std::vector<OpSignature> movement_rows();
std::vector<OpSignature> arithmetic_rows();

using Shapes = std::vector<Shape>;

inline Shapes like_input(const Step& /*step*/, InputTypes inputs) { return {inputs[0]->shape}; }
Shape broadcast(const Shape& a, const Shape& b);
/// Of `repeat_interleave`.
Shapes interleaved(const Step& step, InputTypes inputs);

inline Attribute axis(std::string key = "dim") { return {std::move(key), AttributeType::axis}; }
inline Attribute count(std::string key, int64_t least = 1, Relation relation = Relation::none) {
  return {
      .key = std::move(key), .type = AttributeType::count, .least = least, .relation = relation};
}
inline Attribute flag(std::string key, bool fallback = false) {
  return {std::move(key), AttributeType::flag, true, Ints{fallback ? 1 : 0}};
}
inline Attribute scalar(std::string key, AttributeValue fallback = {}) {
  return {std::move(key), AttributeType::scalar, true, std::move(fallback)};
}

}  // namespace tilecheck::rows
