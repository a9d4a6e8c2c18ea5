// A dataflow kernel, behind the set-up that the firmware would do for it.

#define DISABLE_CB_ASSEMBLY 1

// The vendor's headers depend on their order.
// clang-format off
#include "risc_common.h"
#include "tensix.h"
#include "tensix_types.h"
#include "noc.h"
#include "noc_overlay_parameters.h"
#include "noc_nonblocking_api.h"
#include "stream_io_map.h"
#include "internal/firmware_common.h"
#include "api/dataflow/dataflow_api.h"
#include "kernel_includes.hpp"
#include "launch_message.hpp"
// clang-format on

uint8_t my_x[NUM_NOCS], my_y[NUM_NOCS];
uint32_t noc_reads_num_issued[NUM_NOCS], noc_posted_writes_num_issued[NUM_NOCS];
uint32_t noc_nonposted_writes_num_issued[NUM_NOCS], noc_nonposted_writes_acked[NUM_NOCS];
uint32_t noc_nonposted_atomics_acked[NUM_NOCS];
alignas(4) decltype(dram_bank_to_noc_xy) dram_bank_to_noc_xy;
alignas(4) decltype(l1_bank_to_noc_xy) l1_bank_to_noc_xy;
decltype(bank_to_dram_offset) bank_to_dram_offset;
decltype(bank_to_l1_offset) bank_to_l1_offset;
alignas(4) decltype(worker_logical_col_to_virtual_col) worker_logical_col_to_virtual_col;
alignas(4) decltype(worker_logical_row_to_virtual_row) worker_logical_row_to_virtual_row;

namespace tilecheck::metal {

/// Releases differ in the type of the count.
template <class Count>
Count count_of(void (*)(uint32_t*, uint32_t*, Count));

}  // namespace tilecheck::metal

void l1_to_local_mem_copy(uint32_t* to, uint32_t* from,
                          decltype(tilecheck::metal::count_of(l1_to_local_mem_copy)) words) {
  __builtin_memcpy(to, from, 4 * static_cast<size_t>(words));
}

extern "C" void _start() {
  noc_bank_table_init(tilecheck::metal::kBootL1Base + MEM_BANK_TO_NOC_SCRATCH);
  noc_worker_logical_to_virtual_map_init(tilecheck::metal::kBootL1Base +
                                         MEM_LOGICAL_TO_VIRTUAL_SCRATCH);
  risc_init();
  if constexpr (NOC_MODE == DM_DEDICATED_NOC) {
    noc_init(MEM_NOC_ATOMIC_RET_VAL_ADDR);
  } else {
    dynamic_noc_init();
    dynamic_noc_local_state_init();
  }
  tilecheck::metal::read_launch_message<true, true>();
  tilecheck::metal::run([] { kernel_main(); });
}
