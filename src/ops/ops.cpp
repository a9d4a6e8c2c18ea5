#include "ops/ops.hpp"

#include "core/error.hpp"

namespace tilecheck {

void run_op(const OpCall& call) {
  if (element_count(call.output_shape()) == 0) return;
  switch (family_of(call.step.op)) {
    case Family::placement: return ops::placement(call);
    case Family::to_layout:
    case Family::reshape: return ops::relayout(call);
    case Family::typecast: return ops::typecast(call);
    case Family::permute: return ops::permute(call);
    case Family::transpose: return ops::transpose(call);
    case Family::convert_to_hwc: return ops::convert_to_hwc(call);
    case Family::concat: return ops::concat(call);
    case Family::slice: return ops::slice(call);
    case Family::pad: return ops::pad(call);
    case Family::repeat: return ops::repeat(call);
    case Family::repeat_interleave: return ops::repeat_interleave(call);
    case Family::repeat_interleave_multiply: return ops::repeat_interleave_multiply(call);
    case Family::upsample: return ops::upsample(call);
    case Family::unary: return ops::unary(call);
    case Family::binary: return ops::binary(call);
    case Family::where: return ops::where(call);
    case Family::reduction: return ops::reduction(call);
    case Family::softmax: return ops::softmax(call);
    case Family::layer_norm: return ops::layer_norm(call);
    case Family::group_norm: return ops::group_norm(call);
    case Family::matmul: return ops::matmul(call);
    case Family::input:
    case Family::command: invariant(false, "only device ops are run");
  }
}

}  // namespace tilecheck
