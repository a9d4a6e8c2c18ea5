// The rows and shape rules of the ops that calculate.

#include <algorithm>

#include "case/rows.hpp"

namespace tilecheck::rows {
namespace {

Shape broadcast_all(InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  for (const TensorType* input : inputs.subspan(1)) shape = broadcast(shape, input->shape);
  return shape;
}

Shapes of_two_operands(const Step& step, InputTypes inputs) {
  if ((inputs.size() == 2) == step.gives("scalar"))
    reject("in", "{} takes two inputs, or one input and \"scalar\"", name_of(step.op));
  return {broadcast_all(inputs)};
}

Shapes chosen(const Step& step, InputTypes inputs) {
  if (inputs.size() + (step.gives("true_value") ? 1 : 0) + (step.gives("false_value") ? 1 : 0) != 3)
    reject("in",
           R"(where takes a condition and two values: inputs, "true_value" or "false_value")");
  return {broadcast_all(inputs)};
}

Shapes interleaved_product(const Step& step, InputTypes inputs) {
  const Shape shape = interleaved(step, inputs)[0];
  check_shape(shape, "repeats");
  const size_t back = shape.size() - axis_of(step.integer("dim"), shape);
  Shape other = inputs[1]->shape;
  if (back <= other.size() && other[other.size() - back] == step.integer("repeats"))
    other[other.size() - back] = extent_from_end(shape, back);
  return {broadcast(shape, other)};
}

Shapes reduced(const Step& step, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  Shape shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (!reduces_axis(step, from, i))
      shape.push_back(from[i]);
    else if (step.gives("keepdim"))
      shape.push_back(1);
  }
  return {shape};
}

/// For the ops that pick one of the elements.
Shapes selected(const Step& step, InputTypes inputs) {
  const Shape& from = inputs[0]->shape;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 0 && reduces_axis(step, from, i))
      reject("dim", "an empty dim has no {}", name_of(step.op));
  }
  return reduced(step, inputs);
}

Shapes top_values_and_indices(const Step& step, InputTypes inputs) {
  Shape shape = inputs[0]->shape;
  shape[axis_of(step.integer("dim"), shape)] = step.integer("k");
  return {shape, shape};
}

Shapes grouped(const Step& step, InputTypes inputs) {
  if (inputs.size() == 2) reject("in", "group_norm takes [x] or [x, weight, bias]");
  return like_input(step, inputs);
}

Shapes multiplied(const Step& step, InputTypes inputs) {
  const auto operand = [&](size_t index, const char* key) {
    Shape shape = inputs[index]->shape;
    if (shape.empty()) reject("in", "each operand needs at least one dim");
    if (step.gives(key) && shape.size() == 1) reject(key, "a vector cannot be transposed");
    if (step.gives(key)) std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  const Shape a = operand(0, "transpose_a");
  const Shape b = operand(1, "transpose_b");
  if (a.back() != extent_from_end(b, b.size() == 1 ? 1 : 2))
    reject("in", "the inner extents of {} and {} differ", to_text(a), to_text(b));
  if (inputs.size() == 3 && b.size() == 1) reject("in", "a product with a vector takes no bias");
  const auto batch = [](const Shape& shape) {
    return Shape(shape.begin(), shape.end() - std::min<int64_t>(rank_of(shape), 2));
  };
  Shape shape = broadcast(batch(a), batch(b));
  if (a.size() > 1) shape.push_back(extent_from_end(a, 2));
  if (b.size() > 1) shape.push_back(b.back());
  return {shape};
}

OpSignature unary(Op op, std::string name, DTypeSet dtypes = kFloats) {
  return {.op = op,
          .name = std::move(name),
          .family = "unary",
          .dtypes = dtypes,
          .inputs = {{"x"}},
          .shapes = like_input,
          .works_in_place = true};
}

OpSignature binary(Op op, std::string name, DTypeSet dtypes = kAllDTypes) {
  return {.op = op,
          .name = std::move(name),
          .family = "binary",
          .dtypes = dtypes,
          .inputs = {{"a"}, {.name = "b", .optional = true}},
          .attributes = {scalar("scalar"),
                         {"input_a_activation", AttributeType::activation, true},
                         {"activations", AttributeType::activations, true, Ints{}}},
          .dtype = Takes::optional,
          .shapes = of_two_operands,
          .works_in_place = true};
}

OpSignature comparison(Op op, std::string name) {
  OpSignature row = binary(op, std::move(name));
  row.family = "comparison";
  row.attributes = {scalar("scalar")};
  for (Input& input : row.inputs) input.role = Role::compared;
  return row;
}

OpSignature reduction(std::optional<Op> op, std::string name, Role role,
                      DTypeSet dtypes = kAllDTypes) {
  return {.op = op,
          .name = std::move(name),
          .family = "reduction",
          .dtypes = dtypes,
          .inputs = {{"x", {}, role}},
          .attributes = {{"dim", AttributeType::axes, true}, flag("keepdim")},
          .shapes = role == Role::terms ? reduced : selected};
}

OpSignature norm(std::optional<Op> op, std::string name) {
  return {.op = op,
          .name = std::move(name),
          .dtypes = kFloats,
          .inputs = {{"x", Dims("... N")},
                     {"weight", {}, Role::per_column, true},
                     {"bias", {}, Role::per_column, true}},
          .attributes = {{"epsilon", AttributeType::real, true, 1e-5}},
          .shapes = like_input,
          .works_in_place = true,
          .temporaries = 1};
}

OpSignature group_norm() {
  OpSignature row = norm(Op::group_norm, "group_norm");
  row.inputs[0].dims = Dims("N 1 HW C");
  row.attributes.insert(row.attributes.begin(), count("num_groups", 1, Relation::divides_columns));
  row.shapes = grouped;
  return row;
}

}  // namespace

