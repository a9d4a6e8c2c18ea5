#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/finding.hpp"
#include "tensix/metal/geometry.hpp"
#include "tensix/metal/marks.hpp"

namespace tilecheck::metal {

/// One core's L1, or one DRAM bank. It costs only what is touched.
struct Bank {
  Bank(uint32_t position, BufferType kind, uint64_t size, std::string title);
  Bank(const Bank&) = delete;
  Bank& operator=(const Bank&) = delete;
  ~Bank();

  uint32_t word_at(uint32_t address) const;

  /// Among all banks of the chip.
  uint32_t index;
  BufferType type;
  uint64_t bytes;
  std::string name;
  /// Its turn in an interleaved tensor, if it has one.
  std::optional<uint32_t> turn;
  uint8_t* data;
  Mark* marks;
};

/// A buffer that TT-Metalium's allocator gave out. It has the same addresses in every bank.
struct Allocation {
  BufferType type = BufferType::dram;
  uint32_t address = 0;
  uint32_t bytes_per_bank = 0;
  uint32_t page_bytes = 0;
  uint32_t aligned_page_bytes = 0;
  uint32_t pages = 0;
  bool is_sharded = false;
  /// It is not yet marked as unwritten.
  bool is_new = true;
};

/// All that outlives a launch: the bytes, their marks, and whose they are.
class ChipMemory {
 public:
  explicit ChipMemory(Arch arch);

  const Geometry& geometry() const { return geometry_; }
  std::deque<Bank>& banks() { return banks_; }
  /// Null unless the node is a worker.
  Bank* l1_of(Node node) { return l1_[node.y * geometry_.size.x + node.x]; }
  /// The memory at an address of a node, if there is any. The address becomes that in the bank.
  Bank* bank_at(Node node, uint64_t& address);
  /// Says in which order an interleaved tensor visits the banks of one kind.
  void set_turns(const std::vector<Bank*>& banks);

  void allocate(const Allocation& allocation);
  void deallocate(BufferType type, uint32_t address);
  void deallocate_all();
  /// Whether the allocator has been heard from. If not, any address may be a tensor's.
  bool knows_allocations() const { return knows_allocations_; }
  std::map<uint32_t, Allocation>& allocations(BufferType type) {
    return allocations_[static_cast<size_t>(type)];
  }
  /// The allocation whose addresses include this one, whether or not it has a page in the bank.
  Allocation* allocation_at(BufferType type, uint32_t address);
  /// How many of its bytes in a bank are pages.
  uint32_t bytes_in(const Allocation& allocation, const Bank& bank) const;
  /// `ttnn.move` frees its input, allocates its output, and only then copies. So a buffer that was
  /// freed just before one of its size was allocated may still be read by the next launch.
  const std::optional<Allocation>& moved() const { return moved_; }
  void forget_moved();

  /// Marks a new allocation as unwritten. That waits for its first use, because of `moved`.
  void settle(Allocation& allocation);
  void mark_unknown(const Allocation& allocation);
  /// After a launch that did not run as it would on a chip, and so might have written anything.
  void forget_unwritten();

  /// A mark for the garbage that one line read. `finding` is what to say if it is ever used.
  Mark origin_for(const Finding& finding);
  const Finding& origin(Mark mark) const { return origins_.at(mark - kFirstOrigin); }

 private:
  Geometry geometry_;
  std::deque<Bank> banks_;
  std::vector<Bank*> l1_;
  std::array<uint32_t, 2> turns_{};
  std::array<std::map<uint32_t, Allocation>, 2> allocations_;
  bool knows_allocations_ = false;
  std::optional<Allocation> just_freed_;
  std::optional<Allocation> moved_;
  std::vector<Finding> origins_;
  size_t origins_given_ = 0;
};

}  // namespace tilecheck::metal
