#include "properties/ops/traits.hpp"

#include <algorithm>

#include "case/rules.hpp"

namespace tilecheck {
namespace {

const char* yes_or_no(bool fact) { return fact ? "yes" : "no"; }

int64_t row_bytes(const TensorType& type) {
  int64_t element = type.dtype == DType::uint8 || type.dtype == DType::int8 ? 1 : 4;
  if (type.dtype == DType::bfloat16 || type.dtype == DType::uint16) element = 2;
  return element *
         (type.memory.sharded() ? type.memory.shard_shape.width : extent_from_end(type.shape, 1));
}

bool has_uneven_shards(const TensorType& type) { return cut_of(type).is_uneven; }

bool has_idle_cores(const TensorType& type) {
  return type.memory.core_count() > cut_of(type).shards;
}

using Types = std::vector<const TensorType*>;

/// Says whether any of the tensors that `applies` to has the fact.
template <class Applies, class Fact>
void add_any(Traits& traits, const char* name, const Types& types, Applies applies, Fact fact) {
  for (const TensorType* type : types) {
    if (applies(*type) && traits[name] != "yes") traits[name] = yes_or_no(fact(*type));
  }
}

void add_geometry(Traits& traits, const Types& types, const Chip& chip) {
  using Type = const TensorType&;
  const auto sharded = [](Type type) { return type.memory.sharded(); };
  add_any(
      traits, "empty", types, [](Type) { return true; },
      [](Type type) { return element_count(type.shape) == 0; });
  add_any(
      traits, "tile_padding", types, [](Type type) { return type.tiled(); },
      [](Type type) {
        return extent_from_end(type.shape, 1) % type.tile.width != 0 ||
               extent_from_end(type.shape, 2) % type.tile.height != 0;
      });
  add_any(
      traits, "unaligned_rows", types, [](Type type) { return !type.tiled(); },
      [&](Type type) { return row_bytes(type) % chip.alignment(type.memory.buffer_type) != 0; });
  add_any(traits, "uneven_shards", types, sharded, has_uneven_shards);
  add_any(traits, "idle_cores", types, sharded, has_idle_cores);
  add_any(traits, "col_major", types, sharded,
          [](Type type) { return type.memory.orientation == Orientation::col_major; });
  add_any(traits, "offset_grid", types, sharded, [](Type type) {
    const std::vector<CoreRange>& grid = type.memory.grid;
    return grid.size() > 1 || grid[0].x0 != 0 || grid[0].y0 != 0;
  });
}

void add_operands(Traits& traits, const Step& step, const Types& inputs) {
  const TensorType& first = *inputs[0];
  if (signature_of(step.op).takes("activations"))
    traits["activations"] =
        yes_or_no(step.gives("input_a_activation") || step.gives("activations"));
  if (inputs.size() < 2) return;
  traits["mixed_dtypes"] = yes_or_no(std::ranges::any_of(
      inputs, [&](const TensorType* type) { return type->dtype != first.dtype; }));
  if (!signature_of(step.op).takes("scalar") && step.op != Op::where) return;
  traits["broadcast"] = yes_or_no(std::ranges::any_of(
      inputs, [&](const TensorType* type) { return type->shape != first.shape; }));
}

size_t last_op(const OpCase& test_case) {
  size_t index = test_case.steps.size() - 1;
  while (index > 0 && !is_device_op(test_case.steps[index].op)) --index;
  return index;
}

}  // namespace

Names values_of_trait(std::string_view trait) {
  static constexpr std::array<std::string_view, 3> kRanks{"below_2", "2_to_4", "above_4"};
  static constexpr std::array<std::string_view, 2> kAnswers{"yes", "no"};
  if (trait == "dtype") return kDTypeNames;
  if (trait == "layout") return kLayoutNames;
  if (trait == "rank") return kRanks;
  if (trait == "symptom") return kSymptomNames;
  if (trait.ends_with("_buffer")) return kBufferTypeNames;
  return trait.ends_with("_memory") ? Names(kMemoryLayoutNames) : Names(kAnswers);
}

Traits traits_of(const Case& test_case, std::optional<size_t> step) {
  if (test_case.is_empty()) return {};
  const Plan& plan = test_case.plan();
  const size_t index = step.value_or(last_op(test_case.ops()));
  const PlannedStep& planned = plan.steps[index];
  if (planned.results.empty()) return {};
  Types types = plan.types(planned.inputs);
  Traits traits;
  if (!types.empty()) {
    add_operands(traits, test_case.ops().steps[index], types);
    traits["input_buffer"] = name_of(types[0]->memory.buffer_type);
    traits["input_memory"] = name_of(types[0]->memory.memory_layout);
  }
  const TensorType& result = *types.emplace_back(&plan.type(planned.results[0]));
  traits["result_buffer"] = name_of(result.memory.buffer_type);
  traits["result_memory"] = name_of(result.memory.memory_layout);
  traits["dtype"] = name_of(types[0]->dtype);
  traits["layout"] = name_of(types[0]->layout);
  const size_t rank = types[0]->shape.size();
  traits["rank"] = rank < 2 ? "below_2" : "2_to_4";
  if (rank > 4) traits["rank"] = "above_4";
  add_geometry(traits, types, plan.chip);
  return traits;
}

Traits failure_traits(const Failure& failure) {
  const auto& [test_case, finding] = failure;
  Traits traits = traits_of(test_case, finding.step);
  if (traits.empty()) return traits;
  const size_t index = finding.step.value_or(last_op(test_case.ops()));
  const Types inputs = test_case.plan().types(test_case.plan().steps[index].inputs);
  traits["family"] = family_of(test_case.ops().steps[index].op);
  if (std::ranges::any_of(inputs, [&](auto* type) { return type->layout != inputs[0]->layout; }))
    traits["mixed_layouts"] = "yes";
  if (finding.symptom != Symptom::none) traits["symptom"] = name_of(finding.symptom);
  return traits;
}

}  // namespace tilecheck
