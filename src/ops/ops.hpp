#pragma once

#include "ops/op_call.hpp"

namespace tilecheck {

/// Queues the programs of any device op.
void run_op(const OpCall& call);

/// One for each family.
namespace ops {

void placement(const OpCall& call);
void relayout(const OpCall& call);
void typecast(const OpCall& call);
void permute(const OpCall& call);
void transpose(const OpCall& call);
void convert_to_hwc(const OpCall& call);
void concat(const OpCall& call);
void slice(const OpCall& call);
void pad(const OpCall& call);
void repeat(const OpCall& call);
void repeat_interleave(const OpCall& call);
void repeat_interleave_multiply(const OpCall& call);
void upsample(const OpCall& call);
void unary(const OpCall& call);
void binary(const OpCall& call);
void where(const OpCall& call);
void reduction(const OpCall& call);
void softmax(const OpCall& call);
void layer_norm(const OpCall& call);
void group_norm(const OpCall& call);
void matmul(const OpCall& call);

}  // namespace ops
}  // namespace tilecheck
