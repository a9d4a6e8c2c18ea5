#pragma once

#include <array>
#include <span>
#include <vector>

#include "neuron/schedule/cursor.hpp"
#include "neuron/schedule/lowering.hpp"

/// The engines' number formats and arithmetic.
namespace tilecheck::loops {

using Numbers = std::vector<double>;

/// Gives the values of the elements at these byte offsets.
void decode(Type type, const std::byte* memory, const Progression& row, double* values);
/// Converts `row.count` values to the type, and stores them.
void encode(Type type, std::byte* memory, const Progression& row, const double* values);

void round_to_float32(Numbers& values);

/// Works element by element, and leaves the result in the first argument. Nothing is rounded.
void apply(Function function, std::span<Numbers> arguments);
double apply(Function function, double a, double b);

/// `stationary` is K × M and `moving` K × N. The result is M × N.
Numbers multiply_transposed(const Numbers& stationary, const Numbers& moving, size_t depth);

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
