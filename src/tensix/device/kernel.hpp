#pragma once

#include <memory_resource>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "tensix/device/memory.hpp"
#include "tensix/device/program.hpp"

namespace tilecheck {

using CallSite = std::source_location;
struct CircularBufferState;
struct LaunchState;

struct NocAddress {
  BufferType type = BufferType::dram;
  /// A DRAM bank, or a core numbered row by row.
  int64_t bank = 0;
  int64_t address = 0;

  NocAddress operator+(int64_t offset) const { return {type, bank, address + offset}; }
  bool operator==(const NocAddress&) const = default;
};

/// A range of the kernel's own L1 that the sanitizer has cleared for use. It is good until the
/// kernel's next wait, push, pop or transfer.
class Window {
 public:
  /// Bytes that must hold values.
  const std::byte* get(int64_t offset, int64_t count) const {
    if (!inside(offset, count) || !(bytes_ + offset).all_defined(count)) [[unlikely]]
      fail(offset, count, false);
    return bytes_.data + offset;
  }
  /// Bytes that the caller will fill.
  std::byte* put(int64_t offset, int64_t count) const {
    if (!inside(offset, count) || !writable_) [[unlikely]]
      fail(offset, count, true);
    (bytes_ + offset).define(count);
    return bytes_.data + offset;
  }

  /// The same for rows.
  const std::byte* get(int64_t offset, ByteRows shape) const {
    if (!inside(offset, shape.extent()) || !(bytes_ + offset).all_defined(shape)) [[unlikely]] {
      for (int64_t row = 0; row < shape.rows; ++row) get(offset + row * shape.stride, shape.bytes);
    }
    return bytes_.data + offset;
  }
  std::byte* put(int64_t offset, ByteRows shape) const {
    if (!inside(offset, shape.extent()) || !writable_) [[unlikely]]
      fail(offset, shape.extent(), true);
    (bytes_ + offset).define(shape);
    return bytes_.data + offset;
  }

  template <class T>
  std::span<const T> get_array(int64_t first, int64_t count) const {
    return {reinterpret_cast<const T*>(get(first * sizeof(T), count * sizeof(T))),
            static_cast<size_t>(count)};
  }
  template <class T>
  std::span<T> put_array(int64_t first, int64_t count) const {
    return {reinterpret_cast<T*>(put(first * sizeof(T), count * sizeof(T))),
            static_cast<size_t>(count)};
  }

 private:
  friend class Kernel;
  Window(const Kernel& kernel, Bytes bytes, int64_t address, int64_t size, bool writable,
         CallSite source)
      : kernel_(&kernel),
        bytes_(bytes),
        address_(address),
        size_(size),
        writable_(writable),
        source_(source) {}

  bool inside(int64_t offset, int64_t count) const {
    return offset >= 0 && count >= 0 && offset + count <= size_;
  }
  [[noreturn]] void fail(int64_t offset, int64_t count, bool is_write) const;

  const Kernel* kernel_;
  Bytes bytes_;
  int64_t address_;
  int64_t size_;
  bool writable_;
  CallSite source_;
};

/// One kernel on one core: all that its code can see and do. This is the only path to memory, and
/// every call is checked. A violation throws DeviceFault with the caller's source line.
class Kernel {
 public:
  /// `co_await` it. For a circular buffer that gives the address of the first page.
  struct [[nodiscard]] Wait {
    Kernel* kernel;
    bool await_ready() const { return kernel->may_go_on(); }
    void await_suspend(std::coroutine_handle<> /*handle*/) const {}
    int64_t await_resume() const { return kernel->finish_wait(); }
  };

  Kernel(LaunchState& state, size_t index);

  const Chip& chip() const;
  bool has(Fault fault) const;
  int64_t core() const { return work_->core; }
  int64_t arg(size_t index) const { return work_->args.at(index); }
  std::span<const uint32_t> common_args() const;

  Wait reserve_back(CbIndex cb, int64_t pages = 1, CallSite source = CallSite::current());
  void push_back(CbIndex cb, int64_t pages = 1, CallSite source = CallSite::current());
  Wait wait_front(CbIndex cb, int64_t pages = 1, CallSite source = CallSite::current());
  void pop_front(CbIndex cb, int64_t pages = 1, CallSite source = CallSite::current());
  int64_t scratch_address(CbIndex cb) const;
  int64_t page_bytes(CbIndex cb) const;

  /// Waits for equality, as the hardware's basic wait does.
  Wait semaphore_wait(int64_t semaphore, int64_t value, CallSite source = CallSite::current());
  void semaphore_increment(int64_t core, int64_t semaphore, CallSite source = CallSite::current());

