#include "ops/op_call.hpp"
#include "core/error.hpp"

namespace tilecheck {
namespace {

class KeyBuilder {
 public:
  KeyBuilder() { key_.reserve(96); }
  ProgramKey take() { return std::move(key_); }

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T value) {
    key_.push_back(static_cast<int64_t>(value));
  }
  void add(Size2 size) { key_.insert(key_.end(), {size.height, size.width}); }
  void add(Padding padding) { key_.insert(key_.end(), {padding.before, padding.after}); }
  void add(const CoreRange& range) {
    key_.insert(key_.end(), {range.x0, range.y0, range.x1, range.y1});
  }

  template <class T>
  void add(const std::vector<T>& values) {
    add(values.size());
    for (const T& value : values) add(value);
  }
  template <class T>
  void add(const std::optional<T>& value) {
    add(value.has_value());
    if (value) add(*value);
  }

  void add(const TensorType& type, const Shape& shape) {
    add(shape);
    add(type.dtype);
    add(type.layout);
    add(type.tile);
    add(type.memory.buffer_type);
    add(type.memory.memory_layout);
    add(type.memory.shard_shape);
    add(type.memory.grid);
    add(type.memory.orientation);
  }

 private:
  ProgramKey key_;
};

/// Attributes that are runtime arguments, or that the output's spec already settles.
bool is_left_out_of_key(Attribute attribute) {
  switch (attribute) {
    case Attribute::scalar:
    case Attribute::value:
    case Attribute::epsilon:
    case Attribute::shape:
    case Attribute::dtype:
    case Attribute::layout:
    case Attribute::tile:
    case Attribute::memory: return true;
    default: return false;
  }
}

Shape shape_in_key(const OpCall& call, const TensorSpec& spec) {
  const Family family = family_of(call.step.op);
  if (family == Family::binary && spec.type().memory.sharded() &&
      call.has(Fault::cache_key_without_shape))
    return {};
  const bool by_volume = (family == Family::unary && call.has(Fault::cache_key_volume)) ||
                         (family == Family::where && call.has(Fault::where_stale_strides));
  return by_volume ? Shape{element_count(spec.shape())} : spec.shape();
}

ProgramKey program_key(const OpCall& call, std::string_view name) {
  KeyBuilder key;
  key.add(call.step.op);
  key.add(std::hash<std::string_view>{}(name));
  const OpSignature& signature = signature_of(call.step.op);
  for (const auto* attributes : {&signature.required, &signature.optional}) {
    for (const Attribute attribute : *attributes) {
      if (is_left_out_of_key(attribute)) continue;
      with_member(attribute, [&](auto member) {
        using Value = std::remove_cvref_t<decltype(call.step.*member)>;
        if constexpr (!std::is_same_v<Value, std::optional<Scalar>> &&
                      !std::is_same_v<Value, std::optional<MemoryConfig>> &&
                      requires { key.add(call.step.*member); }) {
          key.add(call.step.*member);
        } else {
          invariant(false, "the key holds every attribute that is not left out on purpose");
        }
      });
    }
  }
  key.add(call.inputs.size());
  for (const DeviceTensor& input : call.inputs)
    key.add(input->spec->type(), shape_in_key(call, *input->spec));
  key.add(call.output->spec->type(), shape_in_key(call, *call.output->spec));
  if (call.step.scalar && call.has(Fault::scalar_in_cache_key))
    key.add(as_word(call.step.scalar->real));
  return key.take();
}

}  // namespace

Signature::Signature(const OpCall& call) : output(call.output->spec) {
  inputs.reserve(call.inputs.size());
  for (const DeviceTensor& input : call.inputs) inputs.push_back(input->spec);
}

void launch(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
            const std::function<Program()>& build) {
  RuntimeArgs args;
  args.reserve(call.inputs.size() + 1 + scalars.size());
  for (const DeviceTensor& input : call.inputs)
    args.push_back(static_cast<uint32_t>(input->address));
  args.push_back(static_cast<uint32_t>(call.output->address));
  args.insert(args.end(), scalars.begin(), scalars.end());
  const auto build_named = [&] {
    Program program = build();
    program.name = name;
    return program;
  };
  call.device.launch(program_key(call, name), build_named,
                     {nullptr, std::move(args), call.inputs, call.output});
}

}  // namespace tilecheck
