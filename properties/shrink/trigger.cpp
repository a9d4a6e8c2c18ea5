#include "properties/shrink/trigger.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "case/whole_units.hpp"
#include "case/workload.hpp"
#include "properties/generate/repair.hpp"
#include "properties/shrink/edits.hpp"

namespace tilecheck {
namespace {

/// Larger variants of a large case would take too long to be worth running.
constexpr int64_t kMostElements = 1 << 20;

template <class Change>
Edit on_inputs(Change change) {
  return on_steps([change](Step& step) {
    if (step.op == Op::input) change(step);
  });
}

template <class Change>
Edit on_shards(Change change) {
  return on_steps([change](Step& step) {
    if (step.memory && step.memory->sharded()) change(*step.memory);
  });
}

/// Stretches tensors and shards alike, which changes alignment and keeps how shards divide.
Edit stretch(Size2 factor) {
  return on_steps([factor](Step& step) {
    const size_t rank = step.op == Op::input ? step.shape.size() : 0;
    if (rank > 0) step.shape[rank - 1] *= factor.width;
    if (rank > 1) step.shape[rank - 2] *= factor.height;
    if (!step.memory || step.layout == Layout::tile) return;
    step.memory->shard_shape.width *= factor.width;
    step.memory->shard_shape.height *= factor.height;
  });
}

std::vector<Edit> size_edits() {
  std::vector<Edit> edits{[](Case&) {}};
  for (const Size2 factor : {Size2{1, 2}, {1, 4}, {1, 8}, {1, 16}, {1, 32}, {32, 32}})
    edits.push_back(stretch(factor));
  for (const int64_t more : {1, 8}) {
    edits.push_back(on_inputs([more](Step& step) {
      if (!step.shape.empty()) step.shape.back() += more;
    }));
  }
  edits.push_back(on_inputs([](Step& step) {
    for (size_t back = 1; back <= std::min<size_t>(step.shape.size(), 2); ++back)
      step.shape[step.shape.size() - back] = round_up(extent_from_end(step.shape, back), 32);
  }));
  return edits;
}

void add_placement_edits(std::vector<Edit>& edits, bool of_inputs) {
  const auto add = [&](auto change) {
    edits.push_back(on_steps([of_inputs, change](Step& step) {
      if (step.memory && (step.op == Op::input) == of_inputs) change(*step.memory);
    }));
  };
  for (const BufferType type : {BufferType::dram, BufferType::l1})
    add([type](MemoryConfig& memory) { memory.buffer_type = type; });
  add([](MemoryConfig& memory) { memory = {memory.buffer_type}; });
  for (const MemoryLayout layout :
       {MemoryLayout::height_sharded, MemoryLayout::width_sharded, MemoryLayout::block_sharded}) {
    add([layout](MemoryConfig& memory) {
      if (memory.sharded()) memory.memory_layout = layout;
    });
  }
}

/// The likeliest to matter come first, as time may run out.
std::vector<Edit> trait_edits() {
  std::vector<Edit> edits{[](Case&) {}};
  edits.push_back(on_inputs([](Step& step) { std::ranges::replace(step.shape, 0, 1); }));
  for (const Layout layout : {Layout::row_major, Layout::tile})
    edits.push_back(on_inputs([layout](Step& step) { step.layout = layout; }));
  const auto add_dtype = [&](DType dtype) {
    edits.push_back(on_inputs([dtype](Step& step) { step.dtype = dtype; }));
  };
  add_dtype(DType::bfloat16);
  add_placement_edits(edits, false);
  add_placement_edits(edits, true);
  for (const size_t rank : {2, 4}) {
    edits.push_back(on_inputs([rank](Step& step) {
      while (step.shape.size() < rank) step.shape.insert(step.shape.begin(), 1);
      step.shape.erase(step.shape.begin(), step.shape.end() - static_cast<ptrdiff_t>(rank));
    }));
  }
  edits.push_back(on_steps([](Step& step) {
    step.input_a_activation.reset();
    step.activations.clear();
  }));
  edits.push_back(on_shards([](MemoryConfig& memory) { memory.grid.clear(); }));
  edits.push_back(on_shards([](MemoryConfig& m) { m.orientation = Orientation::row_major; }));
  edits.push_back(on_shards([](MemoryConfig& memory) { memory.shard_shape = {1, 1}; }));
  for (size_t i = 1; i < kDTypeNames.size(); ++i) add_dtype(static_cast<DType>(i));
  return edits;
}

/// Every result's placement written out, so that it does not follow a change to an input's.
Case with_placements(Case test_case) {
  const Plan plan = validate(test_case);
  for (const PlannedTensor& tensor : plan.tensors) {
    if (!tensor.on_host) test_case.steps[tensor.origin].memory = tensor.type.memory;
  }
  return test_case;
}

/// The one trait of `before` that has another value, if there is just one.
std::optional<std::string> sole_change(const Traits& before, const Traits& after) {
  std::optional<std::string> changed;
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end() || old->second == value) continue;
    if (changed) return std::nullopt;
    changed = name;
  }
  return changed;
}

