#include "faults/variants/variants.hpp"
#include "tensix/ops/lane_math.hpp"

namespace tilecheck::variants {
namespace {

/// Only the counters tell.
void fall_back_to_host(const OpCall& call, const std::function<HostTensor(HostTensor)>& work) {
  HostTensor result;
  call.device.read(call.inputs[0], [&](HostTensor values) { result = work(std::move(values)); });
  call.device.finish_queue();
  call.device.write(call.output, [result] { return result; });
}

ConstLanes round_through(DType detour, DType dtype, ConstLanes in, Lanes out) {
  convert(dtype, detour, in, out);
  for (uint32_t& lane : out) {
    std::array<std::byte, sizeof lane> stored{};
    pack(detour, {}, &lane, stored.data(), nullptr);
    unpack(detour, {}, stored.data(), nullptr, &lane);
  }
  convert(detour, dtype, out, out);
  return out;
}

void move_through(DType detour, const OpCall& call, const std::function<View()>& describe) {
  launch_blocks(call, name_of(call.step.op), {}, [&] {
    return BlockProgram{
        {{{describe()}}}, [detour, dtype = call.input_dtype()](const Pass& pass) {
          return static_cast<double>(round_through(detour, dtype, pass.in[0], pass.out).size());
        }};
  });
}

void untilize_on_host(const OpCall& call) {
  fall_back_to_host(call, [](HostTensor values) { return values; });
}

void interleave_on_host(const OpCall& call) {
  fall_back_to_host(call, [&](const HostTensor& source) {
    HostTensor result{call.output_shape(), source.dtype, {}};
    const int64_t inner = element_count(std::span(source.shape).subspan(call.axis() + 1));
    for (auto slice = source.words.begin(); slice != source.words.end(); slice += inner) {
      for (int64_t copy = 0; copy < call.step.integer("repeats"); ++copy)
        result.words.insert(result.words.end(), slice, slice + inner);
    }
    return result;
  });
}

/// Builds a tile on the host, uploads it, repeats it, and takes that as a second input.
void scalar_from_host(const OpCall& call) {
  const DeviceTensor tile = call.device.allocate("scalar", {{}, DType::float32, Layout::tile});
  call.device.write(tile, [value = call.step.scalar("scalar").value().real] {
    return HostTensor{{}, DType::float32, {as_word(value)}};
  });
  const DeviceTensor repeated =
      call.device.allocate("repeated scalar", {call.output_shape(), DType::float32, Layout::tile});
  launch_movement(call.with({tile}, repeated),
                  [&] { return broadcast_to(plain_view(0, {}), call.output_shape()); });
  const OpCall inner = call.with({call.inputs[0], repeated}, call.output);
  launch_blocks(inner, name_of(call.step.op), {}, [&] { return ops::elementwise_program(inner); });
  call.device.release_temporary(tile);
  call.device.release_temporary(repeated);
}

void narrow_first_operand(const OpCall& call) {
  launch_blocks(call, name_of(call.step.op), ops::elementwise_scalars(call), [&] {
    BlockProgram program = ops::elementwise_program(call);
    program.compute = [sound = program.compute](Pass pass) {
      pass.in[0] = round_through(DType::bfloat16, DType::float32, pass.in[0], pass.out);
      return sound(pass);
    };
    return program;
  });
}

}  // namespace

std::vector<Variant> detours() {
  return {
      {Fault::untilize_odd_row_on_host, "to_layout",
       [](Call call) { return call.output->spec->sizes().page_bytes % 4 != 0; }, untilize_on_host},
      {Fault::repeat_interleave_on_host, "repeat_interleave",
       [](Call call) { return call.axis() + 2 >= call.input_shape().size(); }, interleave_on_host},
      {Fault::scalar_via_host_tensor, "binary",
       [](Call call) { return call.step.gives("scalar") && is_float(call.input_dtype()); },
       scalar_from_host},
      {Fault::repeat_interleave_via_bfloat16, "repeat_interleave", always,
       [](Call call) {
         move_through(DType::bfloat16, call, [&] { return ops::interleaved_view(call); });
       }},
      {Fault::transpose_int32_as_float, "permute",
       [](Call call) {
         return call.input_dtype() == DType::int32 &&
                ops::permuted_view(call).axes.back().stride > 1;
       },
       [](Call call) {
         move_through(DType::float32, call, [&] { return ops::permuted_view(call); });
       }},
      {Fault::one_element_operand_bfloat16, "binary",
       [](Call call) {
         return call.input_dtype() == DType::float32 && element_count(call.input_shape()) == 1 &&
                element_count(call.output_shape()) > 1;
       },
       narrow_first_operand}};
}

}  // namespace tilecheck::variants
