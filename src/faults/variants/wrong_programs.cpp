#include "faults/variants/variants.hpp"
#include "tensix/device/kernel.hpp"

namespace tilecheck::variants {
namespace {

/// A plain copy of the input, whose program is changed once it is built.
template <void (*kSpoil)(const OpCall&, BuiltBlocks&)>
void spoilt_copy(const OpCall& call) {
  launch(call, name_of(call.step.op), {}, [&] {
    BuiltBlocks built = build_blocks(call, {.operands = {{{plain_view(0, call.output_shape())}}}});
    kSpoil(call, built);
    return std::move(built.program);
  });
}

void use_one_core(const OpCall& /*call*/, BuiltBlocks& built) {
  built.program.cores = split_work(built.config->grid.count(), {1, 1});
}

void give_idle_cores_work(const OpCall& call, BuiltBlocks& built) {
  const TensorSpec& input = call.input_spec();
  built.program.cores = split_work(
      built.config->grid.count() * input.type().memory.core_count() / std::ssize(input.banks()),
      call.device.chip().grid);
}

void write_as_many_as_were_read(const OpCall& /*call*/, BuiltBlocks& built) {
  built.program.kernels.back().body = [config = built.config](Kernel& kernel) {
    const CallSpecs& tensors = config->tensors;
    return write_blocks(
        kernel, *config,
        kernel.arg(1) * tensors.inputs[0]->sizes().num_pages / tensors.output->sizes().num_pages);
  };
}

void share_the_scratch(const OpCall& /*call*/, BuiltBlocks& built) {
  built.config->write_scratch = built.config->read_scratch;
}

void repeat_with_arguments(const OpCall& call) {
  launch_blocks(call, "repeat", RuntimeArgs(4 * element_count(call.step.list("repeats"))),
                [&] { return BlockProgram{.operands = {{{ops::repeated_view(call)}}}}; });
}

void launch_under(ProgramKey key, const OpCall& call) {
  launch(
      call, name_of(call.step.op), ops::elementwise_scalars(call),
      [&] { return build_blocks(call, ops::elementwise_program(call)).program; }, std::move(key));
}

void key_by_volume(const OpCall& call) {
  launch_under(
      program_key(call, "",
                  [](const TensorSpec& spec) { return Shape{element_count(spec.shape())}; }),
      call);
}

void key_without_sharded_shapes(const OpCall& call) {
  launch_under(program_key(call, "",
                           [](const TensorSpec& spec) {
                             return spec.type().memory.sharded() ? Shape{} : spec.shape();
                           }),
               call);
}

void key_with_scalar(const OpCall& call) {
  ProgramKey key = program_key(call, "");
  key.push_back(as_word(call.step.scalar("scalar").value().real));
  launch_under(std::move(key), call);
}

void read_one_operand_twice(const OpCall& call) {
  launch_blocks(call, name_of(call.step.op), {}, [&] {
    BlockProgram program = ops::elementwise_program(call);
    program.operands[1] = program.operands[0];
    return program;
  });
}

}  // namespace

std::vector<Variant> wrong_programs() {
  return {{Fault::reshape_on_one_core, "reshape",
           [](Call call) { return call.input_spec().type().tiled(); }, spoilt_copy<use_one_core>},
          {Fault::reshape_counts_input_tiles, "reshape",
           [](Call call) { return call.input_spec().type().tiled(); },
           spoilt_copy<write_as_many_as_were_read>},
          {Fault::idle_cores_write, "sharded_to_interleaved",
           [](Call call) {
             return call.input_spec().type().memory.memory_layout == MemoryLayout::block_sharded;
           },
           spoilt_copy<give_idle_cores_work>},
          {Fault::shared_scratch, "placement",
           [](Call call) {
             const TensorSizes& sizes = call.output->spec->sizes();
             return sizes.page_bytes != sizes.aligned_page_bytes &&
                    !ops::reshards_without_unpacking(call);
           },
           spoilt_copy<share_the_scratch>},
          {Fault::repeat_args_per_copy, "repeat", always, repeat_with_arguments},
          {Fault::repeat_interleave_needs_rank_2, "repeat_interleave",
           [](Call call) { return call.input_shape().size() < 2; },
           [](Call) { throw DeviceRefusal{"dim -2 is out of range"}; }},
          {Fault::cache_key_volume, "unary", always, key_by_volume},
          {Fault::where_stale_strides, "where", always, key_by_volume},
          {Fault::cache_key_without_shape, "binary", always, key_without_sharded_shapes},
          {Fault::scalar_in_cache_key, "binary",
           [](Call call) { return call.step.gives("scalar"); }, key_with_scalar},
          {Fault::repeated_operand_cached, "binary",
           [](Call call) { return call.inputs.size() == 2 && call.inputs[0] == call.inputs[1]; },
           read_one_operand_twice}};
}

}  // namespace tilecheck::variants
