#include "ops/wrong_paths.hpp"

#include "ops/lane_math.hpp"

namespace tilecheck {

void fall_back_to_host(const OpCall& call, const std::function<HostTensor(HostTensor)>& work) {
  HostTensor result;
  call.device.read(call.inputs[0], [&](HostTensor values) { result = work(std::move(values)); });
  call.device.finish_queue();
  call.device.write(call.output, [result] { return result; });
}

void with_scalar_from_host(const OpCall& call, float scalar,
                           const std::function<void(const OpCall&)>& run) {
  const DeviceTensor tile = call.device.allocate("scalar", {{}, DType::float32, Layout::tile});
  call.device.write(tile, [scalar] { return HostTensor{{}, DType::float32, {as_word(scalar)}}; });
  const DeviceTensor repeated =
      call.device.allocate("repeated scalar", {call.output_shape(), DType::float32, Layout::tile});
  launch_movement(call.with({tile}, repeated),
                  [&] { return broadcast_to(plain_view(0, {}), call.output_shape()); });
  run(call.with({call.inputs[0], repeated}, call.output));
  call.device.release_temporary(tile);
  call.device.release_temporary(repeated);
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

OpCall with_padded_width(OpCall call) {
  TensorType type = call.input_spec().type();
  if (!type.tiled()) return call;
  type.shape.back() = call.input_spec().sizes().padded_shape.back();
  Buffer alias = *call.inputs[0];
  alias.spec = std::make_shared<const TensorSpec>(type, call.device.chip());
  call.inputs[0] = std::make_shared<const Buffer>(std::move(alias));
  return call;
}

}  // namespace tilecheck
