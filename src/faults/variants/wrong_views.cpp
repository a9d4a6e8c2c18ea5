#include "case/rules.hpp"
#include "faults/variants/variants.hpp"

namespace tilecheck::variants {
namespace {

/// Libraries have separate code for these, which our sound ops do not need.
bool has_sharded_rows(const OpCall& call) {
  return call.input_spec().is(Layout::row_major, MemoryLayout::height_sharded);
}
bool is_tiled(const OpCall& call) {
  return call.input_spec().type().tiled() && !call.input_shape().empty();
}

/// The sound op, with its first input taken to be as wide as its tiles.
void run_over_padding(const OpCall& call) {
  TensorType type = call.input_spec().type();
  type.shape.back() = call.input_spec().sizes().padded_shape.back();
  OpCall wider = call;
  wider.inputs[0] = taken_for(call, call.inputs[0], type);
  function_of(call.step.op)(wider);
}

void slice_by_output_rows(const OpCall& call) {
  launch_movement(call, [&] {
    View view = ops::sliced_view(call);
    const size_t rows = view.axes.size() - 2;
    const int64_t excess = call.input_shape().back() - call.output_shape().back();
    view.offset -= slice_bound(call.step.list("begins")[rows], call.input_shape()[rows]) * excess;
    view.axes[rows].stride =
        view.axes[rows].stride / call.input_shape().back() * call.output_shape().back();
    return view;
  });
}

void slice_from_row_start(const OpCall& call) {
  Ints begins = call.step.list("begins");
  if (!begins.empty()) begins.back() = 0;
  run_with(call, "begins", begins);
}

void pad_width_as_dim_1(const OpCall& call) {
  Ints padding = call.step.list("padding");
  padding[6] = padding[2];
  run_with(call, "padding", padding);
}

void repeat_padded_rows(const OpCall& call) {
  launch_movement(call, [&] {
    View view = ops::repeated_view(call);
    if (call.step.list("repeats").back() > 1)
      view.axes.back().period = call.input_spec().sizes().padded_shape.back();
    return view;
  });
}

void blend_whole_groups(const OpCall& call) {
  launch_blocks(call, "bilinear", {}, [&] {
    BlockProgram program = ops::bilinear_program(call);
    program.compute = [sound = program.compute](const Pass& pass) {
      const std::vector<uint32_t> before(pass.out.begin(), pass.out.end());
      const double work = sound(pass);
      for (int64_t i = 0; i < std::ssize(before); ++i) {
        if (i % pass.block.cols >= round_down(pass.block.cols, 32)) pass.out[i] = before[i];
      }
      return work;
    };
    return program;
  });
}

}  // namespace

void run_with(const OpCall& call, std::string_view key, Ints numbers) {
  Step step = call.step;
  step.set(key, std::move(numbers));
  function_of(step.op)({call.device, step, call.inputs, call.output});
}

DeviceTensor taken_for(const OpCall& call, const DeviceTensor& tensor, const TensorType& type) {
  PlacedTensor alias = *tensor;
  alias.spec = std::make_shared<const TensorSpec>(type, call.device.chip());
  return std::make_shared<const PlacedTensor>(std::move(alias));
}

void append_as_matrices(const OpCall& call) {
  launch_blocks(call, "concat", {}, [&] {
    Operand joined;
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      View view = plain_view(input, {call.input_spec(input).rows(), call.input_spec(input).cols()});
      view.axes[0].embed(input == 0 ? 0 : joined.views.back().axes[0].end,
                         call.output->spec->rows());
      joined.views.push_back(std::move(view));
    }
    return BlockProgram{.operands = {std::move(joined)}};
  });
}

std::vector<Variant> wrong_views() {
  return {
      {Fault::slice_row_stride, "slice",
       [](Call call) { return has_sharded_rows(call) && call.input_shape().size() > 1; },
       slice_by_output_rows},
      {Fault::slice_ignores_width_start, "slice", has_sharded_rows, slice_from_row_start},
      {Fault::pad_front_from_wrong_dim, "pad",
       [](Call call) { return has_sharded_rows(call) && call.input_shape().size() > 3; },
       pad_width_as_dim_1},
      {Fault::repeat_padded_width, "repeat",
       [](Call call) { return call.input_spec().type().tiled() && !call.output_shape().empty(); },
       repeat_padded_rows},
      {Fault::concat_width_is_dim_3, "concat",
       [](Call call) {
         return has_sharded_rows(call) && call.input_shape().size() == 3 && call.axis() == 2;
       },
       [](Call call) { run_with(call, "dim", {1}); }},
      {Fault::concat_appends_shards, "concat",
       [](Call call) {
         return call.input_spec().type().memory.memory_layout == MemoryLayout::width_sharded &&
                call.axis() + 2 == call.input_shape().size() && call.inputs.size() <= 128;
       },
       append_as_matrices},
      {Fault::bilinear_unchecked_channels, "upsample",
       [](Call call) { return has_sharded_rows(call) && call.step.gives("mode"); },
       blend_whole_groups},
      {Fault::sum_includes_padding, "sum",
       [](Call call) {
         return is_tiled(call) &&
                reduces_axis(call.step, call.input_shape(), call.input_shape().size() - 1);
       },
       run_over_padding},
      {Fault::matmul_includes_padding, "matmul",
       [](Call call) { return is_tiled(call) && !call.step.gives("transpose_a"); },
       run_over_padding}};
}

}  // namespace tilecheck::variants
