#include "tensix/metal/history.hpp"

namespace tilecheck::metal {

AccessId History::add(const Access& access) {
  accesses_.push_back(access);
  return accesses_.size() - 1;
}

void History::end(AccessId id, Moment moment) {
  Access& access = accesses_[id];
  if (!access.end.has_come()) {
    access.end = moment;
  } else if (access.end.thread != moment.thread) {
    other_ends_.push_back({moment, access.other_ends});
    access.other_ends = other_ends_.size() - 1;
  }
}

bool History::has_ended(AccessId id, const Clock& clock) const {
  const Access& access = accesses_[id];
  if (clock.sees(access.end)) return true;
  for (uint32_t at = access.other_ends; at != 0; at = other_ends_[at].next) {
    if (clock.sees(other_ends_[at].moment)) return true;
  }
  return false;
}

bool History::is_ordered(AccessId earlier, AccessId later, const Clock& clock) const {
  if (earlier == 0 || earlier == later || has_ended(earlier, clock)) return true;
  const Access& first = accesses_[earlier];
  const Access& second = accesses_[later];
  // A write is done before the next packet of its channel reaches the same memory.
  return first.kind == AccessKind::write_target && first.channel != 0 &&
         first.channel == second.channel && first.start.thread == second.start.thread;
}

uint32_t& History::cell_at(uint32_t bank, uint32_t address) {
  auto& pages = pages_[bank];
  const uint32_t cell = address / kCellBytes;
  if (cell / kPageCells >= pages.size()) pages.resize(cell / kPageCells + 1);
  auto& page = pages[cell / kPageCells];
  if (!page) page = std::make_unique<std::array<uint32_t, kPageCells>>();
  return (*page)[cell % kPageCells];
}

uint32_t History::after(uint32_t state, uint32_t address, AccessId id, const Clock& clock) {
  Transition& recent = recent_[(state * 5 + id) % recent_.size()];
  if (recent.from == state && recent.by == id) return recent.to;
  const size_t conflicts_before = conflicts_.size();
  const auto check = [&](AccessId earlier) {
    if (!is_ordered(earlier, id, clock)) conflicts_.push_back({earlier, address});
  };
  State next{.write = id};
  check(states_[state].write);
  if (writes(accesses_[id].kind)) {
    for (uint32_t at = state; states_[at].read != 0; at = states_[at].earlier_reads)
      check(states_[at].read);
  } else {
    // A read that has ended is covered by this one.
    uint32_t kept = state;
    while (states_[kept].read != 0 && has_ended(states_[kept].read, clock))
      kept = states_[kept].earlier_reads;
    next = {states_[state].write, id, kept};
  }
  const State& last = states_.back();
  if (last.write != next.write || last.read != next.read ||
      last.earlier_reads != next.earlier_reads)
    states_.push_back(next);
  const uint32_t to = states_.size() - 1;
  // A conflict may be excused at one address and not at the next.
  if (conflicts_.size() == conflicts_before) recent = {state, id, to};
  return to;
}

const std::vector<History::Conflict>& History::touch(uint32_t bank, uint32_t address,
                                                     uint32_t bytes, AccessId id,
                                                     const Clock& clock) {
  conflicts_.clear();
  uint32_t from = kSplit;
  uint32_t to = 0;
  const auto update = [&](uint32_t& state, uint32_t at) {
    // A range may start on a semaphore, where a conflict is excused, and go on into data.
    constexpr size_t kMostRepeats = 64;
    if (state != from) {
      const size_t before = conflicts_.size();
      to = after(state, at, id, clock);
      from = conflicts_.size() > before && before < kMostRepeats ? kSplit : state;
    }
    state = to;
  };
  uint32_t* cell = nullptr;
  for (const uint32_t end = address + bytes; address < end;) {
    const bool starts_page = address % (kCellBytes * kPageCells) == 0;
    cell = cell == nullptr || starts_page ? &cell_at(bank, address) : cell + 1;
    const uint32_t first = address % kCellBytes;
    const uint32_t count = std::min(kCellBytes - first, end - address);
    if (count == kCellBytes && (*cell & kSplit) == 0) {
      update(*cell, address);
      address += count;
      continue;
    }
    if ((*cell & kSplit) == 0) {
      if (spare_cells_.empty()) {
        spare_cells_.push_back(split_cells_.size());
        split_cells_.emplace_back();
      }
      split_cells_[spare_cells_.back()].fill(*cell);
      *cell = kSplit | spare_cells_.back();
      spare_cells_.pop_back();
    }
    auto& states = split_cells_[*cell & ~kSplit];
    for (uint32_t i = 0; i < count; ++i) update(states[first + i], address + i);
    if (first + count == kCellBytes && std::ranges::count(states, to) == kCellBytes) {
      spare_cells_.push_back(*cell & ~kSplit);
      *cell = to;
    }
    address += count;
  }
  return conflicts_;
}

AccessId History::last_write(uint32_t bank, uint32_t address) {
  const uint32_t cell = cell_at(bank, address);
  return states_[(cell & kSplit) != 0 ? split_cells_[cell & ~kSplit][address % kCellBytes] : cell]
      .write;
}

}  // namespace tilecheck::metal
