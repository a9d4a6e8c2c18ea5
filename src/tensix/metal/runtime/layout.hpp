#pragma once

namespace tilecheck::metal {

/// Where a release keeps things in L1. They move, so layout.cpp takes them from its headers.
struct Layout {
  unsigned go_signal;
  unsigned unreserved_start;
  // The fields of the launch message.
  unsigned config_base;
  unsigned enables;
  unsigned text_offsets;
  unsigned argument_offsets;
  unsigned buffer_offset;
  unsigned buffer_mask;
  unsigned first_remote_buffer;

  unsigned words_per_buffer;
  unsigned firmware_end;
  unsigned noc_counters;
  unsigned noc_counter_bytes;
  unsigned mailboxes;
  unsigned bank_tables;
  unsigned dram_banks;
  unsigned l1_banks;
  unsigned pushes_register;
  unsigned pops_register;
};

}  // namespace tilecheck::metal
