#pragma once

#include <cstdint>

namespace tilecheck {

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
