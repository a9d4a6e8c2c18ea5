// What the firmware takes from the launch message for a kernel of either kind.

#pragma once

#include "internal/circular_buffer_init.h"

uint8_t my_logical_x_, my_logical_y_, my_relative_x_, my_relative_y_;
CBInterface cb_interface[NUM_CIRCULAR_BUFFERS];
uint32_t* rta_l1_base;
uint32_t* crta_l1_base;
uint32_t* sem_l1_base[ProgrammableCoreType::COUNT];

namespace tilecheck::metal {

template <bool kReads, bool kWrites>
[[gnu::always_inline]] inline void read_launch_message() {
  auto* mailboxes = reinterpret_cast<mailboxes_t*>(MEM_MAILBOX_BASE);
  auto& config = mailboxes->launch[mailboxes->launch_msg_rd_ptr].kernel_config;
  my_logical_x_ = mailboxes->core_info.absolute_logical_x;
  my_logical_y_ = mailboxes->core_info.absolute_logical_y;
  my_relative_x_ = my_logical_x_ - config.sub_device_origin_x;
  my_relative_y_ = my_logical_y_ - config.sub_device_origin_y;
  const uint32_t base =
      firmware_config_init(mailboxes, ProgrammableCoreType::TENSIX, PROCESSOR_INDEX);
  auto* buffers = reinterpret_cast<uint32_t*>(base + config.local_cb_offset);
  const uint64_t used = config.local_cb_mask;
  for (uint32_t first = 0; first < NUM_CIRCULAR_BUFFERS; first += 32)
    setup_local_cb_read_write_interfaces<kReads, kWrites, kWrites, false>(buffers, first,
                                                                          used >> first);
}

}  // namespace tilecheck::metal
