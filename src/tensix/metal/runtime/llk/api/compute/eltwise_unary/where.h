// Choosing between two tiles needs no arithmetic, so a skeleton does it.

#pragma once

#define where_tile replaced_where_tile
#include_next "api/compute/eltwise_unary/where.h"
#undef where_tile

namespace ckernel {

template <DataFormat>
void where_tile(uint32_t condition, uint32_t where_set, uint32_t elsewhere, uint32_t result) {
  using namespace tilecheck::metal;
  if (COMPILE_FOR_TRISC == 0) call<Service::select>(condition, where_set, elsewhere, result);
}

}  // namespace ckernel
