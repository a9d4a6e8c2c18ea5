#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "neuron/schedule/cursor.hpp"

namespace tilecheck::loops {

/// A valid kernel that would take too much time or memory to run.
struct TooLarge : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How a cell is touched. Accesses of one mode commute, except writes. The modes from
/// `first_accumulation` on are one for each way to accumulate.
enum class Mode : uint8_t { none, read, write, first_accumulation };

/// Who last touched each cell of a memory. A cell's accesses fall into phases that commute within
/// themselves, and each access conflicts with the phase before its own.
///
/// Cells that were touched alike share one state. An access therefore costs a comparison for each
/// cell, and real work only for each distinct state that it meets.
class AccessHistory {
 public:
  /// Names a state. 0 is untouched.
  using Cell = uint32_t;

  struct Touch {
    int32_t who = kNone;
    Mode mode = Mode::none;
    /// The tile through which it went.
    int32_t tile = kNone;
  };

  /// Begins an access, which may go on over many rows.
  void begin(Touch touch) {
    current_ = touch;
    ++stamp_;
  }

  /// Each element of the row takes `parts` cells. For each new state, it calls
  /// `observer.conflicts(touch)` for the phase before, and `observer.follows(last touch, last
  /// write)`.
  template <class Observer>
  void record(Cell* cells, const Progression& row, int64_t parts, Observer& observer) {
    if (row.stride == parts || row.stride == 0)
      return record_neighbours(cells + row.first, row.stride == 0 ? parts : row.count * parts,
                               observer);
    Cell before = cells[row.first];
    Cell after = successor(before, observer);
    for (int64_t part = 0; part < parts; ++part) {
      Cell* cell = cells + row.first + part;
      for (int64_t i = 0, stride = row.stride, count = row.count; i < count; ++i) {
        if (cell[i * stride] != before) [[unlikely]] {
          before = cell[i * stride];
          after = successor(before, observer);
        }
        cell[i * stride] = after;
      }
    }
  }

  const Touch& last_write(Cell cell) const { return states_[states_[cell].last_write].touch; }

 private:
  struct State {
    Touch touch{};
    Cell earlier_in_phase = 0;
    Cell phase_before = 0;
    Cell last_write = 0;
    /// The access that `next` was worked out for.
    uint32_t stamp = 0;
    Cell next = 0;
  };

  static constexpr size_t kMostStates = size_t{1} << 25;
  static constexpr int64_t kMostConflicts = int64_t{1} << 28;
  static constexpr int64_t kStretch = 16;

  static bool are_all(std::span<const Cell, kStretch> cells, Cell state) {
    Cell differences = 0;
    // Unrolled, it would not be vectorised.
#pragma GCC unroll 4
    for (const Cell cell : cells) differences |= cell ^ state;
    return differences == 0;
  }

  /// Most stretches of a row are all in one state, and the loops over those vectorise.
  template <class Observer>
  void record_neighbours(Cell* cells, int64_t count, Observer& observer) {
    Cell before = cells[0];
    Cell after = successor(before, observer);
    for (Cell* const end = cells + count; cells < end;) {
      const int64_t length = std::min(kStretch, end - cells);
      if (length == kStretch && are_all(std::span<const Cell, kStretch>(cells, kStretch), before)) {
        cells = std::fill_n(cells, kStretch, after);
        continue;
      }
      for (Cell* const stop = cells + length; cells < stop; ++cells) {
        if (*cells != before) [[unlikely]] {
          before = *cells;
          after = successor(before, observer);
        }
        *cells = after;
      }
    }
  }

  template <class Observer>
  Cell successor(Cell cell, Observer& observer) {
    return states_[cell].stamp == stamp_ ? states_[cell].next : new_state(cell, observer);
  }

  template <class Observer>
  [[gnu::noinline]] Cell new_state(Cell cell, Observer& observer) {
    const State old = states_[cell];
    const bool same_phase = old.touch.mode == current_.mode && current_.mode != Mode::write;
    const Cell phase_before = same_phase ? old.phase_before : cell;
    for (Cell at = phase_before; at != 0; at = states_[at].earlier_in_phase, ++conflicts_) {
      if (states_[at].touch.who != current_.who) observer.conflicts(states_[at].touch);
    }
    observer.follows(old.touch, last_write(cell));
    if (states_.size() == kMostStates || conflicts_ > kMostConflicts)
      throw TooLarge("its accesses cut the buffers into too many pieces to follow");
    // A write ends all that came before it, so its cells share one state again.
    const bool is_made = current_.mode == Mode::write && made_for_ == stamp_;
    const auto next = static_cast<Cell>(states_.size() - (is_made ? 1 : 0));
    states_[cell].stamp = made_for_ = stamp_;
    states_[cell].next = next;
    if (is_made) return next;
    states_.push_back({current_, same_phase ? cell : 0, phase_before,
                       current_.mode == Mode::read ? old.last_write : next, stamp_, next});
    return next;
  }

  std::vector<State> states_{State{}};
  Touch current_;
  uint32_t stamp_ = 0;
  /// The access that the newest state is from.
  uint32_t made_for_ = 0;
  int64_t conflicts_ = 0;
};

}  // namespace tilecheck::loops
