// The conditions are those of the reports. These faults are the test of the search, so leave them
// as they are, and tune nothing on them.

#include "case/rules.hpp"
#include "faults/variants/variants.hpp"

namespace tilecheck::variants {
namespace {

using enum MemoryLayout;

const TensorType& source(Call call) { return call.input_spec().type(); }
const TensorType& target(Call call) { return call.output->spec->type(); }
int64_t width(const TensorType& type) { return extent_from_end(type.shape, 1); }
int64_t height(const TensorType& type) { return extent_from_end(type.shape, 2); }
int64_t row_bytes(Call call) { return call.output->spec->sizes().page_bytes; }

bool is_in(const TensorType& type, BufferType buffer, MemoryLayout layout) {
  return type.memory.buffer_type == buffer && type.memory.memory_layout == layout;
}

bool is_col_major_bfloat8(const TensorType& type, MemoryLayout layout) {
  return type.dtype == DType::bfloat8_b && type.memory.memory_layout == layout &&
         type.memory.orientation == Orientation::col_major;
}

/// A copy in which one axis, counted from the end, starts over.
void copy_with_period(Call call, size_t back, int64_t period) {
  launch_movement(call, [&] {
    View view = plain_view(0, call.output_shape());
    view.axes[view.axes.size() - back].period = period;
    return view;
  });
}

void swap_inputs(Call call) {
  OpCall swapped = call;
  std::swap(swapped.inputs[0], swapped.inputs[1]);
  ops::concat(swapped);
}

void read_first_shards(Call call) {
  launch_blocks(call, name_of(call.step.op), ops::elementwise_scalars(call), [&] {
    BlockProgram program = ops::elementwise_program(call);
    View view = plain_view(0, {call.input_spec().rows(), call.input_spec().cols()});
    view.axes[0].period = source(call).memory.shard_shape.height;
    program.operands[0].views = {view};
    return program;
  });
}

void permute_first_elements(Call call) {
  launch_movement(call, [&] {
    View view = ops::permuted_view(call);
    view.axes.back().last = 0;
    return view;
  });
}

void multiply_as_row_major(Call call) {
  TensorType type = source(call);
  type.memory.orientation = Orientation::row_major;
  OpCall misread = call;
  misread.inputs[0] = taken_for(call, call.inputs[0], type);
  ops::matmul(misread);
}

void blend_without_the_end(Call call) {
  launch_blocks(call, "bilinear", {}, [&] {
    BlockProgram program = ops::bilinear_program(call);
    program.compute = [sound = program.compute](const Pass& pass) {
      const double work = sound(pass);
      pass.out[pass.block.area() - 1] = 0;
      return work;
    };
    return program;
  });
}

void cast_under_a_key_without_dtype(Call call) {
  TensorType type = target(call);
  type.dtype = DType::bfloat16;
  ProgramKey key = program_key(call.with(call.inputs, taken_for(call, call.output, type)), "");
  launch(
      call, "typecast", {}, [&] { return build_blocks(call, ops::typecast_program(call)).program; },
      std::move(key));
}

int64_t first_column(Call call) {
  return slice_bound(call.step.list("begins").back(), width(source(call)));
}

void slice_an_element_early(Call call) {
  Ints begins = call.step.list("begins");
  begins.back() = first_column(call) - 1;
  run_with(call, "begins", begins);
}

bool concatenates_tiles(Call call, size_t back) {
  return source(call).tiled() && call.inputs.size() > 1 && call.inputs.size() <= 128 &&
         call.axis() + back == call.input_shape().size();
}

}  // namespace

std::vector<Variant> deep_faults() {
  return {{Fault::untilize_wide_integers, "to_layout",
           [](Call call) {
             return source(call).tiled() && !target(call).tiled() && width(source(call)) > 256 &&
                    (call.input_dtype() == DType::int32 || call.input_dtype() == DType::uint32);
           },
           [](Call call) { copy_with_period(call, 1, 256); }},
          {Fault::concat_rank_7_tiles, "concat",
           [](Call call) {
             return concatenates_tiles(call, 1) && call.input_shape().size() >= 7 &&
                    width(source(call)) % source(call).tile.width != 0;
           },
           swap_inputs},
          {Fault::concat_batched_padded_rows, "concat",
           [](Call call) {
             return concatenates_tiles(call, 2) &&
                    height(source(call)) % source(call).tile.height != 0 &&
                    call.input_spec().rows() > height(source(call)) && width(source(call)) > 128;
           },
           append_as_matrices},
          {Fault::unary_col_major_block_floats, "unary",
           [](Call call) {
             return is_col_major_bfloat8(source(call), block_sharded) &&
                    call.input_spec().rows() > source(call).memory.shard_shape.height;
           },
           read_first_shards},
          {Fault::dram_heights_to_l1_widths, "to_memory_config",
           [](Call call) {
             return source(call).tiled() && is_in(source(call), BufferType::dram, height_sharded) &&
                    is_in(target(call), BufferType::l1, width_sharded) &&
                    height(source(call)) > source(call).memory.shard_shape.height;
           },
           [](Call call) { copy_with_period(call, 2, source(call).memory.shard_shape.height); }},
          {Fault::permute_to_short_sharded_rows, "permute",
           [](Call call) {
             return call.step.op == Op::permute && !source(call).tiled() &&
                    call.input_shape().size() == 4 &&
                    axis_of(call.step.list("dims")[3], call.input_shape()) != 3 &&
                    is_in(target(call), BufferType::l1, height_sharded) &&
                    row_bytes(call) % 16 != 0;
           },
           permute_first_elements},
          {Fault::matmul_col_major_heights, "matmul",
           [](Call call) {
             const std::vector<CoreRange>& grid = source(call).memory.grid;
             return is_col_major_bfloat8(source(call), height_sharded) && grid[0].rows() > 1 &&
                    grid[0].columns() > 1;
           },
           multiply_as_row_major},
          {Fault::slice_step_on_tall_tiles, "slice",
           [](Call call) {
             const Ints& steps = call.step.list("step");
             return source(call).tiled() && !steps.empty() && steps.back() == 2 &&
                    call.input_spec().rows() > 128;
           },
           [](Call call) {
             Ints steps = call.step.list("step");
             steps.back() = 1;
             run_with(call, "step", steps);
           }},
          {Fault::bilinear_odd_columns, "upsample",
           [](Call call) {
             const Ints& scale = call.step.list("scale");
             return call.step.gives("mode") &&
                    call.input_spec().is(Layout::row_major, height_sharded) &&
                    scale[0] != scale[1] && call.output_shape()[2] % 2 == 1;
           },
           blend_without_the_end},
          {Fault::typecast_key_without_dtype, "typecast",
           [](Call call) {
             return source(call).tiled() && !source(call).memory.sharded() &&
                    target(call).memory.sharded();
           },
           cast_under_a_key_without_dtype},
          {Fault::slice_wide_float32_rows, "slice",
           [](Call call) {
             return !source(call).tiled() && call.input_dtype() == DType::float32 &&
                    call.input_shape().size() > 2 && width(source(call)) > 64 &&
                    height(target(call)) < height(source(call)) && first_column(call) > 0;
           },
           slice_an_element_early},
          {Fault::shard_rows_of_16_bytes, "interleaved_to_sharded",
           [](Call call) {
             return !source(call).tiled() && is_in(source(call), BufferType::dram, interleaved) &&
                    is_in(target(call), BufferType::l1, height_sharded) &&
                    row_bytes(call) % 32 == 16 && height(source(call)) > 1;
           },
           [](Call call) { copy_with_period(call, 2, 1); }}};
}

}  // namespace tilecheck::variants
