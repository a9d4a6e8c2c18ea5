#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "tensix/device/placed_tensor.hpp"
#include "tensix/device/task.hpp"

namespace tilecheck {

class Kernel;

// Per core.
inline constexpr size_t kMaxKernels = 3;
inline constexpr int64_t kMaxSemaphores = 16;

using RuntimeArgs = std::vector<uint32_t>;

/// A position in `Program::circular_buffers`.
using CbIndex = size_t;

struct CircularBufferSpec {
  std::string name;
  int64_t page_bytes = 0;
  int64_t pages = 1;
  /// Plain working memory, with no pushes and pops. It has one user at a time.
  bool scratch = false;

  int64_t bytes() const { return saturating_multiply(page_bytes, pages); }
};

struct KernelSpec {
  std::string name;
  /// What it captures are the compile-time arguments, so it must hold no address and no data.
  std::function<Task(Kernel&)> body;
};

struct CoreWork {
  /// Numbered row by row.
  int64_t core = 0;
  RuntimeArgs args;
};

/// What the program cache holds. Every core runs every kernel.
struct Program {
  std::string name;
  std::vector<CircularBufferSpec> circular_buffers{};
  /// Each starts at 0.
  int64_t semaphores = 0;
  std::vector<KernelSpec> kernels{};
  std::vector<CoreWork> cores{};

  CbIndex add_circular_buffer(CircularBufferSpec spec) {
    circular_buffers.push_back(std::move(spec));
    return circular_buffers.size() - 1;
  }
  CbIndex add_scratch(std::string label, int64_t bytes) {
    return add_circular_buffer({std::move(label), bytes, 1, true});
  }
};

/// One run of a program.
struct Launch {
  std::shared_ptr<const Program> program;
  /// The same on every core: addresses and scalars. A cache hit patches these and nothing else.
  RuntimeArgs common_args;
  /// For the sanitizer only. Kernels know just the addresses in their arguments.
  std::vector<DeviceTensor> inputs;
  DeviceTensor output;
  Faults faults{};
};

/// For a program that is not ours. Throws HarnessError if no device could make sense of it.
void check_well_formed(const Program& program, const Chip& chip);

/// Circular buffers stack upward from the unreserved base. Gives each one's address, then the end.
std::vector<int64_t> circular_buffer_addresses(const Program& program, const Chip& chip);

/// Deals `units` of work to as many cores as can have one; the first cores take one more than the
/// rest. Each core's arguments are its first unit and its count. Our ops deal down the columns;
/// tests/golden holds both orders.
std::vector<CoreWork> split_work(int64_t units, Core grid, bool row_wise = false);

/// These unwind out of kernels and ops. The backend catches them and returns them as values.

struct DeviceFault {
  Finding finding;
};

/// A valid request that the device has no room for.
struct DeviceRefusal {
  std::string reason;
};

}  // namespace tilecheck