Shape broadcast(const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t left = extent_from_end(a, back);
    const int64_t right = extent_from_end(b, back);
    if (left != right && left != 1 && right != 1)
      reject("in", "{} and {} do not broadcast", to_text(a), to_text(b));
    shape[shape.size() - back] = left == 1 ? right : left;
  }
  return shape;
}

std::vector<OpSignature> arithmetic_rows() {
  const Input value{.name = "value", .optional = true};
  // clang-format off
  return {
    {.op = Op::typecast, .name = "typecast", .inputs = {{"x"}}, .dtype = Takes::required, .shapes = like_input},
    {.op = Op::repeat_interleave_multiply, .name = "repeat_interleave_multiply", .inputs = {{"a", Dims("... N")}, {"b"}},
     .attributes = {count("repeats", 0), axis()}, .shapes = interleaved_product},
    binary(Op::add, "add"), binary(Op::subtract, "subtract"), binary(Op::multiply, "multiply"),
    binary(Op::divide, "divide", kFloats), binary(Op::maximum, "maximum"), binary(Op::minimum, "minimum"),
    comparison(Op::eq, "eq"), comparison(Op::ne, "ne"), comparison(Op::lt, "lt"),
    comparison(Op::le, "le"), comparison(Op::gt, "gt"), comparison(Op::ge, "ge"),
    {.op = Op::where, .name = "where", .inputs = {{"condition", {}, Role::condition}, value, value},
     .attributes = {scalar("true_value"), scalar("false_value")}, .dtype = Takes::optional, .shapes = chosen, .works_in_place = true},
    unary(Op::relu, "relu", kAllDTypes), unary(Op::neg, "neg", kAllDTypes), unary(Op::abs, "abs", kAllDTypes),
    unary(Op::exp, "exp"), unary(Op::log, "log"), unary(Op::sqrt, "sqrt"), unary(Op::reciprocal, "reciprocal"),
    unary(Op::sigmoid, "sigmoid"), unary(Op::silu, "silu"), unary(Op::gelu, "gelu"), unary(Op::tanh, "tanh"),
    unary(Op::softplus, "softplus"),
    reduction(Op::sum, "sum", Role::terms), reduction(Op::mean, "mean", Role::terms, kFloats),
    reduction(Op::max, "max", Role::values), reduction({}, "min", Role::values),
    {.name = "cumsum", .inputs = {{"x", {}, Role::terms}}, .attributes = {axis()}, .shapes = like_input, .temporaries = 1},
    {.name = "argmax", .inputs = {{"x", {}, Role::compared}}, .attributes = {{"dim", AttributeType::axis, true}, flag("keepdim")},
     .shapes = selected, .results = {Role::indices}, .temporaries = 1},
    {.name = "topk", .inputs = {{"x", Dims("... N"), Role::compared}}, .attributes = {axis(), count("k", 1, Relation::within_axis), flag("largest", true)},
     .shapes = top_values_and_indices, .results = {Role::values, Role::indices}, .has_several_results = true, .temporaries = 1},
    {.op = Op::softmax, .name = "softmax", .dtypes = kFloats, .inputs = {{"x"}}, .attributes = {axis()}, .shapes = like_input,
     .works_in_place = true, .temporaries = 1},
    norm(Op::layer_norm, "layer_norm"), norm({}, "rms_norm"), group_norm(),
    {.op = Op::matmul, .name = "matmul", .dtypes = kFloats, .inputs = {{"a"}, {"b"}, {"bias", {}, Role::per_column, true}},
     .attributes = {flag("transpose_a"), flag("transpose_b")}, .dtype = Takes::optional, .shapes = multiplied},
  };
  // clang-format on
}

}  // namespace tilecheck::rows
