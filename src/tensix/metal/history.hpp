#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "tensix/metal/clock.hpp"
#include "tensix/metal/kernel_image.hpp"

namespace tilecheck::metal {

enum class AccessKind : uint8_t {
  // Those that read.
  load,
  unpack,
  read_source,
  write_source,
  // Those that write.
  store,
  pack,
  read_target,
  write_target,
};

constexpr bool writes(AccessKind kind) { return kind >= AccessKind::store; }

/// 0 is none.
using AccessId = uint32_t;

/// A processor's access, or one end of a transfer in one memory.
struct Access {
  AccessKind kind = AccessKind::load;
  /// The NoC and virtual channel, plus one, of a packet that keeps its place among its thread's.
  uint8_t channel = 0;
  /// It was reported, and need not be again for never ending.
  bool is_blamed = false;
  Site site{};
  Moment start{};
  /// A transfer ends only when some thread learns so: at a barrier, or by a signal sent after it.
  Moment end{};
  /// Where the list of further such moments starts.
  uint32_t other_ends = 0;
};

/// Who last touched each byte in a launch. Happens-before decides what conflicts, so a race shows
/// on every schedule.
class History {
 public:
  struct Conflict {
    AccessId earlier;
    uint32_t address;
  };

  explicit History(size_t banks) : pages_(banks) {}

  AccessId add(const Access& access);
  Access& operator[](AccessId id) { return accesses_[id]; }
  const Access& operator[](AccessId id) const { return accesses_[id]; }
  size_t size() const { return accesses_.size(); }

  void end(AccessId id, Moment moment);
  bool has_ended(AccessId id, const Clock& clock) const;

  /// Notes an access that starts at `clock`, and gives those that are not ordered before it.
  const std::vector<Conflict>& touch(uint32_t bank, uint32_t address, uint32_t bytes, AccessId id,
                                     const Clock& clock);
  AccessId last_write(uint32_t bank, uint32_t address);

 private:
  /// What some bytes have been through: a write, and a list of the reads since.
  struct State {
    AccessId write = 0;
    AccessId read = 0;
    uint32_t earlier_reads = 0;
  };
  struct OtherEnd {
    Moment moment;
    uint32_t next = 0;
  };
  struct Transition {
    uint32_t from = 0;
    AccessId by = 0;
    uint32_t to = 0;
  };
  static constexpr uint32_t kCellBytes = 16;
  static constexpr uint32_t kPageCells = 256;
  /// A cell holds a state, or with this bit the number of a cell that has one for each byte.
  static constexpr uint32_t kSplit = 1U << 31;

  uint32_t& cell_at(uint32_t bank, uint32_t address);
  uint32_t after(uint32_t state, uint32_t address, AccessId id, const Clock& clock);
  bool is_ordered(AccessId earlier, AccessId later, const Clock& clock) const;

  std::deque<Access> accesses_{Access{}};
  std::vector<OtherEnd> other_ends_{OtherEnd{}};
  std::vector<State> states_{State{}};
  std::vector<std::vector<std::unique_ptr<std::array<uint32_t, kPageCells>>>> pages_;
  std::vector<std::array<uint32_t, kCellBytes>> split_cells_;
  std::vector<uint32_t> spare_cells_;
  /// Loops touch neighbouring bytes alike, and these then share a state.
  std::array<Transition, 64> recent_{};
  std::vector<Conflict> conflicts_;
};

}  // namespace tilecheck::metal
