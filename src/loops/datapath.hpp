#pragma once

#include "loops/lowering.hpp"
#include "loops/numbers.hpp"

namespace tilecheck::loops {

/// The bytes of SBUF, PSUM and HBM, and what an instruction does to them.
class Datapath {
 public:
  /// Fills the memories with garbage, and uploads the inputs.
  Datapath(const Placed& placed, const AddressHistory& history, uint64_t seed);

  /// Reads the operands, and gives a value for each point of `dst`. The cursor is at the
  /// instruction.
  Numbers compute(const Cursor& cursor, const Instruction& instruction) const;
  void write(const Cursor& cursor, Instance instance, const Numbers& values);

  HostTensor download(Id buffer) const;

 private:
  class Evaluation;

  void upload(Id buffer);
  Numbers read(const Cursor& cursor, Instance instance, const Operand& operand) const;
  /// What the instruction accumulates onto.
  Numbers read_accumulator(const Cursor& cursor, const Instruction& instruction) const;

  const Placed& placed_;
  const AddressHistory& history_;
  std::array<std::vector<std::byte>, 3> memories_;
};

}  // namespace tilecheck::loops
