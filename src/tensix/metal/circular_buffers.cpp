#include "tensix/metal/circular_buffers.hpp"

#include <fmt/format.h>

#include "tensix/metal/complaints.hpp"

namespace tilecheck::metal {
namespace {

constexpr uint32_t kBytesBetweenCounters = 0x1000;
/// A thread that looks at a counter among other work must see it move too.
constexpr uint32_t kLoadsBeforeNews = 64;
/// Far more than a buffer has pages. A thread that is further behind catches up at once.
constexpr size_t kUpdatesKept = 1 << 12;

PageCounter& counter_of(CoreState& core, uint32_t buffer, bool pushes) {
  BufferCounters& both = core.counters[buffer];
  return pushes ? both.pushes : both.pops;
}

/// Shows the thread the updates that happen before it anyway.
PageCounter::View& current_view(PageCounter& counter, const Thread& thread) {
  PageCounter::View& view = counter.views[thread.id % kThreadsPerCore];
  view.updates = std::max(view.updates, counter.dropped);
  for (; view.updates - counter.dropped < counter.updates.size(); ++view.updates) {
    const PageCounter::Update& next = counter.updates[view.updates - counter.dropped];
    if (!thread.clock.sees(next.moment)) break;
    view.value = next.value;
  }
  return view;
}

/// The counters have 16 bits, and wrap.
int32_t lead_of(uint32_t ahead, uint32_t behind) { return static_cast<int16_t>(ahead - behind); }

/// With only one end in use, as for a sharded tensor, the counts order nothing.
void report_overrun(LaunchState& launch, const CoreState& core, uint32_t buffer, bool pushes) {
  const BufferCounters& both = core.counters.at(buffer);
  const auto& overran = (pushes ? both.pushes : both.pops).overran;
  if (!overran || (pushes ? both.pops : both.pushes).updates.empty()) return;
  const Place place(*launch.thread_by_id[overran->first], overran->second);
  if (!is_news(launch, FindingKind::circular_buffer, place)) return;
  Finding finding = finding_at(
      place, FindingKind::circular_buffer, pushes ? "push" : "pop",
      fmt::format("{} pages of circular buffer {} that it has not {}.", pushes ? "pushes" : "pops",
                  buffer, pushes ? "reserved" : "waited for"));
  finding.buffer = fmt::format("circular buffer {}", buffer);
  // A compute kernel that works in place is ordered by the destination registers, a buffer that
  // is never waited on may go in step with another, and a kernel may drain pages that it has no use
  // for. If any is wrong, its bytes race.
  const auto popper = static_cast<Role>(both.pops.updates.back().moment.thread % kThreadsPerCore);
  if (pushes ? (place.thread.role() == Role::pack && popper == Role::unpack) ||
                   !both.pushes.has_looked.at(static_cast<size_t>(popper))
             : (place.thread.buffers_read >> buffer & 1) == 0)
    return launch.result.warnings.push_back(std::move(finding));
  report(launch, std::move(finding));
}

}  // namespace

std::optional<CounterRegister> counter_register_at(const LaunchState& launch, uint32_t address) {
  for (const bool pushes : {true, false}) {
    const uint32_t offset =
        address - (pushes ? launch.firmware.pushes_register : launch.firmware.pops_register);
    const uint32_t buffer = offset / kBytesBetweenCounters;
    if (offset % kBytesBetweenCounters == 0 && buffer < launch.memory.geometry().circular_buffers)
      return CounterRegister{buffer, pushes};
  }
  return std::nullopt;
}

uint32_t load_counter(Thread& thread, CounterRegister which) {
  PageCounter& counter = counter_of(thread.core, which.buffer, which.counts_pushes);
  PageCounter::View& view = current_view(counter, thread);
  counter.has_looked.at(thread.id % kThreadsPerCore) = true;
  const bool is_waiting = thread.polls_again() || ++view.loads > kLoadsBeforeNews;
  if (view.updates - counter.dropped == counter.updates.size()) return view.value;
  thread.watch.loads = 0;
  if (is_waiting) {
    const PageCounter::Update& next = counter.updates[view.updates - counter.dropped];
    thread.clock.join(next.clock);
    view = {view.updates + 1, next.value};
  }
  return view.value;
}

void store_counter(LaunchState& launch, Thread& thread, CounterRegister which, uint32_t value) {
  CoreState& core = thread.core;
  PageCounter& counter = counter_of(core, which.buffer, which.counts_pushes);
  PageCounter::View& other =
      current_view(counter_of(core, which.buffer, !which.counts_pushes), thread);
  other.loads = 0;
  if (value == counter.value) return;
  const LocalBuffer* buffer = core.circular_buffer(which.buffer);
  const int32_t allowed = which.counts_pushes && buffer != nullptr ? buffer->pages : 0;
  if (!counter.overran && buffer != nullptr && lead_of(value, other.value) > allowed)
    counter.overran = {thread.id, thread.processor.site()};
  const Moment now = thread.now();
  counter.value = value;
  counter.updates.push_back({value, now, thread.processor.site(), thread.release()});
  if (counter.updates.size() >
      std::max<size_t>(kUpdatesKept, buffer != nullptr ? 2 * buffer->pages : 0)) {
    counter.updates.pop_front();
    ++counter.dropped;
  }
  for (const bool pushes : {true, false}) report_overrun(launch, core, which.buffer, pushes);
  thread.communicate();
  core.wake();
}

std::string counter_wait_text(const Thread& thread, CounterRegister counter) {
  const LocalBuffer* buffer = thread.core.circular_buffer(counter.buffer);
  const std::string wanted = !counter.counts_pushes ? "room"
                             : thread.expected_pages != 0
                                 ? fmt::format("{} pages", thread.expected_pages)
                                 : "pages";
  const std::string text =
      fmt::format("waits for {} in circular buffer {}", wanted, counter.buffer);
  if (buffer == nullptr) return text + ", which this core does not have";
  const BufferCounters& both = thread.core.counters[counter.buffer];
  return fmt::format("{} (it holds {} of {} pages, after {} pushed and {} popped)", text,
                     lead_of(both.pushes.value, both.pops.value), buffer->pages, both.pushes.value,
                     both.pops.value);
}

void check_buffers_at_end(LaunchState& launch, const CoreState& core) {
  for (const auto& [buffer, both] : core.counters) {
    const int32_t left = lead_of(both.pushes.value, both.pops.value);
    if (left <= 0 || both.pops.updates.empty()) continue;
    const PageCounter::Update& last = both.pops.updates.back();
    const Place place(*launch.thread_by_id[last.moment.thread], last.site);
    if (!is_news(launch, FindingKind::leak, place)) continue;
    launch.result.warnings.push_back(finding_at(
        place, FindingKind::circular_buffer, "left",
        fmt::format("pops circular buffer {} for the last time, with {} of its pages left.", buffer,
                    left)));
  }
}

}  // namespace tilecheck::metal
