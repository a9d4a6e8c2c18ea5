// A kernel's L1 accesses and NoC transfers, with the sanitizer's checks on them.

#include <fmt/format.h>

#include <algorithm>

#include "tensix/device/launch_state.hpp"

namespace tilecheck {
namespace {

const char* verb(bool is_write) { return is_write ? "writes" : "reads"; }

}  // namespace

const Kernel::Transfer* Kernel::InFlight::touching(int64_t address, int64_t bytes) const {
  if (!may_touch(address, bytes)) return nullptr;
  for (const Transfer& transfer : transfers) {
    if (address < transfer.local_address + transfer.bytes &&
        transfer.local_address < address + bytes)
      return &transfer;
  }
  return nullptr;
}

[[gnu::noinline]] void Kernel::check_not_in_flight(int64_t address, int64_t bytes, bool is_write,
                                                   const char* action, CallSite source) const {
  // Another kernel's transfers are ordered by the buffer's handover, or else they are a race.
  const Transfer* read = reads_.touching(address, bytes);
  const Transfer* transfer = read == nullptr && is_write ? writes_.touching(address, bytes) : read;
  if (transfer == nullptr) return;
  const char* direction = read != nullptr ? "read" : "write";
  fail(FindingKind::missing_barrier, direction,
       fmt::format("{} {} bytes at {:#x} with no {} barrier since the transfer issued at {}",
                   action, bytes, address, direction, to_text(transfer->source)),
       source, address);
}

void Kernel::fail_outside(NocAddress place, int64_t bytes, bool is_write, CallSite source) const {
  const Launch& launch = state_->launch;
  for (const TensorExtent& tensor : state_->tensors) {
    if (!tensor.holds(place, bytes) || bytes <= 0) continue;
    fail(FindingKind::out_of_bounds, "input",
         fmt::format("writes {} bytes at {:#x} in {}, which belong to its input {}", bytes,
                     place.address, state_->bank_name(place.type, place.bank),
                     in_quotes(tensor.buffer->name)),
         source, place.address, tensor.buffer->name);
  }
  std::string what = fmt::format("{} {} bytes at {:#x} in {}", verb(is_write), bytes, place.address,
                                 state_->bank_name(place.type, place.bank));
  const PlacedTensor* nearest = nullptr;
  const auto consider = [&](const PlacedTensor& buffer) {
    const auto distance = [&](const PlacedTensor& b) {
      return std::max(b.address - place.address, place.address - b.end());
    };
    if (buffer.type() == place.type &&
        (nearest == nullptr || distance(buffer) < distance(*nearest)))
      nearest = &buffer;
  };
  consider(*launch.output);
  for (const DeviceTensor& input : launch.inputs) consider(*input);
  what += ", outside the program's buffers";
  if (nearest != nullptr) {
    const bool has_bank =
        place.bank >= 0 && place.bank < std::ssize(nearest->banks) && nearest->banks[place.bank];
    what += fmt::format("; {} lies at {:#x} to {:#x}{}", in_quotes(nearest->name), nearest->address,
                        nearest->end(), has_bank ? "" : " of other banks");
  }
  fail(FindingKind::out_of_bounds, is_write ? "write" : "read", what, source, place.address,
       nearest != nullptr ? nearest->name : "");
}

[[gnu::noinline]] void Kernel::check_holds_pages(CbIndex cb, const CircularBufferState& buffer,
                                                 int64_t address, int64_t bytes,
                                                 CallSite source) const {
  const CircularBufferSpec& spec = state_->program.circular_buffers[cb];
  const int64_t offset = address - state_->cb_addresses[cb];
  const auto within = [&](int64_t front, int64_t until) {
    const int64_t begin = front % spec.pages * spec.page_bytes;
    return offset >= begin && offset + bytes <= begin + (until - front) * spec.page_bytes;
  };
  if ((buffer.producer == this && within(buffer.pushed, buffer.reserved_until)) ||
      (buffer.consumer == this && within(buffer.popped, buffer.waited_until)))
    return;
  fail(FindingKind::out_of_bounds, "circular_buffer",
       fmt::format("touches bytes {} to {} of \"{}\" ({} x {} bytes), beyond {}", offset,
                   offset + bytes, spec.name, spec.pages, spec.page_bytes,
                   spec.scratch ? "its end" : "the pages that it holds"),
       source, address, spec.name);
}

[[gnu::noinline]] void Kernel::check_scratch_is_free(CbIndex cb, const CircularBufferState& buffer,
                                                     int64_t bank, int64_t address,
                                                     CallSite source) const {
  if (buffer.user == nullptr ||
      (buffer.transfers_in_flight == 0 &&
       state_->order.sees(index_, buffer.user->index_, buffer.user_epoch)))
    return;
  const std::string& name = state_->program.circular_buffers[cb].name;
  fail(FindingKind::race, "scratch",
       fmt::format("uses \"{}\" of {}, and nothing orders that after its use by {} at {}", name,
                   state_->bank_name(BufferType::l1, bank), buffer.user->label(),
                   to_text(buffer.source)),
       source, address, name);
}

inline Kernel::Target Kernel::resolve_circular_buffer(CbIndex cb, int64_t bank, int64_t address,
                                                      int64_t bytes, CallSite source) {
  const size_t index = state_->buffer_index(state_->slot_of_core[bank], cb);
  CircularBufferState& buffer = state_->buffers[index];
  const Bytes start = state_->memory.at(BufferType::l1, bank, address);
  // No kernel holds a page of a scratch, so there this fails.
  if (address + bytes > buffer.scratch_end) {
    check_holds_pages(cb, buffer, address, bytes, source);
    return {start};
  }
  if (buffer.user != this) check_scratch_is_free(cb, buffer, bank, address, source);
  buffer.user = this;
  buffer.user_epoch = state_->order.epoch(index_);
  buffer.source = source;
  return {start, static_cast<uint32_t>(index)};
}

inline Kernel::Target Kernel::resolve(NocAddress place, int64_t bytes, bool is_write,
                                      CallSite source) {
  if (bytes <= 0 || place.bank < 0 || place.bank >= state_->chip.bank_count(place.type)) {
    fail_outside(place, bytes, is_write, source);
  }
  const std::vector<int64_t>& starts = state_->cb_addresses;
  if (place.type == BufferType::l1 && place.address < starts.back() &&
      place.address >= starts.front() && state_->slot_of_core[place.bank] >= 0) {
    // From the end, where the busy scratch usually is.
    CbIndex cb = starts.size() - 2;
    while (starts[cb] > place.address) --cb;
    return resolve_circular_buffer(cb, place.bank, place.address, bytes, source);
  }
  if (state_->tensors.front().holds(place, bytes)) {
    return {.bytes = state_->memory.at(place.type, place.bank, place.address),
            .access = state_->order.start(
                {place.bank, place.address, place.address + bytes, is_write, index_, source})};
  }
  for (size_t input = 1; input < state_->tensors.size() && !is_write; ++input) {
    if (state_->tensors[input].holds(place, bytes))
      return {state_->memory.at(place.type, place.bank, place.address)};
  }
  fail_outside(place, bytes, is_write, source);
}

inline Kernel::Target Kernel::resolve_local(int64_t address, int64_t bytes, bool is_write,
                                            CallSite source) {
  if (reads_.may_touch(address, bytes) || (is_write && writes_.may_touch(address, bytes)))
    check_not_in_flight(address, bytes, is_write, verb(is_write), source);
  return resolve({BufferType::l1, core(), address}, bytes, is_write, source);
}

inline void Kernel::check_transfer(NocAddress from, NocAddress to, int64_t bytes,
                                   CallSite source) const {
  if (((from.address - to.address) & (state_->chip.alignment(from.type) - 1)) != 0)
    fail_misaligned(from, to, bytes, source);
}

void Kernel::fail_misaligned(NocAddress from, NocAddress to, int64_t bytes, CallSite source) const {
  const int64_t alignment = state_->chip.alignment(from.type);
  fail(FindingKind::misaligned_transfer, std::string(name_of(from.type)),
       fmt::format(
           "moves {} bytes from {:#x} in {} to {:#x} in {}, but the addresses must agree modulo {}",
           bytes, from.address, state_->bank_name(from.type, from.bank), to.address,
           state_->bank_name(to.type, to.bank), alignment),
       source, from.address);
}

inline void Kernel::issue(InFlight& list, const Target& from, const Target& to,
                          int64_t local_address, int64_t bytes, CallSite source) {
  if (from.scratch != kNone) ++state_->buffers[from.scratch].transfers_in_flight;
  if (to.scratch != kNone) ++state_->buffers[to.scratch].transfers_in_flight;
  const bool lands = state_->random.one_in(4);
  if (lands) to.bytes.copy_from(from.bytes, bytes);
  list.low = std::min(list.low, local_address);
  list.high = std::max(list.high, local_address + bytes);
  if (list.transfers.empty()) list.transfers.reserve(32);
  list.transfers.push_back({from, to, local_address, bytes, lands, source});
}

[[gnu::flatten]] void Kernel::start_read(BufferType type, int64_t bank, int64_t address, int64_t to,
                                         int64_t bytes, CallSite source) {
  const NocAddress from{type, bank, address};
  const Target far = resolve(from, bytes, false, source);
  const Target near = resolve_local(to, bytes, true, source);
  check_transfer(from, {BufferType::l1, core(), to}, bytes, source);
  spend(state_->cost.transfer(from.type, from.bank, from.address, bytes, false));
  issue(reads_, far, near, to, bytes, source);
}

[[gnu::flatten]] void Kernel::start_write(int64_t from, BufferType type, int64_t bank,
                                          int64_t address, int64_t bytes, CallSite source) {
  const NocAddress to{type, bank, address};
  const Target near = resolve_local(from, bytes, false, source);
  const Target far = resolve(to, bytes, true, source);
  check_transfer({BufferType::l1, core(), from}, to, bytes, source);
  spend(state_->cost.transfer(to.type, to.bank, to.address, bytes, true));
  issue(writes_, near, far, from, bytes, source);
}

void Kernel::land(InFlight& list, bool all) {
  for (Transfer& transfer : list.transfers) {
    if (transfer.landed || (!all && state_->random.one_in(2))) continue;
    transfer.to.bytes.copy_from(transfer.from.bytes, transfer.bytes);
    transfer.landed = true;
  }
}

void Kernel::barrier(InFlight& list) {
  if (list.transfers.empty()) return;
  land(list, true);
  const auto finish = [&](const Target& end) {
    if (end.access != kNone) state_->order.finish(end.access);
    if (end.scratch == kNone) return;
    CircularBufferState& scratch = state_->buffers[end.scratch];
    --scratch.transfers_in_flight;
    scratch.user_epoch = state_->order.epoch(index_);
  };
  for (const Transfer& transfer : list.transfers) {
    finish(transfer.from);
    finish(transfer.to);
  }
  list.transfers.clear();
  list.low = INT64_MAX;
  list.high = 0;
  spend(state_->chip.barrier_cycles);
}

Window Kernel::read_l1(int64_t address, int64_t bytes, CallSite source) {
  // An empty window touches nothing, but still needs an address for the C library's sake.
  const Bytes start = bytes == 0 ? state_->memory.at(BufferType::l1, core(), 0)
                                 : resolve_local(address, bytes, false, source).bytes;
  return {*this, start, address, bytes, false, source};
}

[[gnu::flatten]] Window Kernel::write_l1(int64_t address, int64_t bytes, CallSite source) {
  if (bytes == 0)
    return {*this, state_->memory.at(BufferType::l1, core(), 0), address, 0, true, source};
  return {*this, resolve_local(address, bytes, true, source).bytes, address, bytes, true, source};
}

void Kernel::copy_l1(int64_t from, int64_t to, int64_t bytes, CallSite source) {
  const Bytes origin = resolve_local(from, bytes, false, source).bytes;
  resolve_local(to, bytes, true, source).bytes.copy_from(origin, bytes);
  spend(static_cast<double>(bytes) / sizeof(uint32_t) / state_->chip.lanes_per_cycle + 1);
}

void Kernel::discard_l1(int64_t address, int64_t bytes, CallSite source) {
  resolve_local(address, bytes, true, source);
  state_->memory.scramble(BufferType::l1, core(), address, bytes, state_->random.next());
}

}  // namespace tilecheck
