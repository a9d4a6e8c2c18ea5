#pragma once

#include <functional>

#include "case/op_table.hpp"
#include "tensix/ops/block_program.hpp"

namespace tilecheck {

/// Queues the programs that make one result of a call.
using OpFunction = void (*)(const OpCall&);

/// That of a built-in device op. The first call throws HarnessError if any op lacks one.
OpFunction function_of(Op op);

namespace ops {

/// Each file of ops lists its own.
using Functions = OpTable<OpFunction>::Rows;
Functions placement_functions();
Functions movement_functions();
Functions elementwise_functions();
Functions reduction_functions();
Functions selection_functions();
Functions normalising_functions();

void relayout(const OpCall& call);
void concat(const OpCall& call);
void upsample(const OpCall& call);
void group_norm(const OpCall& call);
void matmul(const OpCall& call);

/// softmax and the norms each take two programs: one finds two statistics for every set of
/// elements, and one applies them. This is a temporary float32 matrix with a row for each set.
DeviceTensor allocate_statistics(const OpCall& call, int64_t sets);
/// The second program of a norm. The statistics are the mean and the reciprocal deviation, and
/// `set_of` gives each element's row of them, as a view with the strides of a vector.
void apply_norm(const OpCall& call, const DeviceTensor& statistics,
                const std::function<View()>& set_of);

// The parts of ops that other ops and the planted faults' variants are built from.
bool reshards_without_unpacking(const OpCall& call);
View permuted_view(const OpCall& call);
View sliced_view(const OpCall& call);
View repeated_view(const OpCall& call);
View interleaved_view(const OpCall& call);
BlockProgram bilinear_program(const OpCall& call);
BlockProgram typecast_program(const OpCall& call);
/// For the unary, binary and comparison ops, and `where`.
BlockProgram elementwise_program(const OpCall& call);
RuntimeArgs elementwise_scalars(const OpCall& call);

}  // namespace ops

}  // namespace tilecheck
