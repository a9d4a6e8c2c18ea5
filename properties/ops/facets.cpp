#include "properties/ops/facets.hpp"

#include "case/signature.hpp"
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
  void add(const CoreRange& range) { add_all(range.x0, range.y0, range.x1, range.y1); }
  void add(std::monostate /*none*/) {}
  void add(const std::string& text) { add(stable_hash(text)); }
  template <class T>
  void add(const std::vector<T>& values) {
    add(values.size());
    for (const T& value : values) add(value);
  }
  template <class... Values>
  void add_all(const Values&... values) {
    (add(values), ...);
  }
};

Facet facet_of(const Attribute& attribute) {
  using enum AttributeType;
  if (attribute.is_runtime()) return Facet::scalar;
  return attribute.type == activation || attribute.type == activations || attribute.type == choice
             ? Facet::kind
             : Facet::attributes;
}

}  // namespace

Facets facets_of(const Case& test_case, size_t index) {
  const Plan& plan = test_case.plan();
  Facets facets{};
  const auto mixer = [&](Facet facet) { return Mixer{facets.at(static_cast<size_t>(facet))}; };
  const Step& step = test_case.ops().steps[index];
  const PlannedStep& planned = plan.steps[index];
  const Shape& first = plan.type(planned.inputs[0]).shape;
  const auto add_type = [&](const TensorType& type) {
    const MemoryConfig& memory = type.memory;
    mixer(Facet::kind).add_all(type.dtype, type.layout, type.tile);
    mixer(Facet::memories).add_all(memory.buffer_type, memory.memory_layout);
    if (memory.sharded())
      mixer(Facet::shards)
          .add_all(memory.shard_batch, memory.shard_shape, memory.grid, memory.orientation);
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
  for (const TensorId id : planned.results) add_type(plan.type(id));
  for (const Attribute& attribute : signature_of(step.op).attributes)
    std::visit([&](const auto& value) { mixer(facet_of(attribute)).add(value); },
               step.get(attribute.key));
  for (const auto& [name, value] : step.arguments)
    mixer(value.find('.') == std::string::npos ? Facet::attributes : Facet::scalar).add(value);
  return facets;
}

uint64_t hash_of(const Facets& facets) {
  uint64_t hash = 0;
  for (const uint64_t facet : facets) Mixer{hash}.add(facet);
  return hash;
}

}  // namespace tilecheck
