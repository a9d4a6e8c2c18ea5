#include "properties/shrink/facets.hpp"

#include "core/random.hpp"

namespace tilecheck {
namespace {

/// Mixes values into one facet.
struct Mixer {
  uint64_t& hash;

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T value) {
    hash = scramble(hash + kGoldenGamma + static_cast<uint64_t>(value));
  }
  void add(double value) { add(std::bit_cast<uint64_t>(value)); }
  void add(const Scalar& scalar) { add_all(scalar.integer, double{scalar.real}); }
  void add(Size2 size) { add_all(size.height, size.width); }
  void add(Padding padding) { add_all(padding.before, padding.after); }
  void add(const CoreRange& range) { add_all(range.x0, range.y0, range.x1, range.y1); }
  /// The result's type has the rest.
  void add(const MemoryConfig& /*memory*/) {}
  /// No device op has either.
  void add(const Data& /*data*/) {}
  void add(const std::string& /*name*/) {}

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
  template <class... Values>
  void add_all(const Values&... values) {
    (add(values), ...);
  }
};

Facet facet_of(Attribute attribute) {
  switch (attribute) {
    case Attribute::scalar:
    case Attribute::value:
    case Attribute::epsilon: return Facet::scalar;
    case Attribute::memory: return Facet::memories;
    case Attribute::input_a_activation:
    case Attribute::activations:
    case Attribute::mode: return Facet::kind;
    default: return Facet::attributes;
  }
}

}  // namespace

Facets facets_of(const Case& test_case, const Plan& plan, size_t index) {
  Facets facets{};
  const auto mixer = [&](Facet facet) { return Mixer{facets.at(static_cast<size_t>(facet))}; };
  const Step& step = test_case.steps[index];
  const PlannedStep& planned = plan.steps[index];
  const Shape& first = plan.type(planned.inputs[0]).shape;
  const auto add_type = [&](const TensorType& type) {
    const MemoryConfig& memory = type.memory;
    mixer(Facet::kind).add_all(type.dtype, type.layout, type.tile);
    mixer(Facet::memories).add_all(memory.buffer_type, memory.memory_layout);
    if (memory.sharded())
      mixer(Facet::shards).add_all(memory.shard_shape, memory.grid, memory.orientation);
    mixer(Facet::axes).add(type.shape.size());
    for (size_t back = 1; back <= type.shape.size(); ++back) {
      const int64_t extent = extent_from_end(type.shape, back);
      const Facet inner = back == 1 ? Facet::width : Facet::height;
      mixer(back > 2 ? Facet::batch : inner).add(extent);
      mixer(Facet::axes).add(extent == 1 && extent_from_end(first, back) != 1);
    }
  };
  mixer(Facet::kind).add(step.op);
  mixer(Facet::memories).add(step.into);
  for (const TensorId id : planned.inputs) add_type(plan.type(id));
  add_type(plan.type(planned.result.value()));
  const OpSignature& signature = signature_of(step.op);
  for (const auto* attributes : {&signature.required, &signature.optional}) {
    for (const Attribute attribute : *attributes)
      with_member(attribute, [&](auto member) { mixer(facet_of(attribute)).add(step.*member); });
  }
  return facets;
}

uint64_t hash_of(const Facets& facets) {
  uint64_t hash = 0;
  for (const uint64_t facet : facets) Mixer{hash}.add(facet);
  return hash;
}

}  // namespace tilecheck