  /// The bytes land at any time up to the matching barrier.
  void noc_read(NocAddress from, int64_t to, int64_t bytes, CallSite source = CallSite::current()) {
    start_read(from.type, from.bank, from.address, to, bytes, source);
  }
  void noc_write(int64_t from, NocAddress to, int64_t bytes,
                 CallSite source = CallSite::current()) {
    start_write(from, to.type, to.bank, to.address, bytes, source);
  }
  void read_barrier() { barrier(reads_); }
  void write_barrier() { barrier(writes_); }

  Window read_l1(int64_t address, int64_t bytes, CallSite source = CallSite::current());
  Window write_l1(int64_t address, int64_t bytes, CallSite source = CallSite::current());
  /// Copies values and garbage alike.
  void copy_l1(int64_t from, int64_t to, int64_t bytes, CallSite source = CallSite::current());
  /// Declares a range dead. It turns to garbage, as hostile padding should.
  void discard_l1(int64_t address, int64_t bytes, CallSite source = CallSite::current());

  /// Tells the cost model of work that is not a transfer.
  void spend(double cycles) { cycles_ += cycles; }

 private:
  friend class Window;
  friend class Scheduler;

  enum class WaitKind : uint8_t { nothing, space, pages, semaphore };
  struct Awaited {
    WaitKind kind = WaitKind::nothing;
    size_t object = 0;
    int64_t count = 0;
    CallSite source{};
  };

  static constexpr uint32_t kNone = UINT32_MAX;
  /// What an address turned out to be.
  struct Target {
    Bytes bytes;
    /// One of them at most: a position in LaunchState::buffers, or a logged access to the output.
    uint32_t scratch = kNone;
    uint32_t access = kNone;
  };
  struct Transfer {
    Target from;
    Target to;
    int64_t local_address;
    int64_t bytes;
    bool landed;
    CallSite source;
  };
  /// To the sanitizer a transfer is in flight until its barrier, whenever it really lands.
  struct InFlight {
    std::pmr::vector<Transfer> transfers;
    /// Bounds on their local addresses, to skip the search.
    int64_t low = INT64_MAX;
    int64_t high = 0;

    bool may_touch(int64_t address, int64_t bytes) const {
      return address < high && low < address + bytes;
    }
    const Transfer* touching(int64_t address, int64_t bytes) const;
  };

  // kernel_sync.cpp
  Wait begin_wait(Awaited awaited);
  bool wait_is_over() const;
  bool may_go_on();
  int64_t finish_wait();
  void claim_end(CbIndex cb, bool as_producer, int64_t pages, CallSite source);
  std::string describe_wait() const;

  // kernel_memory.cpp. These two take an address in parts, which then travel in registers.
  void start_read(BufferType type, int64_t bank, int64_t address, int64_t to, int64_t bytes,
                  CallSite source);
  void start_write(int64_t from, BufferType type, int64_t bank, int64_t address, int64_t bytes,
                   CallSite source);
  Target resolve(NocAddress place, int64_t bytes, bool is_write, CallSite source);
  Target resolve_local(int64_t address, int64_t bytes, bool is_write, CallSite source);
  Target resolve_circular_buffer(CbIndex cb, int64_t bank, int64_t address, int64_t bytes,
                                 CallSite source);
  void check_holds_pages(CbIndex cb, const CircularBufferState& buffer, int64_t address,
                         int64_t bytes, CallSite source) const;
  void check_scratch_is_free(CbIndex cb, const CircularBufferState& buffer, int64_t bank,
                             int64_t address, CallSite source) const;
  void check_not_in_flight(int64_t address, int64_t bytes, bool is_write, const char* action,
                           CallSite source) const;
  void check_transfer(NocAddress from, NocAddress to, int64_t bytes, CallSite source) const;
  // Apart, so that the checks stay small enough to inline.
  [[noreturn, gnu::noinline]] void fail_outside(NocAddress place, int64_t bytes, bool is_write,
                                                CallSite source) const;
  [[noreturn, gnu::noinline]] void fail_misaligned(NocAddress from, NocAddress to, int64_t bytes,
                                                   CallSite source) const;
  void issue(InFlight& list, const Target& from, const Target& to, int64_t local_address,
             int64_t bytes, CallSite source);
  void land(InFlight& list, bool all);
  void barrier(InFlight& list);

  std::string label() const;
  [[noreturn]] void fail(FindingKind kind, std::string detail, const std::string& what,
                         CallSite source, std::optional<int64_t> address = std::nullopt,
                         std::string buffer = "") const;

  LaunchState* state_;
  size_t index_;
  /// Its core's position in Program::cores.
  size_t slot_;
  const CoreWork* work_;
  Task task_;
  Awaited awaited_;
  bool blocked_ = false;
  InFlight reads_;
  InFlight writes_;
  double cycles_ = 0;
};

}  // namespace tilecheck
