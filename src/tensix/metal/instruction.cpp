#include "tensix/metal/instruction.hpp"

#include <array>

namespace tilecheck::metal {
namespace {

constexpr uint32_t field(uint32_t word, unsigned first, unsigned count) {
  return word >> first & ((1U << count) - 1);
}

/// The sign bit, spread from bit `from` upward.
constexpr uint32_t sign_from(uint32_t word, unsigned from) { return word >> 31 ? ~0U << from : 0; }

Opcode arithmetic_opcode(uint32_t word, bool has_immediate) {
  using enum Opcode;
  constexpr std::array kPlain{add, sll, slt, sltu, xor_, srl, or_, and_};
  constexpr std::array kProducts{mul, mulh, mulhsu, mulhu, div, divu, rem, remu};
  const uint32_t kind = field(word, 12, 3);
  const uint32_t variant = field(word, 25, 7);
  const Opcode plain = kPlain[kind];
  if (variant == 0 || (has_immediate && plain != sll && plain != srl)) return plain;
  if (variant == 0x20 && plain == srl) return sra;
  if (has_immediate) return illegal;
  if (variant == 0x20 && plain == add) return sub;
  return variant == 1 ? kProducts[kind] : illegal;
}

uint32_t worse_by_byte(uint32_t a, uint32_t b) {
  uint32_t marks = 0;
  for (unsigned byte = 0; byte < 4; ++byte)
    marks |= uint32_t{std::max(mark_of_byte(a, byte), mark_of_byte(b, byte))} << (8 * byte);
  return marks;
}

/// The bytes of `word` that are known to hold `value`, as a mask.
uint32_t bytes_equal_to(Word word, uint8_t value) {
  uint32_t mask = 0;
  for (unsigned byte = 0; byte < 4; ++byte) {
    if (mark_of_byte(word.marks, byte) == kKnown && field(word.value, 8 * byte, 8) == value)
      mask |= 0xffU << (8 * byte);
  }
  return mask;
}

uint32_t shifted_marks(Opcode opcode, uint32_t marks, uint32_t count) {
  const auto by_bytes = [&](uint32_t bytes) -> uint32_t {
    if (opcode == Opcode::sll) return uint64_t{marks} << (8 * bytes);
    const uint64_t above = opcode == Opcode::sra ? on_every_byte(mark_of_byte(marks, 3)) : 0;
    return (above << 32 | marks) >> (8 * bytes);
  };
  return worse_by_byte(by_bytes(count / 8), by_bytes((count + 7) / 8));
}

}  // namespace

Instruction decode(uint32_t word, uint32_t address) {
  using enum Opcode;
  const uint8_t rd = field(word, 7, 5) == 0 ? kDiscarded : field(word, 7, 5);
  const uint8_t rs1 = field(word, 15, 5);
  const uint8_t rs2 = field(word, 20, 5);
  const uint32_t kind = field(word, 12, 3);
  const uint8_t bytes = 1 << (kind & 3);
  const uint32_t immediate = sign_from(word, 11) | field(word, 20, 11);
  switch (field(word, 0, 7)) {
    case 0x37: return {.opcode = add, .rd = rd, .immediate = word & ~0xfffU};
    case 0x17: return {.opcode = add, .rd = rd, .immediate = address + (word & ~0xfffU)};
    case 0x13:
      return {
          .opcode = arithmetic_opcode(word, true), .rd = rd, .rs1 = rs1, .immediate = immediate};
    case 0x33: return {.opcode = arithmetic_opcode(word, false), .rd = rd, .rs1 = rs1, .rs2 = rs2};
    case 0x03:
      if (kind == 3 || kind > 5) return {};
      return {load, rd, rs1, 0, bytes, kind < 2, immediate};
    case 0x23:
      if (kind > 2) return {};
      return {store, kDiscarded, rs1, rs2, bytes, false, (immediate & ~31U) | field(word, 7, 5)};
    case 0x63: {
      constexpr std::array kBranches{beq, bne, illegal, illegal, blt, bge, bltu, bgeu};
      const uint32_t offset = sign_from(word, 12) | field(word, 7, 1) << 11 |
                              field(word, 25, 6) << 5 | field(word, 8, 4) << 1;
      return {.opcode = kBranches[kind], .rs1 = rs1, .rs2 = rs2, .immediate = address + offset};
    }
    case 0x6f: {
      const uint32_t offset = sign_from(word, 20) | field(word, 12, 8) << 12 |
                              field(word, 20, 1) << 11 | field(word, 21, 10) << 1;
      return {.opcode = jal, .rd = rd, .immediate = address + offset};
    }
    case 0x67:
      return {.opcode = kind == 0 ? jalr : illegal, .rd = rd, .rs1 = rs1, .immediate = immediate};
    case 0x0f: return {.opcode = nop};
    case 0x73:
      // Control registers set up caches, which are not modelled. They read as zero.
      if (kind != 0) return {.opcode = add, .rd = rd};
      return {.opcode = word == 0x73 ? ecall : word == 0x100073 ? ebreak : illegal};
    default: return {};
  }
}

uint32_t marks_after(Opcode opcode, Word a, Word b) {
  const uint32_t either = worse_by_byte(a.marks, b.marks);
  switch (opcode) {
    case Opcode::xor_: return either;
    case Opcode::and_: return either & ~bytes_equal_to(a, 0) & ~bytes_equal_to(b, 0);
    case Opcode::or_: return either & ~bytes_equal_to(a, 0xff) & ~bytes_equal_to(b, 0xff);
    case Opcode::add:
    case Opcode::sub:
    case Opcode::mul: {
      const uint32_t carried = worse_by_byte(either, either << 8);
      return worse_by_byte(carried, carried << 16);
    }
    case Opcode::slt:
    case Opcode::sltu: return worst_of(either);
    case Opcode::sll:
    case Opcode::srl:
    case Opcode::sra:
      if (b.marks == 0) return shifted_marks(opcode, a.marks, b.value & 31);
      [[fallthrough]];
    default: return on_every_byte(worst_of(either));
  }
}

}  // namespace tilecheck::metal
