#pragma once

#include <array>
#include <vector>

#include "tensix/metal/launch.hpp"

/// What the targets for the chip of `tilecheck metal` share. Any code may give findings, and none
/// may crash the chip or hang it.
namespace tilecheck::fuzz {

inline constexpr uint32_t kArguments = 0x8000;
inline constexpr uint32_t kBuffer = 0x2'0000;
inline constexpr uint32_t kTensor = 0x10'0000;
inline constexpr uint32_t kPopsRegister = 0xffb4'000c;
/// Values that lead somewhere: memory, registers, and the coordinates of a worker on each chip.
inline constexpr std::array<uint32_t, 12> kTellingValues{kArguments,
                                                         kBuffer,
                                                         kBuffer + 0x1000,
                                                         kTensor,
                                                         metal::kPrivateBase,
                                                         0xffb2'0000,
                                                         kPopsRegister,
                                                         0x4920,
                                                         0x81,
                                                         0xffec'0000,
                                                         metal::kTensixInstructions,
                                                         2048};

using Code = std::vector<uint32_t>;

inline void add_constant(Code& code, uint32_t target, uint32_t value) {
  code.push_back(((value + 0x800) & ~0xfffU) | target << 7 | 0x37);
  code.push_back(value << 20 | target << 15 | target << 7 | 0x13);
}

inline void add_service(Code& code, metal::Service service) {
  add_constant(code, 17, static_cast<uint32_t>(service));
  code.push_back(0x73);
}

/// Runs each role's code on two cores. The seed's low bit chooses the chip.
inline void run_on_a_chip(std::array<Code, metal::kThreadsPerCore> codes, uint8_t seed) {
  using namespace metal;
  const Arch arch = seed % 2 == 0 ? Arch::wormhole_b0 : Arch::blackhole;
  ChipMemory memory(arch);
  for (const BufferType type : {BufferType::dram, BufferType::l1})
    memory.allocate({type, kTensor, 0x4000, 2048, 2048, 8});
  std::deque<KernelImage> images;
  CorePlan plan{.buffers = {{{kBuffer, 0x1000}, 0, 2}, {{kBuffer + 0x1000, 0x1000}, 1, 2}}};
  for (size_t role = 0; role < codes.size(); ++role) {
    if (codes[role].empty()) continue;
    add_service(codes[role], Service::exit);
    plan.kernels[role] = &images.emplace_back(codes[role]);
  }
  std::vector cores{plan, plan};
  for (uint32_t x = 0; x < 2; ++x) cores[x].node = {1 + x, arch == Arch::blackhole ? 2U : 1U};
  Launcher(memory, {.quiet_instructions = 2000, .instructions = 4000, .communications = 100})
      .run({.arguments = {kArguments, 0x1000},
            .pushes_register = kPopsRegister + 4,
            .pops_register = kPopsRegister,
            .boot_l1 = std::vector<uint8_t>(64)},
           cores, seed);
}

}  // namespace tilecheck::fuzz
