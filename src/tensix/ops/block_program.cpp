#include "tensix/ops/block_program.hpp"

#include <algorithm>

#include "tensix/device/program.hpp"
#include "tensix/ops/transfer.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

/// A smaller block is not worth a core.
constexpr int64_t kLeastBlockLanes = 512;
constexpr int64_t kMostBlockLanes = 8192;

void load_operand(Kernel& kernel, const BlockConfig& config, const Operand& operand,
                  const Rect& rect, int64_t page) {
  const ConstLanes args = kernel.common_args();
  if (operand.filled) {
    const Window lanes = kernel.write_l1(page, rect.area() * kLaneBytes);
    std::ranges::fill(lanes.put_array<uint32_t>(0, rect.area()),
                      args[config.tensors.first_scalar_arg()]);
  }
  for (const View& view : operand.views) {
    load(kernel, {*config.tensors.inputs[view.input], args[view.input]}, view, rect, page,
         config.read_scratch);
  }
}

Task reader(Kernel& kernel, const BlockConfig& config) {
  for (int64_t i = 0; i < kernel.arg(1); ++i) {
    const Rect block = config.grid.block(kernel.arg(0) + i);
    for (int64_t pass = 0, passes = config.passes(block); pass < passes; ++pass) {
      for (CbIndex cb = 0; cb < config.plan.operands.size(); ++cb) {
        const int64_t page = co_await kernel.reserve_back(cb);
        load_operand(kernel, config, config.plan.operands[cb], config.rect(block, pass, cb), page);
        kernel.push_back(cb);
      }
    }
  }
}

void compute_pass(Kernel& kernel, const BlockConfig& config, Pass pass,
                  std::span<const int64_t> pages, int64_t result) {
  for (CbIndex cb = 0; cb < pages.size(); ++cb) {
    const int64_t lanes = config.rect(pass.block, pass.index, cb).area();
    pass.in[cb] = kernel.read_l1(pages[cb], lanes * kLaneBytes).get_array<uint32_t>(0, lanes);
  }
  pass.out = kernel.write_l1(result, pass.block.area() * kLaneBytes)
                 .put_array<uint32_t>(0, pass.block.area());
  pass.scalars = kernel.common_args().subspan(config.tensors.first_scalar_arg());
  kernel.spend(config.plan.compute(pass) / kernel.chip().lanes_per_cycle);
}

Task compute(Kernel& kernel, const BlockConfig& config) {
  const size_t operands = config.plan.operands.size();
  std::array<int64_t, kMaxOperands> pages{};
  for (int64_t i = 0; i < kernel.arg(1); ++i) {
    const Rect block = config.grid.block(kernel.arg(0) + i);
    const int64_t result = co_await kernel.reserve_back(config.result);
    for (int64_t pass = 0, passes = config.passes(block); pass < passes; ++pass) {
      for (CbIndex cb = 0; cb < operands; ++cb) {
        const int64_t page = co_await kernel.wait_front(cb);
        pages.at(cb) = page;
      }
      compute_pass(kernel, config, {block, pass}, std::span(pages).first(operands), result);
      for (CbIndex cb = 0; cb < operands; ++cb) kernel.pop_front(cb);
    }
    kernel.push_back(config.result);
  }
}

void add_buffers(Program& program, BlockConfig& config, const Chip& chip) {
  const BlockProgram& plan = config.plan;
  const int64_t operand_lanes =
      plan.operand_rect ? std::max<int64_t>(plan.operand_lanes, 1) : config.grid.lanes();
  // Double buffering gains nothing where a core has a single round.
  const int64_t pages =
      config.grid.count() > std::ssize(program.cores) || config.passes(config.grid.block(0)) > 1
          ? 2
          : 1;
  program.circular_buffers.reserve(plan.operands.size() + 3);
  for (size_t i = 0; i < plan.operands.size(); ++i) {
    program.add_circular_buffer(
        {"operand " + std::to_string(i), operand_lanes * kLaneBytes, pages});
  }
  if (plan.compute)
    config.result =
        program.add_circular_buffer({"result", config.grid.lanes() * kLaneBytes, pages});

  int64_t read_bytes = 0;
  for (const auto& input : config.tensors.inputs) {
    read_bytes = std::max(read_bytes, loader_scratch_bytes(*input, chip, operand_lanes));
  }
  config.read_scratch = program.add_scratch("read scratch", read_bytes);
  config.write_scratch = program.add_scratch(
      "write scratch", storer_scratch_bytes(*config.tensors.output, chip, config.grid.lanes()));
}

}  // namespace

