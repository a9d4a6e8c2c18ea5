#pragma once

#include <cstdint>

#include "tensix/metal/marks.hpp"

namespace tilecheck::metal {

/// RV32IM. The arithmetic ones take a register or an immediate.
enum class Opcode : uint8_t {
  add,
  sub,
  sll,
  slt,
  sltu,
  xor_,
  srl,
  sra,
  or_,
  and_,
  mul,
  mulh,
  mulhsu,
  mulhu,
  div,
  divu,
  rem,
  remu,
  beq,
  bne,
  blt,
  bge,
  bltu,
  bgeu,
  load,
  store,
  jal,
  jalr,
  nop,
  ecall,
  ebreak,
  illegal,
};

/// Where results for x0 go, so that it stays zero.
inline constexpr uint8_t kDiscarded = 32;

struct Instruction {
  Opcode opcode = Opcode::illegal;
  uint8_t rd = kDiscarded;
  uint8_t rs1 = 0;
  /// x0 where arithmetic takes the immediate, so that the operand is always the sum of the two.
  uint8_t rs2 = 0;
  /// Of a load or store.
  uint8_t bytes = 0;
  bool is_signed = false;
  /// For a branch or `jal`, the target itself.
  uint32_t immediate = 0;

  bool is_branch() const { return opcode >= Opcode::beq && opcode <= Opcode::bgeu; }
};

Instruction decode(uint32_t word, uint32_t address);

/// The marks of an arithmetic result. Masks and shifts are followed byte by byte, as kernels use
/// them to pick one element out of a word whose other half is garbage.
uint32_t marks_after(Opcode opcode, Word a, Word b);

}  // namespace tilecheck::metal
