#include "tensix/ops/ops.hpp"

namespace tilecheck {

OpFunction function_of(Op op) {
  using namespace ops;
  static const OpTable<OpFunction> functions("device function", {placement_functions(),
                                                                 movement_functions(),
                                                                 elementwise_functions(),
                                                                 reduction_functions(),
                                                                 selection_functions(),
                                                                 normalising_functions(),
                                                                 {{"concat", concat},
                                                                  {"upsample", upsample},
                                                                  {"group_norm", group_norm},
                                                                  {"matmul", matmul}}});
  return functions.at(op);
}

}  // namespace tilecheck
