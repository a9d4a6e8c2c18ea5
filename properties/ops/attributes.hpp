#pragma once

#include <vector>

#include "case/signature.hpp"
#include "properties/engine/choices.hpp"

namespace tilecheck {

// What the search does with a step's attributes. It all works from their types in the op's row.
// `first` is the shape of the step's first input, and `dtype` that of its values.

int64_t draw_dim(Choices& choices, const Shape& shape);
/// A factor of growth, which is taken out of `room`.
int64_t draw_count(Choices& choices, int64_t& room);
int64_t draw_divisor(Choices& choices, int64_t number);

/// Draws them all, leaving some optional ones out. Together they grow the result by at most `room`.
void draw_attributes(Choices& choices, Step& step, const Shape& first, DType dtype, int64_t room);
/// Draws anew those that a kernel gets at run time.
void redraw_scalars(Choices& choices, Step& step, DType dtype);
/// Changes the others a little, to a call that a careless cache key would take for the same.
void vary_attributes(Choices& choices, Step& step, const Shape& first);
/// Draws one count, or one entry of a list, anew.
void redraw_a_number(Choices& choices, Step& step);

/// Makes them valid again after a change to the inputs.
void fit_attributes(Step& step, const Shape& first, DType dtype);
/// For when the first input loses the axis `back` places from its end.
void drop_axis_from_attributes(Step& step, const Shape& first, size_t back);

/// Values below `value` and no less than `floor`, the smallest first.
Ints smaller_values(int64_t value, int64_t floor);
/// Values to try in place of the step's, the plainest first.
std::vector<AttributeValue> simpler_values(const Attribute& attribute, const Step& step);
/// How far the step's attributes are from the plainest.
double weight_of_attributes(const Step& step);

}  // namespace tilecheck
