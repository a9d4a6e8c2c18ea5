#include "tensix/device/queues.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tensix/device/program.hpp"

namespace tilecheck {
namespace {

/// The buffer of `user` that `writer` writes over, or null.
const PlacedTensor* overwritten(const Command& writer, const Command& user) {
  if (!writer.writes) return nullptr;
  if (user.writes && writer.writes->overlaps(*user.writes)) return user.writes.get();
  for (const DeviceTensor& read : user.reads) {
    if (writer.writes->overlaps(*read)) return read.get();
  }
  return nullptr;
}

/// The buffer of `user` that lies in the circular buffers of `launch`, or null.
const PlacedTensor* under_circular_buffers(const Command& launch, const Command& user) {
  if (user.writes && user.writes->lies_below(launch.l1_floor)) return user.writes.get();
  for (const DeviceTensor& read : user.reads) {
    if (read->lies_below(launch.l1_floor)) return read.get();
  }
  return nullptr;
}

}  // namespace

void Queues::Footprint::catch_up(const std::vector<Entry>& entries) {
  const auto mark = [&](const PlacedTensor& buffer, bool writes) {
    Ranges& ranges = by_memory_.at(static_cast<size_t>(buffer.type()));
    const auto split = [&](int64_t address) {
      return ranges.emplace(address, std::prev(ranges.upper_bound(address))->second).first;
    };
    const auto end = split(buffer.end());
    for (auto range = split(buffer.address); range != end; ++range)
      range->second = {seen_, writes ? seen_ : range->second.write};
  };
  while (seen_ < entries.size()) {
    const Command& command = entries[seen_++].command;
    for (const DeviceTensor& read : command.reads) mark(*read, false);
    if (command.writes) mark(*command.writes, true);
    l1_floor_ = std::max(l1_floor_, command.l1_floor);
  }
}

bool Queues::Footprint::may_meet(const Command& command, size_t first) const {
  const auto is_touched = [&](BufferType type, int64_t address, int64_t end, size_t Last::* how) {
    const Ranges& ranges = by_memory_.at(static_cast<size_t>(type));
    return std::any_of(std::prev(ranges.upper_bound(address)),
                       ranges.lower_bound(std::max(end, address + 1)),
                       [&](const auto& range) { return range.second.*how > first; });
  };
  const auto meets = [&](const DeviceTensor& buffer, size_t Last::* how) {
    return buffer->lies_below(l1_floor_) ||
           is_touched(buffer->type(), buffer->address, buffer->end(), how);
  };
  return is_touched(BufferType::l1, 0, command.l1_floor, &Last::use) ||
         (command.writes && meets(command.writes, &Last::use)) ||
         std::ranges::any_of(command.reads,
                             [&](const DeviceTensor& read) { return meets(read, &Last::write); });
}

void Queues::check_ordered(size_t queue, const Entry& entry) {
  // Below this many, comparing with each command is quicker than keeping track.
  constexpr size_t kFewCommands = 16;
  const std::vector<Entry>& others = entries_[1 - queue];
  if (others.size() > entry.after + kFewCommands) {
    footprints_[1 - queue].catch_up(others);
    if (!footprints_[1 - queue].may_meet(entry.command, entry.after)) return;
  }
  for (size_t i = entry.after; i < others.size(); ++i) {
    for (const auto& [writer, user] :
         {std::pair{&entry, &others[i]}, std::pair{&others[i], &entry}}) {
      const PlacedTensor* by_output = overwritten(writer->command, user->command);
      const PlacedTensor* victim =
          by_output != nullptr ? by_output : under_circular_buffers(writer->command, user->command);
      if (victim == nullptr) continue;
      // A case cannot know how far circular buffers reach, so a later tensor merely lacks room.
      if (by_output == nullptr && user == &entry) {
        throw DeviceRefusal{
            fmt::format("out of memory: {} lies at {:#x} in L1, in circular buffers that step {} "
                        "may still be using on the other queue; wait for an event after it",
                        in_quotes(victim->name), victim->address, writer->at)};
      }
      throw DeviceFault{
          {.kind = FindingKind::race,
           .detail = "queues",
           .message = fmt::format(
               "step {} writes {} at {:#x}, where step {} on the other queue uses {}, "
               "and no event orders the two",
               writer->at,
               by_output != nullptr ? in_quotes(writer->command.writes->name) : "circular buffers",
               victim->address, user->at, in_quotes(victim->name)),
           .step = entry.at,
           .buffer = victim->name,
           .address = victim->address}};
    }
  }
}

void Queues::enqueue(size_t queue, size_t at, Command command) {
  Entry entry{at, std::move(command), waits_[queue]};
  check_ordered(queue, entry);
  if (entries_[queue].empty()) entries_[queue].reserve(16);
  entries_[queue].push_back(std::move(entry));
}

void Queues::record_event(size_t queue, const std::string& event) {
  Clock& clock = events_[event];
  clock[queue] = entries_[queue].size();
  clock[1 - queue] = waits_[queue];
}

void Queues::wait_for_event(size_t queue, const std::string& event) {
  waits_[queue] = std::max(waits_[queue], events_.at(event)[1 - queue]);
}

bool Queues::is_ready(size_t queue) const {
  return done_[queue] < entries_[queue].size() &&
         entries_[queue][done_[queue]].after <= done_[1 - queue];
}

void Queues::finish(size_t queue) {
  while (done_[queue] < entries_[queue].size()) {
    size_t next = random_.below(2);
    if (!is_ready(next)) next = 1 - next;
    const Entry& entry = entries_[next][done_[next]++];
    try {
      entry.command.run(entry.at);
    } catch (DeviceFault& fault) {
      fault.finding.step = entry.command.step;
      throw;
    }
  }
  waits_[1 - queue] = entries_[queue].size();
}

}  // namespace tilecheck
