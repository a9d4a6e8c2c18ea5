#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tensix/ops/op_call.hpp"
#include "tensix/ops/view.hpp"

/// The reader, compute and writer kernels that nearly every op is made of. The output is cut into
/// blocks, which are dealt to the cores. For each block the reader loads the operands into lanes,
/// the compute kernel makes the block's lanes from them, and the writer stores those.
namespace tilecheck {

inline constexpr size_t kMaxOperands = 5;

using Lanes = std::span<uint32_t>;
using ConstLanes = std::span<const uint32_t>;

/// One round of the compute kernel.
struct Pass {
  Rect block;
  int64_t index = 0;
  std::array<ConstLanes, kMaxOperands> in{};
  /// Row by row. It keeps its values from one pass of a block to the next.
  Lanes out{};
  ConstLanes scalars{};
};

struct Operand {
  /// Several views make one operand where each supplies a part of it.
  std::vector<View> views;
  /// Whether lanes that no view supplies take the first scalar.
  bool filled = false;
};

struct BlockProgram {
  std::vector<Operand> operands{};
  /// Returns its work for the cost model, in lane operations. Without it the one operand is the
  /// result, and there is no compute kernel.
  std::function<double(const Pass&)> compute{};

  // An op whose operands are not shaped like its output also sets these.
  /// The size of a block, before it is rounded to whole tiles.
  std::optional<Size2> block{};
  /// Rows that no block may span a multiple of. Tile layout has its slabs anyway.
  std::optional<int64_t> slab_rows{};
  /// The most lanes that an operand takes in one pass.
  int64_t operand_lanes = 0;
  std::function<int64_t(const Rect& block)> pass_count{};
  std::function<Rect(const Rect& block, int64_t pass, size_t operand)> operand_rect{};
};

/// The output, cut into blocks of whole tiles.
class BlockGrid {
 public:
  BlockGrid(const TensorSpec& output, const BlockProgram& plan, const Chip& chip);
  int64_t count() const { return count_; }
  int64_t lanes() const { return size_.height * size_.width; }
  Rect block(int64_t index) const;

 private:
  int64_t cols_;
  int64_t slab_rows_;
  Size2 size_;
  int64_t across_;
  int64_t down_;
  int64_t count_;
};

/// The compile-time arguments of the three kernels. Operand i has circular buffer i.
struct BlockConfig {
  CallSpecs tensors;
  BlockProgram plan;
  BlockGrid grid;
  CbIndex result = 0;
  CbIndex read_scratch = 0;
  CbIndex write_scratch = 0;

  int64_t passes(const Rect& block) const { return plan.pass_count ? plan.pass_count(block) : 1; }
  Rect rect(const Rect& block, int64_t pass, size_t operand) const {
    return plan.operand_rect ? plan.operand_rect(block, pass, operand) : block;
  }
};

struct BuiltBlocks {
  Program program;
  std::shared_ptr<BlockConfig> config;
};
BuiltBlocks build_blocks(const OpCall& call, BlockProgram plan);
/// The writer kernel. A core's arguments are its first block and its count of them.
Task write_blocks(Kernel& kernel, const BlockConfig& config, int64_t count);

/// The lanes that one page of a circular buffer may have, when a program has `buffers` of them.
int64_t lane_budget(const Chip& chip, size_t buffers);

/// `describe` is called only on a cache miss.
void launch_blocks(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
                   const std::function<BlockProgram()>& describe);

/// For an op that only rearranges its first input.
void launch_movement(const OpCall& call, const std::function<View()>& describe);

}  // namespace tilecheck
