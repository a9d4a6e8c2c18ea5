// Built with the firmware's flags. It is never run: the chip reads the table out of it.

#include "layout.hpp"

// clang-format off
#include "noc_parameters.h"
#include "noc_overlay_parameters.h"
#include "hostdev/dev_msgs.h"
#include "tt-metalium/circular_buffer_constants.h"
// clang-format on

#define MAILBOX(field) (MEM_MAILBOX_BASE + offsetof(mailboxes_t, field))
#define LAUNCH(field) MAILBOX(launch[0].kernel_config.field)

[[gnu::section(".layout"), gnu::used]] const tilecheck::metal::Layout layout{
    .go_signal = MAILBOX(go_messages[0].signal),
    .unreserved_start = MAILBOX(core_info.l1_unreserved_start),
    .config_base = LAUNCH(kernel_config_base[ProgrammableCoreType::TENSIX]),
    .enables = LAUNCH(enables),
    .text_offsets = LAUNCH(kernel_text_offset),
    .argument_offsets = LAUNCH(rta_offset),
    .buffer_offset = LAUNCH(local_cb_offset),
    .buffer_mask = LAUNCH(local_cb_mask),
    .first_remote_buffer = LAUNCH(min_remote_cb_start_index),
    .words_per_buffer = UINT32_WORDS_PER_LOCAL_CIRCULAR_BUFFER_CONFIG,
    .firmware_end = MEM_MAP_END,
    .noc_counters = MEM_NOC_COUNTER_BASE,
    .noc_counter_bytes = MEM_NOC_COUNTER_L1_SIZE,
    .mailboxes = MEM_MAILBOX_BASE,
    .bank_tables = MEM_BANK_TO_NOC_SCRATCH,
    .dram_banks = NUM_DRAM_BANKS,
    .l1_banks = NUM_L1_BANKS,
    .pushes_register = STREAM_REG_ADDR(0, STREAM_REMOTE_DEST_BUF_SIZE_REG_INDEX),
    .pops_register = STREAM_REG_ADDR(0, STREAM_REMOTE_DEST_BUF_START_REG_INDEX),
};

extern "C" void _start() {}
