// What a step must satisfy by its op's row, and the types of its results.

#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "case/rules.hpp"

namespace tilecheck {
namespace {

void check_axes(const char* key, const Ints& dims, const Shape& shape) {
  // As in PyTorch, a scalar has the dims 0 and -1.
  const int64_t rank = std::max<int64_t>(rank_of(shape), 1);
  unsigned seen = 0;
  for (const int64_t dim : dims) {
    if (dim < -rank || dim >= rank) reject(key, "{} has no dim {}", to_text(shape), dim);
    const size_t axis = axis_of(dim, shape);
    if ((seen >> axis & 1) != 0) reject(key, "dim {} is listed twice", axis);
    seen |= 1U << axis;
  }
}

void check_one_per_dim(const Attribute& attribute, const Ints& numbers, const Shape& shape) {
  const size_t count = numbers.size() / attribute.width;
  if (count == shape.size() || (count > shape.size() && attribute.relation == Relation::adds_axes))
    return;
  reject(attribute.key.c_str(), "needs one entry for each dim of {}, but has {}", to_text(shape),
         count);
}

void check_counts(const Attribute& attribute, const Step& step, const Shape& shape) {
  const char* key = attribute.key.c_str();
  const int64_t most = attribute.relation == Relation::within_axis
                           ? shape[axis_of(step.integer("dim"), shape)]
                           : attribute.most;
  for (const int64_t count : step.list(key)) {
    if (count < attribute.least || count > most)
      reject(key, "{} is outside {} to {}", count, attribute.least, most);
    if (attribute.relation == Relation::divides_columns && shape.back() % count != 0)
      reject(key, "{} does not divide the {} channels", count, shape.back());
  }
}

void check_scalar(const char* key, Scalar scalar, DType dtype) {
  if (is_float(dtype) || scalar.is_integer) return;
  if (scalar.real != std::trunc(scalar.real) || std::abs(scalar.real) > 0x1p24F)
    reject(key, "a tensor of {} needs an integer, not {}", name_of(dtype), scalar.real);
}

void check_activations(const char* key, const Ints& ops, DType dtype) {
  if (std::ssize(ops) > limits::kActivations)
    reject(key, "more than the limit of {}", limits::kActivations);
  for (const int64_t number : ops) {
    const OpSignature& signature = signature_of(static_cast<Op>(number));
    if (signature.family != "unary") reject(key, "{} is not a unary op", signature.name);
    check_dtype(key, dtype, signature.dtypes, signature.name);
  }
}

void check_attribute(const Attribute& attribute, const Step& step, const Shape& shape,
                     DType dtype) {
  using enum AttributeType;
  const char* key = attribute.key.c_str();
  if (!step.gives(key)) {
    if (attribute.optional) return;
    reject(key, "it is missing");
  }
  const Ints& numbers = step.list(key);
  if (attribute.type == permutation || attribute.type == per_axis)
    check_one_per_dim(attribute, numbers, shape);
  if (attribute.type == axes && numbers.empty()) reject(key, "leave it out to mean all dims");
  switch (attribute.type) {
    case axis:
    case axes:
    case permutation: return check_axes(key, numbers, shape);
    case count:
    case per_axis: return check_counts(attribute, step, shape);
    case scalar: return check_scalar(key, step.scalar(key).value(), dtype);
    case activation:
    case activations: return check_activations(key, numbers, dtype);
    case real:
      if (step.real(key) >= 0 && step.real(key) <= FLT_MAX) return;
      reject(key, "{} is negative or not finite", step.real(key));
    case choice:
    case flag:
    case name: return;
  }
}

void check_inputs(const OpSignature& signature, InputTypes inputs, DType first) {
  check_dtype("in", first, signature.dtypes, signature.name);
  const DTypeSet partners = is_float(first) && !signature.has_one_dtype ? kFloats : DTypeSet{first};
  Extents extents;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, dims, role, optional] = signature.input(i);
    if (role != Role::condition)
      check_dtype("in", inputs[i]->dtype, role == Role::indices ? kIntegers : partners,
                  signature.name);
    if (!dims || extents.bind(*dims, inputs[i]->shape)) continue;
    reject("in", "{} needs [{}{}]{}, not {}", name, dims->has_leading ? "..., " : "",
           fmt::join(dims->names, ", "), i > 0 ? " to match the inputs before it" : "",
           to_text(inputs[i]->shape));
  }
}

/// For the inputs that must suit the result.
void check_against_result(const Step& step, InputTypes inputs, const Shape& result) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = signature_of(step.op).input(i);
    const Shape& shape = inputs[i]->shape;
    if (input.role == Role::indices && element_count(shape) > 0 && index_limit(step, inputs) == 0)
      reject("in", "an empty dim has nothing for indices to choose");
    if (input.role == Role::per_column &&
        (element_count(shape) != result.back() || extent_from_end(shape, 1) != result.back()))
      reject("in", "{} must be one row of {}, not {}", input.name, result.back(), to_text(shape));
  }
}

DType result_dtype(const Step& step, DType first, const TensorType* target) {
  const OpSignature& signature = signature_of(step.op);
  if (signature.dtype == Takes::no) return first;
  const DType result = step.dtype.value_or(target != nullptr ? target->dtype : first);
  if (signature.dtype == Takes::optional && signature.runs_a_program)
    check_dtype("dtype", result, is_float(first) ? kFloats : kIntegers, signature.name);
  return result;
}

