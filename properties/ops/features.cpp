#include "case/rules.hpp"
#include "case/whole_units.hpp"
#include "core/random.hpp"
#include "properties/ops/facets.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

/// Gives each fact a name of its own, by its topic and its place there.
class FactList {
 public:
  FactList(std::vector<uint64_t>& facts, uint64_t topic) : facts_(facts), name_(scramble(topic)) {}

  template <class... Parts>
  void add(Parts... parts) {
    uint64_t hash = ++name_;
    ((hash = scramble(hash + static_cast<uint64_t>(parts))), ...);
    facts_.push_back(hash);
  }

 private:
  std::vector<uint64_t>& facts_;
  uint64_t name_;
};

/// 0, 1, up to 7, up to 31, and so on.
int magnitude(int64_t number) {
  return number < 2 ? static_cast<int>(number)
                    : 2 + (static_cast<int>(std::bit_width(static_cast<uint64_t>(number))) - 2) / 2;
}

/// Whether it fills its last unit, or else less than half, half, or more.
int filling(int64_t extent, int64_t unit) {
  const int64_t twice = 2 * (extent % unit);
  return twice == 0 ? 0 : twice < unit ? 1 : twice == unit ? 2 : 3;
}

int64_t row_width(const TensorType& type) {
  return type.memory.sharded() ? type.memory.shard_shape.width : extent_from_end(type.shape, 1);
}

void add_shards(FactList& facts, const TensorType& type) {
  const MemoryConfig& memory = type.memory;
  if (!memory.sharded()) return;
  const Size2 whole = shardable_size(type);
  const Size2 shard = memory.shard_shape;
  const Size2 count{ceil_div(whole.height, shard.height), ceil_div(whole.width, shard.width)};
  const CoreRange& first = memory.grid[0];
  facts.add(memory.orientation, memory.memory_layout);
  facts.add(count.height > 1, count.width > 1);
  facts.add(whole.height % shard.height != 0, whole.width % shard.width != 0);
  facts.add(first.rows() > 1 && first.columns() > 1,
            memory.core_count() > count.height * count.width);
  if (memory.is_nd()) facts.add(shards_on_a_core(type) > 1, element_count(memory.shard_batch) > 1);
  facts.add(memory.grid.size() > 1, first.x0 + first.y0 > 0);
}

/// The first input and the first result are told in full.
void add_tensor(FactList facts, const TensorType& type) {
  const int64_t width = extent_from_end(type.shape, 1);
  const int64_t height = extent_from_end(type.shape, 2);
  facts.add(type.dtype);
  facts.add(type.layout, type.tile == kDefaultTile);
  facts.add(type.memory.buffer_type, type.memory.memory_layout);
  facts.add(magnitude(width));
  facts.add(magnitude(element_count(type.shape) / std::max<int64_t>(width, 1)));
  facts.add(magnitude(height), element_count(type.shape) > width * height);
  // In rows, this and the dtype decide the remainder of every alignment.
  if (type.tiled()) {
    facts.add(filling(width, type.tile.width), height % type.tile.height == 0);
  } else {
    facts.add(std::countr_zero(static_cast<uint64_t>(row_width(type)) | 32));
  }
  add_shards(facts, type);
}

void add_attribute(FactList facts, const Attribute& attribute, const Step& step,
                   const Shape& first) {
  using enum AttributeType;
  const Ints& numbers = step.list(attribute.key);
  if (numbers.empty()) return facts.add(step.gives(attribute.key));
  const auto from_end = [&](int64_t axis) {
    return first.empty() ? 0 : std::min<size_t>(first.size() - axis_of(axis, first), 3);
  };
  if (attribute.type == axis || attribute.type == axes || attribute.type == permutation)
    return facts.add(from_end(numbers.back()), numbers.size() > 1);
  if (attribute.type != count && attribute.type != per_axis) return facts.add(numbers.back());
  const auto kind = [&](size_t back) {
    return back > numbers.size() ? 0 : std::clamp<int64_t>(numbers[numbers.size() - back], -1, 3);
  };
  facts.add(kind(1));
  if (numbers.size() > 1) facts.add(kind(2));
}

void add_outcome(FactList facts, const Counters& counters, const Chip& chip) {
  facts.add(counters.programs);
  facts.add(magnitude(counters.cores), counters.cores == chip.grid.x * chip.grid.y);
  // How near L1 came to full.
  facts.add(std::bit_width(static_cast<uint64_t>(chip.l1_bytes - counters.peak_l1_bytes)));
}