struct Variant {
  std::string trait;
  std::string value;
  Case test_case;
};

/// One for each other value of a trait that can be reached with every other trait as it is.
std::vector<Variant> variants_of(const Failure& failure, const Traits& original) {
  Case base = with_placements(failure.test_case);
  // A trait matters only if the failure stays away without it.
  base.repeat = 3;
  std::vector<Variant> variants;
  std::set<std::pair<std::string, std::string>> reached;
  const std::vector<Edit> resizes = size_edits();
  for (const Edit& edit : trait_edits()) {
    for (const Edit& resize : resizes) {
      Case candidate = base;
      edit(candidate);
      resize(candidate);
      if (!repair(candidate)) continue;
      const Plan plan = validate(candidate);
      if (workload_of(candidate, plan).elements > kMostElements) continue;
      Traits traits = traits_of(candidate, plan, failure.finding.step);
      const std::optional<std::string> name = sole_change(original, traits);
      if (name && reached.emplace(*name, traits[*name]).second)
        variants.push_back({*name, traits[*name], std::move(candidate)});
    }
  }
  return variants;
}

bool chooses_the_code(const std::string& trait) {
  return trait == "layout" || trait == "input_buffer" || trait == "result_buffer";
}

std::string spaced(std::string name) {
  std::ranges::replace(name, '_', ' ');
  return name;
}

}  // namespace

Trigger find_trigger(const Failure& failure, Attempts& attempts, double seconds) {
  // With a failure that comes and goes, any trait would seem to matter.
  if (failure.test_case.kernel || is_elusive(failure.test_case)) return {};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  const Traits original =
      traits_of(failure.test_case, validate(failure.test_case), failure.finding.step);
  Needs failing;
  std::set<std::string> mattering;
  for (const Variant& variant : variants_of(failure, original)) {
    if (std::chrono::steady_clock::now() > deadline) break;
    const Attempts::Outcome& outcome = attempts.run(variant.test_case, failure.test_case);
    if (outcome.refused) continue;
    if (outcome.finding && outcome.finding->signature() == failure.finding.signature()) {
      failing[variant.trait].insert(variant.value);
    } else {
      mattering.insert(variant.trait);
    }
  }
  Trigger trigger;
  for (const auto& [name, value] : original) {
    if (mattering.contains(name)) {
      (trigger.needs[name] = failing[name]).insert(value);
    } else if (failing.contains(name)) {
      trigger.any.insert(name);
    } else if (chooses_the_code(name) && failure.finding.kind != FindingKind::crash) {
      trigger.assumed[name] = {value};
    }
  }
  return trigger;
}

std::string to_text(const Trigger& trigger) {
  std::vector<std::string> needs;
  for (const auto& [name, values] : trigger.needs) {
    if (values.contains("yes") || values.contains("no")) {
      needs.push_back((values.contains("no") ? "no " : "") + spaced(name));
    } else {
      needs.push_back(fmt::format("{} {}", spaced(name), fmt::join(values, " or ")));
    }
  }
  std::vector<std::string> parts;
  if (!needs.empty()) parts.push_back(fmt::format("needs {}", fmt::join(needs, ", ")));
  if (!trigger.any.empty())
    parts.push_back(spaced(fmt::format("whatever the {}", fmt::join(trigger.any, ", "))));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace tilecheck
