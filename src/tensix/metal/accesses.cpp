#include "tensix/metal/accesses.hpp"

#include <fmt/format.h>

#include "tensix/metal/complaints.hpp"
#include "tensix/metal/signals.hpp"

namespace tilecheck::metal {
namespace {

/// A kernel may round an address down to an alignment, so a span can also start too early.
Span part_within(const Bounds& bounds, Span span) {
  const uint32_t start = std::max(span.address, bounds.address);
  if (start - span.address >= span.bytes) return {span.address, 0};
  return {start, std::min(span.bytes - (start - span.address), bounds.room_from(start))};
}

Finding overrun(const Thread& thread, const Bank& bank, Span span, const Bounds& bounds,
                bool is_write) {
  const Span inside = part_within(bounds, span);
  std::string beyond = "They lie outside";
  if (inside.bytes > 0) {
    beyond =
        inside.address > span.address
            ? fmt::format("The first {} lie before the start of", inside.address - span.address)
            : fmt::format("The last {} lie past the end of", span.bytes - inside.bytes);
  }
  Finding finding = finding_at(
      thread, FindingKind::out_of_bounds, is_write ? "write" : "read",
      fmt::format("{} {} bytes at {:#x} in {}.\n{} {}.", is_write ? "writes" : "reads", span.bytes,
                  span.address, bank.name, beyond, bounds_text(bounds, bank)));
  finding.address = span.address;
  if (bounds.buffer != nullptr && bounds.buffer->id)
    finding.buffer = fmt::format("circular buffer {}", *bounds.buffer->id);
  return finding;
}

template <class Describe>
Mark origin_of(LaunchState& launch, const Place& place, FindingKind kind,
               const Describe& describe) {
  if (launch.doubt) return kUnknown;
  Mark& mark = launch.origins[{&place.thread.processor.image(), place.site, kind}];
  if (mark == kKnown) mark = launch.memory.origin_for(describe());
  return mark;
}

Bounds checked_bounds(LaunchState& launch, Thread& thread, const Bank& bank, Word address,
                      uint32_t bytes, bool is_write) {
  const bool is_own = &bank == &thread.core.l1;
  if (is_own && thread.recent_base == address.base &&
      thread.recent_bounds.room_from(address.value) >= bytes)
    return thread.recent_bounds;
  const Bounds bounds = bounds_of(launch, thread, bank, address, is_write);
  const bool is_null = bank.type == BufferType::l1 && bounds.owner == Bounds::Owner::nobody &&
                       address.value < launch.firmware.arguments.address;
  if (is_null || address.value + uint64_t{bytes} > bank.bytes + (is_write ? 0 : bytes - 1))
    stop(launch, overrun(thread, bank, {address.value, bytes}, bounds, is_write));
  if (is_own && bounds.owner == Bounds::Owner::buffer) {
    thread.recent_bounds = bounds;
    thread.recent_base = address.base;
  }
  return bounds;
}

bool starts_a_buffer(LaunchState& launch, const CoreState& core, uint32_t address) {
  return launch.memory.allocations(BufferType::dram).contains(address) ||
         launch.memory.allocations(BufferType::l1).contains(address) ||
         std::ranges::count(core.plan.buffers, address, &LocalBuffer::address) > 0;
}

}  // namespace

void CheckedRead::copy_to(LaunchState& launch, uint8_t* data, Mark* marks) const {
  const uint32_t present = std::min<uint64_t>(bytes, bank->bytes - address);
  std::memmove(data, bank->data + address, present);
  const uint32_t before = in_bounds.address - address;
  Mark* const first = marks + before;
  Mark* const last = first + in_bounds.bytes;
  std::memmove(first, bank->marks + in_bounds.address, in_bounds.bytes);
  std::memset(marks, beyond, before);
  std::memset(last, beyond, bytes - before - in_bounds.bytes);
  if (std::memchr(first, kStale, in_bounds.bytes) == nullptr) return;
  const Place place(*launch.thread_by_id[thread], site);
  const Mark origin = origin_of(launch, place, FindingKind::uninitialised, [&] {
    return finding_at(place, FindingKind::uninitialised, "read",
                      fmt::format("reads bytes at {:#x} in {} that no kernel has written.",
                                  address + (std::find(first, last, kStale) - marks), bank->name));
  });
  std::replace(first, last, kStale, origin);
}

void check_for_races(LaunchState& launch, Thread& thread, const Bank& bank, Span span,
                     AccessId access) {
  if (bank.type == BufferType::l1 && span.address < launch.firmware.arguments.end()) return;
  const CoreState* core = launch.core_by_bank[bank.index];
  for (const History::Conflict& conflict :
       launch.history.touch(bank.index, span.address, span.bytes, access, thread.clock)) {
    if (core == nullptr || !core->signals.contains(conflict.address & ~3U))
      report_conflict(launch, bank, conflict, access, thread.clock);
  }
}

CheckedRead check_read(LaunchState& launch, Thread& thread, const Bank& bank, Word address,
                       uint32_t bytes, AccessId access) {
  const Bounds bounds = checked_bounds(launch, thread, bank, address, bytes, false);
  if (bounds.buffer != nullptr && bounds.buffer->id)
    thread.buffers_read |= uint64_t{1} << *bounds.buffer->id;
  CheckedRead read{.bank = &bank,
                   .address = address.value,
                   .bytes = bytes,
                   .in_bounds = part_within(bounds, {address.value, bytes}),
                   .thread = thread.id,
                   .site = thread.processor.site()};
  if (read.in_bounds.bytes < bytes) {
    read.beyond = origin_of(launch, thread, FindingKind::out_of_bounds, [&] {
      Finding finding = overrun(thread, bank, {address.value, bytes}, bounds, false);
      launch.result.warnings.push_back(finding);
      return finding;
    });
  }
  if (access != 0) check_for_races(launch, thread, bank, read.in_bounds, access);
  return read;
}

uint32_t check_write(LaunchState& launch, Thread& thread, const Bank& bank, Word address,
                     uint32_t bytes, AccessId access) {
  const Bounds bounds = checked_bounds(launch, thread, bank, address, bytes, true);
  const uint32_t inside = std::min(bytes, bounds.room_from(address.value));
  if (inside < bytes && is_news(launch, FindingKind::out_of_bounds, thread))
    report(launch, overrun(thread, bank, {address.value, bytes}, bounds, true));
  if (bounds.owner == Bounds::Owner::tensor)
    launch.written_tensors.emplace(bank.type, bounds.address);
  check_for_races(launch, thread, bank, {address.value, inside}, access);
  return inside;
}

AccessId immediate_access(LaunchState& launch, Thread& thread, AccessKind kind) {
  const Site site = thread.processor.site();
  const Moment now = thread.now();
  AccessId& recent = thread.recent_accesses[site.pc / 4 % thread.recent_accesses.size()];
  const Access& last = launch.history[recent];
  if (last.site != site || last.end.epoch != now.epoch || last.kind != kind)
    recent = launch.history.add({.kind = kind, .site = site, .start = now, .end = now});
  return recent;
}

Word load_from_l1(LaunchState& launch, Thread& thread, Word address, uint32_t bytes) {
  CoreState& core = thread.core;
  const bool is_reserved = address.value < launch.firmware.arguments.end();
  if (!is_reserved && thread.processor.image().is_poll(thread.processor.site().pc))
    signal_at(launch, core, address.value);
  const auto signal = core.signals.find(address.value & ~3U);
  const bool is_signal = signal != core.signals.end();
  if (is_signal) acquire(launch, thread, signal->second);
  const AccessId access =
      is_reserved || is_signal ? 0 : immediate_access(launch, thread, AccessKind::load);
  Word word;
  check_read(launch, thread, core.l1, address, bytes, access)
      .copy_to(launch, reinterpret_cast<uint8_t*>(&word.value),
               reinterpret_cast<Mark*>(&word.marks));
  // Every address that a kernel has of a tensor or circular buffer comes from here.
  if (is_reserved && word.value >= launch.firmware.arguments.end() &&
      starts_a_buffer(launch, core, word.value))
    word.base = word.value;
  return word;
}

void store_to_l1(LaunchState& launch, Thread& thread, Word address, uint32_t bytes, Word word) {
  CoreState& core = thread.core;
  const AccessId access = immediate_access(launch, thread, AccessKind::store);
  if (check_write(launch, thread, core.l1, address, bytes, access) < bytes) return;
  if (launch.firmware.arguments.holds(address.value) || core.signals.contains(address.value & ~3U))
    store_to_signal(launch, thread, {address.value, bytes}, {access, word.value});
  std::memcpy(core.l1.data + address.value, &word.value, bytes);
  std::memcpy(core.l1.marks + address.value, &word.marks, bytes);
  core.wake();
}

}  // namespace tilecheck::metal
