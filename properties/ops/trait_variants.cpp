#include <algorithm>

#include "case/whole_units.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/traits.hpp"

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
  std::vector<Edit> edits{[](OpCase&) {}};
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
  for (const MemoryLayout layout : {MemoryLayout::height_sharded, MemoryLayout::width_sharded,
                                    MemoryLayout::block_sharded, MemoryLayout::nd_sharded}) {
    add([layout](MemoryConfig& memory) {
      if (memory.sharded()) memory.memory_layout = layout;
    });
  }
}

/// The likeliest to matter come first, as time may run out.
std::vector<Edit> trait_edits() {
  std::vector<Edit> edits{[](OpCase&) {}};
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
    for (const char* key : {"input_a_activation", "activations"}) {
      if (step.gives(key)) step.set(key, {});
    }
  }));
  edits.push_back(on_shards([](MemoryConfig& memory) { memory.grid.clear(); }));
  edits.push_back(on_shards([](MemoryConfig& m) { m.orientation = Orientation::row_major; }));
  edits.push_back(on_shards([](MemoryConfig& memory) { memory.shard_shape = {1, 1}; }));
  for (size_t i = 1; i < kDTypeNames.size(); ++i) add_dtype(static_cast<DType>(i));
  return edits;
}

}  // namespace

std::vector<Case> with_other_traits(const Case& test_case) {
  // Every result's placement is written out, so that it does not follow a change to an input's.
  OpCase base = test_case.ops();
  for (const PlannedTensor& tensor : test_case.plan().tensors) {
    if (!tensor.on_host) base.steps[tensor.origin].memory = tensor.type.memory;
  }
  std::vector<Case> variants;
  const std::vector<Edit> resizes = size_edits();
  for (const Edit& edit : trait_edits()) {
    for (const Edit& resize : resizes) {
      OpCase candidate = base;
      edit(candidate);
      resize(candidate);
      const std::optional<Case> valid = repaired(std::move(candidate));
      if (valid && workload_of(valid->ops(), valid->plan()).elements <= kMostElements)
        variants.push_back(test_case.with_subject_of(*valid));
    }
  }
  return variants;
}

}  // namespace tilecheck
