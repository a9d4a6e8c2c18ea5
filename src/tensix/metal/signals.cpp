#include "tensix/metal/signals.hpp"

#include "tensix/metal/complaints.hpp"

namespace tilecheck::metal {
namespace {

void check_order(LaunchState& launch, const Thread& thread, const CoreState& core, uint32_t address,
                 const Signal::Change& earlier, const Signal::Change& later) {
  if (earlier.access != 0 && earlier.value != later.value &&
      !launch.history.has_ended(earlier.access, thread.clock))
    report_conflict(launch, core.l1, {earlier.access, address}, later.access, thread.clock);
}

}  // namespace

Signal& signal_at(LaunchState& launch, CoreState& core, uint32_t address) {
  const auto [found, is_new] = core.signals.try_emplace(address & ~3U, Signal{Clock(core.index)});
  Signal& signal = found->second;
  const AccessId write = is_new ? launch.history.last_write(core.l1.index, address) : 0;
  if (write == 0) return signal;
  // It was written as plain data, with no record of the clock, so the writer's present one serves.
  Thread& writer = *launch.thread_by_id[launch.history[write].start.thread];
  signal.clock.join(writer.release());
  for (auto& [sender, arrivals] : core.arrivals) {
    if (sender == std::pair<uint32_t, uint32_t>(writer.id, launch.history[write].channel))
      signal.arrived[&arrivals] = arrivals.packets.size();
  }
  return signal;
}

void acquire(LaunchState& launch, Thread& thread, const Signal& signal) {
  thread.clock.join(signal.clock);
  for (const auto& [arrivals, count] : signal.arrived) {
    for (size_t& known = arrivals->known[thread.id % kThreadsPerCore]; known < count; ++known) {
      const auto [source, target] = arrivals->packets[known];
      if (source != 0) launch.history.end(source, thread.now());
      launch.history.end(target, thread.now());
    }
  }
}

void store_to_signal(LaunchState& launch, Thread& thread, Span span, Signal::Change change) {
  CoreState& core = thread.core;
  Signal& signal = signal_at(launch, core, span.address);
  // A semaphore's value is sent when its transfer leaves, which may be after a later store.
  if (std::memcmp(core.l1.data + span.address, &*change.value, span.bytes) != 0) {
    for (const AccessId sender : std::exchange(signal.senders, {}))
      check_order(launch, thread, core, span.address, {sender}, change);
  }
  for (const Signal::Change& sent : std::exchange(signal.sent, {}))
    check_order(launch, thread, core, span.address, sent, change);
  signal.stored = change;
  signal.clock.join(thread.release());
}

void send_to_signal(LaunchState& launch, const Thread& thread, CoreState& core, uint32_t address,
                    Signal::Change change) {
  Signal& signal = signal_at(launch, core, address);
  check_order(launch, thread, core, address, signal.stored, change);
  signal.sent.push_back(change);
}

}  // namespace tilecheck::metal