/// The input whose layout and placement a result takes, unless the step says otherwise.
const TensorType& model_input(const Step& step, InputTypes inputs) {
  static const TensorType defaults;
  if (inputs.empty()) return defaults;
  return *inputs[signature_of(step.op).inputs[0].role == Role::indices ? 1 : 0];
}

/// A declared op chooses its results' dtypes and layouts. Planning takes them to be the input's.
std::vector<TensorType> guessed_results(const Step& step, InputTypes inputs) {
  const auto found = std::ranges::find_if(inputs, is_float, &TensorType::dtype);
  const TensorType& model = **(found == inputs.end() ? inputs.begin() : found);
  std::vector<TensorType> results;
  for (Shape& shape : signature_of(step.op).shapes(step, inputs)) {
    check_shape(shape, "result_shapes");
    results.push_back({std::move(shape), model.dtype, model.layout, model.tile});
  }
  return results;
}

MemoryConfig result_memory(const Step& step, const TensorType& model, const TensorType& result) {
  if (step.memory) return *step.memory;
  const OpSignature& signature = signature_of(step.op);
  if (signature.only_places() && signature.to_sharded.value_or(true))
    reject("memory", R"({} needs "memory" or "into")", signature.name);
  const bool alike = result.shape == model.shape && result.layout == model.layout &&
                     result.tile == model.tile && !signature.only_places();
  return alike ? model.memory : MemoryConfig{.buffer_type = model.memory.buffer_type};
}

void check_direction(const OpSignature& signature, bool from, bool to) {
  if (signature.from_sharded.value_or(from) == from && signature.to_sharded.value_or(to) == to)
    return;
  const auto word = [](bool sharded) { return sharded ? "sharded" : "interleaved"; };
  reject("memory", "{} goes from {} to {}, not from {} to {}; to_memory_config takes any pair",
         signature.name, word(signature.from_sharded.value()), word(signature.to_sharded.value()),
         word(from), word(to));
}

}  // namespace

void check_dtype(const char* key, DType dtype, DTypeSet allowed, std::string_view taker) {
  if (allowed.has(dtype)) return;
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kDTypeNames.size(); ++i) {
    if (allowed.has(static_cast<DType>(i))) names.push_back(kDTypeNames[i]);
  }
  reject(key, "{} takes {} here, not {}", taker, fmt::join(names, ", "), name_of(dtype));
}

const TensorType& first_values(const Step& step, InputTypes inputs) {
  return inputs.size() > 1 && !signature_of(step.op).inputs[0].has_values()
             ? *inputs[1]
             : model_input(step, inputs);
}

int64_t index_limit(const Step& step, InputTypes inputs) {
  const Shape& shape = first_values(step, inputs).shape;
  return shape.at(step.gives("dim") ? axis_of(step.integer("dim"), shape) : 0);
}

bool reduces_axis(const Step& step, const Shape& shape, size_t axis) {
  const Ints& dims = step.list("dim");
  return dims.empty() ||
         std::ranges::any_of(dims, [&](int64_t dim) { return axis_of(dim, shape) == axis; });
}

int64_t inner_extent(const Step& step, const Shape& a) {
  return extent_from_end(a, step.gives("transpose_a") ? 2 : 1);
}

int64_t slice_bound(int64_t index, int64_t extent) {
  return std::clamp<int64_t>(index < 0 ? index + extent : index, 0, extent);
}

std::vector<TensorType> unplaced_results(const Step& step, InputTypes inputs,
                                         const TensorType* target) {
  const OpSignature& signature = signature_of(step.op);
  if (signature.declaration) return guessed_results(step, inputs);
  const TensorType& model = model_input(step, inputs);
  const DType values = first_values(step, inputs).dtype;
  check_inputs(signature, inputs, values);
  for (const Attribute& attribute : signature.attributes)
    check_attribute(attribute, step, inputs[0]->shape, values);
  const DType dtype = result_dtype(step, values, target);
  const Layout layout = step.layout.value_or(model.layout);
  if (layout != Layout::tile && step.tile.value_or(kDefaultTile) != kDefaultTile)
    reject("tile", R"(a tile shape needs "layout": "tile")");
  std::vector<TensorType> results;
  for (Shape& shape : signature.shapes(step, inputs)) {
    check_shape(shape, "shape");
    check_against_result(step, inputs, shape);
    const Role role = signature.result(results.size());
    results.push_back({std::move(shape), role == Role::indices ? DType::uint32 : dtype, layout,
                       layout == Layout::tile ? step.tile.value_or(model.tile) : kDefaultTile});
  }
  return results;
}

std::vector<TensorType> result_types(const Step& step, InputTypes inputs, const TensorType* target,
                                     const Chip& chip) {
  const TensorType& model = model_input(step, inputs);
  std::vector<TensorType> results = unplaced_results(step, inputs, target);
  for (TensorType& result : results) {
    result.memory =
        target != nullptr && !step.memory ? target->memory : result_memory(step, model, result);
    check_direction(signature_of(step.op), model.memory.sharded(), result.memory.sharded());
    check_type(result, chip);
    if (target != nullptr && *target != result)
      reject("into", "the result is {}, but {} is {}", to_text(result), in_quotes(step.out[0]),
             to_text(*target));
  }
  return results;
}

}  // namespace tilecheck
