#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cmath>

#include "api/own_backend.hpp"
#include "case/signature.hpp"
#include "cli/arguments.hpp"
#include "core/terminal.hpp"
#include "ref/ops/bounds.hpp"
#include "tensix/ops/lane_math.hpp"
#include "tensix/ops/op_call.hpp"

namespace tilecheck {
namespace {

using api::CustomOp;

api::Step public_step(const Step& step) {
  api::Step shown{.op = step.op,
                  .dims = step.list("dims"),
                  .keepdim = step.gives("keepdim"),
                  .scalar = step.scalar("scalar")};
  for (const Attribute& attribute : signature_of(step.op).attributes) {
    const std::string& key = attribute.key;
    if (const std::optional<Scalar> scalar = step.scalar(key))
      shown.attributes[key] =
          scalar->is_integer ? static_cast<double>(scalar->integer) : scalar->real;
    if (attribute.type == AttributeType::real) shown.attributes[key] = step.real(key);
    if (step.list(key).size() == 1 && attribute.type != AttributeType::per_axis)
      shown.attributes[key] = static_cast<double>(step.integer(key));
  }
  for (const auto& [key, member] : {std::pair{"dim", &shown.dim},
                                    {"dim0", &shown.dim0},
                                    {"dim1", &shown.dim1},
                                    {"repeats", &shown.repeats},
                                    {"num_groups", &shown.num_groups}}) {
    if (shown.attributes.contains(key)) *member = static_cast<int64_t>(shown.attributes[key]);
  }
  if (shown.attributes.contains("epsilon")) shown.epsilon = shown.attributes["epsilon"];
  if (!signature_of(step.op).is_built_in) return shown;
  for (const int64_t op : step.list("activations"))
    shown.activations.push_back(static_cast<Op>(op));
  for (const int64_t op : step.list("input_a_activation"))
    shown.input_a_activation = static_cast<Op>(op);
  return shown;
}

class AuthorsReference : public ref::Reference {
 public:
  explicit AuthorsReference(api::ElementReference element) : element_(std::move(element)) {}

  /// A custom op runs on the simulator, where every input is seen exactly.
  ref::Expected expect(const Step& step, std::span<const ref::Belief> inputs, size_t /*result*/,
                       const TensorType& type, Arithmetic /*arithmetic*/) const override {
    const api::Step shown = public_step(step);
    std::vector<api::Values> values;
    for (const ref::Belief& input : inputs) values.emplace_back(*input.centre);
    HostTensor exact{type.shape, type.dtype, std::vector<uint32_t>(element_count(type.shape))};
    ref::BoundedTensor bounded(type.shape, type.dtype);
    bool has_bounds = false;
    for (int64_t i = 0; i < std::ssize(exact.words); ++i) {
      const auto [value, error] = element_(shown, values, coordinates_of(i, type.shape));
      if (!is_float(type.dtype)) {
        if (!std::isfinite(value)) throw HarnessError("the reference function gave no integer");
        exact.words[i] = static_cast<uint32_t>(static_cast<int64_t>(std::fmod(value, 0x1p32)));
        continue;
      }
      exact.words[i] = as_word(static_cast<float>(value));
      has_bounds = has_bounds || error;
      bounded.set(i, error == INFINITY ? ref::Bounded::anything(value)
                                       : ref::Bounded::within(value, error.value_or(0)));
    }
    return has_bounds ? std::move(bounded).finish() : ref::Expected{ref::stored(std::move(exact))};
  }

