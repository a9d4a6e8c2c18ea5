// The skeleton of a compute kernel's unpack or pack thread. The kernel and the compute API are
// compiled as they are. The library below them, whose calls start with llk_, is replaced.

#define DISABLE_CB_ASSEMBLY 1

// The vendor's headers depend on their order.
// clang-format off
#include "defines_generated.h"
#include "ckernel_ops.h"

#undef TTI_INSN
#undef TT_INSN
#undef INSTRUCTION_WORD
#define TT_INSN(word) void(*reinterpret_cast<volatile uint32_t*>(::tilecheck::metal::kTensixInstructions) = (word))
#define TTI_INSN TT_INSN
#define INSTRUCTION_WORD TT_INSN

#include "internal/firmware_common.h"
#include "api/compile_time_args.h"
#include "ckernel.h"
#include "ckernel_gpr_map.h"
#include "llk_defs.h"
#include "llk_param_structs.h"
#include "stream_io_map.h"
#include "internal/circular_buffer_interface.h"
using namespace ckernel;
#include "chlkc_descriptors.h"
#if __has_include("api/debug/kernel_profiler.hpp")
#include "api/debug/kernel_profiler.hpp"
#else
#include "tools/profiler/kernel_profiler.hpp"
#endif
#include "llk_sfpu_types.h"
#include "llk_notes.hpp"
#include "thread_macros.hpp"

#ifdef UCK_CHLKC_UNPACK
#define TRISC_UNPACK
#include "unpack.hpp"
#include "math.hpp"
#include "chlkc_unpack.cpp"
#else
#define TRISC_PACK
#include "pack.hpp"
#include "chlkc_pack.cpp"
#endif
#include "launch_message.hpp"
// clang-format on

namespace ckernel {
uint32_t cfg_state_id;
uint32_t dest_offset_id;
volatile uint32_t* regfile = reinterpret_cast<uint32_t*>(REGFILE_BASE);
volatile uint32_t* mailbox_base[4] = {reinterpret_cast<uint32_t*>(TENSIX_MAILBOX0_BASE),
                                      reinterpret_cast<uint32_t*>(TENSIX_MAILBOX1_BASE),
                                      reinterpret_cast<uint32_t*>(TENSIX_MAILBOX2_BASE),
                                      reinterpret_cast<uint32_t*>(TENSIX_MAILBOX3_BASE)};
}  // namespace ckernel

extern "C" void _start() {
  constexpr bool kPacks = COMPILE_FOR_TRISC == 2;
  tilecheck::metal::read_launch_message<!kPacks, kPacks>();
  tilecheck::metal::run([] { kernel_main(); });
}
