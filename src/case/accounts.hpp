#pragma once

#include <cstdint>

#include "case/tensor_type.hpp"

namespace tilecheck {

/// The form in which the device and the reference each give their own account of a tensor.
struct TensorSizes {
  Shape padded_shape{};
  /// The padded shape with its leading dims folded into the height.
  Size2 physical_shape{};
  Size2 page_shape{};
  int64_t page_bytes = 0;
  int64_t aligned_page_bytes = 0;
  int64_t num_pages = 0;
  /// With unused shard slots and idle cores.
  int64_t num_device_pages = 0;
  int64_t bytes_per_bank = 0;
  /// What the allocator takes from every bank.
  int64_t reserved_bytes_per_bank = 0;
  bool operator==(const TensorSizes&) const = default;
};

/// Where one element is stored.
struct ElementPlace {
  int64_t page = 0;
  /// The bank's number if interleaved, and the shard's if sharded.
  int64_t bank = 0;
  /// The reference leaves this out for interleaved L1, where the order of banks is the device's.
  Core core{};
  /// Bytes from the buffer's address.
  int64_t offset = 0;
};

/// What one step cost. A captured step's work counts towards the `execute_trace` that runs it.
struct Counters {
  int64_t programs = 0;
  int64_t cache_hits = 0;
  int64_t allocations = 0;
  /// Tensor data moved between host and device, without the harness's own read-backs.
  int64_t host_bytes = 0;
  int64_t dram_bytes_read = 0;
  int64_t dram_bytes_written = 0;
  /// Buffers and circular buffers together, on the fullest core.
  int64_t peak_l1_bytes = 0;
  /// The circular buffers alone.
  int64_t working_l1_bytes = 0;
  /// The most cores that one of its programs ran on.
  int64_t cores = 0;
  double modelled_us = 0;
};

}  // namespace tilecheck