 private:
  api::ElementReference element_;
};

/// The attributes that the program cache's key leaves out.
RuntimeArgs scalars_of(const OpCall& call) {
  RuntimeArgs scalars;
  for (const Attribute& attribute : signature_of(call.step.op).attributes) {
    if (attribute.type == AttributeType::real)
      scalars.push_back(as_word(static_cast<float>(call.step.real(attribute.key))));
    if (const std::optional<Scalar> scalar = call.step.scalar(attribute.key))
      scalars.push_back(scalar_lane(*scalar, call.input_dtype()));
  }
  return scalars;
}

void launch_custom(const CustomOp& op, const OpCall& call) {
  launch(call, "custom", scalars_of(call), [&] {
    api::Call described{call.device.chip(), public_step(call.step), {}, *call.output->spec};
    for (const DeviceTensor& input : call.inputs) described.inputs.push_back(*input->spec);
    Program program = op.program(described);
    check_well_formed(program, described.chip);
    return program;
  });
}

OpSignature row_of(const CustomOp::Signature& signature) {
  OpSignature row{.name = signature.name, .has_one_dtype = true};
  for (const std::string& dims : signature.inputs)
    row.inputs.push_back({fmt::format("input {}", row.inputs.size()), Dims(dims)});
  constexpr std::array kTypes{AttributeType::axis, AttributeType::count, AttributeType::flag,
                              AttributeType::scalar};
  for (const auto& [name, type, least, most] : signature.attributes)
    row.attributes.push_back(
        {.key = name, .type = kTypes.at(type), .least = least, .most = most, .simplest = least});
  row.shapes = [result_shape = signature.result_shape](const Step& step, InputTypes inputs) {
    std::vector<Shape> shapes;
    for (const TensorType* input : inputs) shapes.push_back(input->shape);
    return std::vector<Shape>{result_shape ? result_shape(public_step(step), shapes) : shapes[0]};
  };
  return row;
}

/// Adds the op's row, if it has its own.
Op op_of(const CustomOp& op) {
  if (!op.program || !op.reference)
    throw InvalidInput("CustomOp", "needs both a program and a reference");
  if (op.like.empty() == op.signature.name.empty())
    throw InvalidInput("CustomOp", "needs either `like` or a `signature` with a name");
  if (op.like.empty()) {
    // The generators ask again and again. Another op of the same name is refused by `add_op`.
    static std::map<std::string, Op> added;
    std::string key =
        fmt::format("{} {} {}", op.signature.name, fmt::join(op.signature.inputs, ","),
                    op.signature.result_shape.target_type().name());
    for (const auto& [name, type, least, most] : op.signature.attributes)
      key += fmt::format(";{} {} {} {}", name, static_cast<int>(type), least, most);
    if (!added.contains(key)) added.emplace(key, add_op(row_of(op.signature)));
    return added.at(key);
  }
  const Op like = parse_name<Op>(op.like, "op", "CustomOp::like");
  if (!is_device_op(like)) throw InvalidInput("CustomOp::like", op.like + " runs no program");
  if (signature_of(like).has_several_results)
    throw InvalidInput("CustomOp::like", op.like + " has several results");
  return like;
}

template <class T>
Accepted<T> all_or(const std::vector<T>& listed) {
  return listed.empty() ? Accepted<T>{} : Accepted<T>{listed};
}

Capabilities capabilities_of(const CustomOp& op, Op row) {
  std::vector<Op> ops{row};
  for (size_t i = 0; i < names_of(Op{}).size(); ++i) {
    if (!is_device_op(static_cast<Op>(i))) ops.push_back(static_cast<Op>(i));
  }
  const auto accepts = [&op](const Step& step, const Plan& plan, size_t index) {
    return !op.accepts || op.accepts(public_call(step, plan, index));
  };
  Capabilities offer{
      .name = "the custom op",
      // An op that is `like` one of ours may have been written before ours took further forms.
      .op_set = 1,
      .ops = {ops},
      .dtypes = all_or(op.dtypes),
      .layouts = all_or(op.layouts),
      .memory_layouts = all_or(op.memory_layouts),
      .own_op =
          std::make_shared<const OwnOp>(OwnOp{program_invocation_short_name, accepts,
                                              std::make_shared<AuthorsReference>(op.reference)})};
  offer.keep_to_first_types();
  return offer;
}

}  // namespace

api::Call public_call(const Step& step, const Plan& plan, size_t index) {
  const PlannedStep& planned = plan.steps[index];
  api::Call call{
      plan.chip, public_step(step), {}, TensorSpec(plan.type(planned.results[0]), plan.chip)};
  for (const TensorId id : planned.inputs) call.inputs.emplace_back(plan.type(id), plan.chip);
  return call;
}

BackendFactory backend_for(const CustomOp& op) {
  return [&op, offer = capabilities_of(op, op_of(op))] {
    return make_simulator(offer, [&op](const OpCall& call) { launch_custom(op, call); });
  };
}

double api::Values::at(const Ints& index) const {
  bool inside = index.size() == shape().size();
  int64_t position = 0;
  for (size_t axis = 0; inside && axis < index.size(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape()[axis];
    if (inside) position = position * shape()[axis] + index[axis];
  }
  if (!inside) {
    throw HarnessError("the reference function read " + to_text(index) + " of an input of shape " +
                       to_text(shape()));
  }
  return tensor_->value(position);
}

int api::run_command(const CustomOp& op, int argc, char** argv) {
  Arguments arguments;
  try {
    arguments.own_backend = backend_for(op);
  } catch (const InvalidInput& error) {
    warn(error.what());
    return kBadInput;
  }
  return run_command_line(argc, argv, std::move(arguments));
}

}  // namespace tilecheck