BlockGrid::BlockGrid(const TensorSpec& output, const BlockProgram& plan, const Chip& chip)
    : cols_(output.cols()) {
  const bool tiled = output.type().tiled();
  slab_rows_ = tiled ? output.slab_rows() : plan.slab_rows.value_or(output.rows());
  const Size2 unit = tiled ? output.type().tile : Size2{1, kGroup};
  const int64_t share = output.rows() * cols_ / chip.bank_count(BufferType::l1);
  const int64_t lanes =
      std::min(std::max(share, kLeastBlockLanes), lane_budget(chip, plan.operands.size() + 1));
  const auto fit = [](int64_t wanted, int64_t step, int64_t extent) {
    return std::min(std::max(round_down(wanted, step), step), extent);
  };
  size_.width = fit(plan.block ? plan.block->width : lanes / std::min(unit.height, slab_rows_),
                    unit.width, cols_);
  size_.height =
      fit(plan.block ? plan.block->height : lanes / size_.width, unit.height, slab_rows_);
  across_ = ceil_div(cols_, size_.width);
  down_ = ceil_div(slab_rows_, size_.height);
  count_ = output.rows() / slab_rows_ * down_ * across_;
}

Rect BlockGrid::block(int64_t index) const {
  const int64_t slab = index / across_ / down_;
  const int64_t top = index / across_ % down_ * size_.height;
  const int64_t left = index % across_ * size_.width;
  return {slab * slab_rows_ + top, std::min(size_.height, slab_rows_ - top), left,
          std::min(size_.width, cols_ - left)};
}

Task write_blocks(Kernel& kernel, const BlockConfig& config, int64_t count) {
  const Accessor output{*config.tensors.output, kernel.common_args()[config.tensors.output_arg()]};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t page = co_await kernel.wait_front(config.result);
    store(kernel, output, config.grid.block(kernel.arg(0) + i), page, config.write_scratch);
    kernel.pop_front(config.result);
  }
}

BuiltBlocks build_blocks(const OpCall& call, BlockProgram plan) {
  const Chip& chip = call.device.chip();
  const BlockGrid grid(*call.output->spec, plan, chip);
  const auto config =
      std::make_shared<BlockConfig>(BlockConfig{CallSpecs(call), std::move(plan), grid});
  const int64_t cores = chip.grid.x * chip.grid.y;
  const bool drops_the_rest = grid.count() > cores && call.has(Fault::leftover_blocks_dropped);
  Program program{.cores = split_work(
                      drops_the_rest ? round_down(grid.count(), cores) : grid.count(), chip.grid)};
  add_buffers(program, *config, chip);
  program.kernels.reserve(kMaxKernels);
  program.kernels.push_back(
      {"reader", [config](Kernel& kernel) { return reader(kernel, *config); }});
  if (config->plan.compute)
    program.kernels.push_back(
        {"compute", [config](Kernel& kernel) { return compute(kernel, *config); }});
  program.kernels.push_back({"writer", [config](Kernel& kernel) {
                               return write_blocks(kernel, *config, kernel.arg(1));
                             }});
  return {std::move(program), config};
}

int64_t lane_budget(const Chip& chip, size_t buffers) {
  // Two pages each, within a tenth of the free L1 and at most 128 KiB.
  const int64_t bytes =
      std::min<int64_t>((chip.l1_bytes - chip.l1_unreserved_base) / 10, 128 << 10);
  return std::clamp<int64_t>(bytes / (2 * kLaneBytes * static_cast<int64_t>(buffers)), 64,
                             kMostBlockLanes);
}

void launch_blocks(const OpCall& call, std::string_view name, const RuntimeArgs& scalars,
                   const std::function<BlockProgram()>& describe) {
  launch(call, name, scalars, [&] { return build_blocks(call, describe()).program; });
}

void launch_movement(const OpCall& call, const std::function<View()>& describe) {
  launch_blocks(call, name_of(call.step.op), {},
                [&] { return BlockProgram{.operands = {{{describe()}}}}; });
}

}  // namespace tilecheck