Observation observe_call(const Case& test_case, size_t index, const Verdict& verdict) {
  const Plan& plan = test_case.plan();
  const Step& step = test_case.ops().steps[index];
  const std::vector<const TensorType*> inputs = plan.types(plan.steps[index].inputs);
  const TensorType& first = *inputs[0];
  const TensorType& result = plan.type(plan.steps[index].results[0]);
  Observation call{subject_of(step.op), {}, index};
  call.facts.reserve(48);
  uint64_t topic = 0;
  FactList whole(call.facts, ++topic);
  whole.add(step.op);
  whole.add(first.shape.size());
  // Such a call runs little code, and must not pass for a test of all its other facts.
  if (element_count(first.shape) == 0 || element_count(result.shape) == 0) {
    FactList empty(call.facts, stable_hash("empty"));
    empty.add(element_count(first.shape) == 0, element_count(result.shape) == 0);
    for (const TensorType* type : {&first, &result}) {
      empty.add(type->layout, type->dtype);
      empty.add(type->memory.buffer_type, type->memory.memory_layout);
    }
    return call;
  }
  whole.add(std::min<size_t>(inputs.size(), 4), step.into);
  whole.add(plan.chip.dram_alignment);
  add_tensor({call.facts, ++topic}, first);
  add_tensor({call.facts, ++topic}, result);
  if (inputs.size() > 1) {
    const TensorType& second = *inputs[1];
    whole.add(second.dtype == first.dtype, second.layout == first.layout);
    whole.add(second.memory.buffer_type, second.memory.memory_layout);
    whole.add(second.shape == first.shape, element_count(second.shape) == 1,
              step.in[1] == step.in[0]);
  }
  for (const Attribute& attribute : signature_of(step.op).attributes)
    add_attribute({call.facts, ++topic}, attribute, step, first.shape);
  // A declared op's numbers have no type here, so only their size tells.
  for (const auto& [name, value] : step.arguments) {
    const bool is_number = value.find_first_not_of("-0123456789.e") == std::string::npos;
    FactList(call.facts, stable_hash(name))
        .add(is_number && value.size() > 1 ? value.size() : stable_hash(value));
  }
  if (index < verdict.steps.size() && verdict.steps[index].counters)
    add_outcome({call.facts, 0}, *verdict.steps[index].counters, plan.chip);
  return call;
}

/// What changed since the op's last call, and whether the cache took that for the same.
Observation observe_repeat(const Case& test_case, size_t earlier, size_t index,
                           const Verdict& verdict) {
  const Plan& plan = test_case.plan();
  const auto input = [&](size_t step) -> auto& { return plan.type(plan.steps[step].inputs[0]); };
  const auto result = [&](size_t step) -> auto& { return plan.type(plan.steps[step].results[0]); };
  const Facets before = facets_of(test_case, earlier);
  const Facets after = facets_of(test_case, index);
  uint64_t changes = 0;
  for (size_t i = 0; i < kFacetCount; ++i) changes = changes << 1 | (before[i] != after[i] ? 1 : 0);
  Observation repeat{subject_of(test_case.ops().steps[index].op)};
  FactList facts(repeat.facts, stable_hash("repeat"));
  // Near misses are the telling ones.
  facts.add(std::popcount(changes) > 2 ? ~0 : changes,
            std::popcount(changes) <= 2 && input(earlier) == input(index));
  facts.add(element_count(input(earlier).shape) == element_count(input(index).shape));
  facts.add(index < verdict.steps.size() && verdict.steps[index].counters &&
            verdict.steps[index].counters->cache_hits > 0);
  facts.add(input(index).layout, input(index).memory.sharded(), result(index).memory.sharded());
  return repeat;
}

Observation observe_commands(const OpCase& test_case) {
  Observation commands{subject_of(Op::input)};
  for (const Step& step : test_case.steps) {
    FactList(commands.facts, stable_hash("command"))
        .add(is_device_op(step.op) ? Op::input : step.op, step.queue);
  }
  std::ranges::sort(commands.facts);
  commands.facts.erase(std::ranges::unique(commands.facts).begin(), commands.facts.end());
  return commands;
}

}  // namespace

uint64_t subject_of(Op op) {
  // The ops of a large family of ours share their code but for one line.
  const bool is_one_of_many =
      signature_of(op).is_built_in && is_device_op(op) && family_size(op) > 4;
  return stable_hash(is_one_of_many ? family_of(op) : name_of(op));
}

std::vector<Observation> observations_of(const Case& test_case, const Verdict& verdict) {
  const std::vector<Step>& steps = test_case.ops().steps;
  std::vector<Observation> all;
  for (size_t index = 0; index < steps.size(); ++index) {
    if (is_device_op(steps[index].op)) all.push_back(observe_call(test_case, index, verdict));
  }
  const size_t calls = all.size();
  for (size_t later = 1; later < calls; ++later) {
    for (size_t earlier = later; earlier-- > 0;) {
      if (steps[*all[earlier].step].op != steps[*all[later].step].op) continue;
      all.push_back(observe_repeat(test_case, *all[earlier].step, *all[later].step, verdict));
      break;
    }
  }
  all.push_back(observe_commands(test_case.ops()));
  return all;
}

}  // namespace tilecheck
