// A kernel's L1 accesses and NoC transfers, with the sanitizer's checks on them.

#include <fmt/format.h>

#include "device/launch_state.hpp"

namespace tilecheck {
namespace {

bool holds(const Buffer& buffer, NocAddress place, int64_t bytes) {
  return buffer.type() == place.type && place.address >= buffer.address &&
         place.address + bytes <= buffer.end() && buffer.banks[place.bank];
}

const char* verb(bool is_write) { return is_write ? "writes" : "reads"; }

}  // namespace

const Kernel::Transfer* Kernel::InFlight::touching(int64_t address, int64_t bytes) const {
  if (address >= high || address + bytes <= low) return nullptr;
  for (const Transfer& transfer : transfers) {
    if (address < transfer.local_address + transfer.bytes &&
        transfer.local_address < address + bytes)
      return &transfer;
  }
  return nullptr;
}

void Kernel::check_not_in_flight(int64_t address, int64_t bytes, bool is_write, const char* action,
                                 Source source) const {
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

void Kernel::fail_outside(NocAddress place, int64_t bytes, bool is_write, Source source) const {
  const Launch& launch = state_->launch;
  std::string what = fmt::format("{} {} bytes at {:#x} in {}", verb(is_write), bytes, place.address,
                                 state_->bank_name(place.type, place.bank));
  const Buffer* nearest = nullptr;
  const auto consider = [&](const Buffer& buffer) {
    const auto distance = [&](const Buffer& b) {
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

Kernel::Target Kernel::resolve_circular_buffer(CbIndex cb, NocAddress place, int64_t bytes,
                                               Source source) {
  const CircularBufferSpec& spec = state_->program.circular_buffers[cb];
  const size_t index = state_->buffer_index(state_->slot_of_core[place.bank], cb);
  CircularBufferState& buffer = state_->buffers[index];
  const int64_t offset = place.address - state_->cb_addresses[cb];
  const auto within = [&](int64_t front, int64_t until) {
    const int64_t begin = front % spec.pages * spec.page_bytes;
    return offset >= begin && offset + bytes <= begin + (until - front) * spec.page_bytes;
  };
  const bool allowed =
      spec.scratch ? offset + bytes <= spec.page_bytes
                   : (buffer.producer == this && within(buffer.pushed, buffer.reserved_until)) ||
                         (buffer.consumer == this && within(buffer.popped, buffer.waited_until));
  if (!allowed) {
    fail(FindingKind::out_of_bounds, "circular_buffer",
         fmt::format("touches bytes {} to {} of \"{}\" ({} x {} bytes), beyond {}", offset,
                     offset + bytes, spec.name, spec.pages, spec.page_bytes,
                     spec.scratch ? "its end" : "the pages that it holds"),
         source, place.address, spec.name);
  }
  Target target{state_->memory.at(BufferType::l1, place.bank, place.address)};
  if (!spec.scratch) return target;

  if (buffer.user != nullptr && buffer.user != this &&
      (buffer.transfers_in_flight > 0 ||
       !state_->order.sees(index_, buffer.user->index_, buffer.user_epoch))) {
    fail(FindingKind::race, "scratch",
         fmt::format("uses \"{}\" of {}, and nothing orders that after its use by {} at {}",
                     spec.name, state_->bank_name(BufferType::l1, place.bank), buffer.user->label(),
                     to_text(buffer.source)),
         source, place.address, spec.name);
  }
  buffer.user = this;
  buffer.user_epoch = state_->order.epoch(index_);
  buffer.source = source;
  target.scratch = index;
  return target;
}

Kernel::Target Kernel::resolve(NocAddress place, int64_t bytes, bool is_write, Source source) {
  if (bytes <= 0 || place.bank < 0 || place.bank >= state_->chip.bank_count(place.type)) {
    fail_outside(place, bytes, is_write, source);
  }
  const std::vector<int64_t>& starts = state_->cb_addresses;
  if (place.type == BufferType::l1 && place.address >= starts.front() &&
      place.address < starts.back() && state_->slot_of_core[place.bank] >= 0) {
    CbIndex cb = 0;
    while (starts[cb + 1] <= place.address) ++cb;
    return resolve_circular_buffer(cb, place, bytes, source);
  }
  if (holds(*state_->launch.output, place, bytes)) {
    return {.bytes = state_->memory.at(place.type, place.bank, place.address),
            .access = state_->order.start(
                {place.bank, place.address, place.address + bytes, is_write, index_, source})};
  }
  for (const DeviceTensor& input : state_->launch.inputs) {
    if (!holds(*input, place, bytes)) continue;
    if (is_write) {
      fail(FindingKind::out_of_bounds, "input",
           fmt::format("writes {} bytes at {:#x} in {}, which belong to its input {}", bytes,
                       place.address, state_->bank_name(place.type, place.bank),
                       in_quotes(input->name)),
           source, place.address, input->name);
    }
    return {state_->memory.at(place.type, place.bank, place.address)};
  }
  fail_outside(place, bytes, is_write, source);
}

Kernel::Target Kernel::resolve_local(int64_t address, int64_t bytes, bool is_write, Source source) {
  check_not_in_flight(address, bytes, is_write, verb(is_write), source);
  return resolve({BufferType::l1, core(), address}, bytes, is_write, source);
}

void Kernel::check_transfer(NocAddress from, NocAddress to, int64_t bytes, Source source) const {
  const int64_t alignment = state_->chip.alignment(from.type);
  if (((from.address - to.address) & (alignment - 1)) == 0) return;
  fail(FindingKind::misaligned_transfer, std::string(name_of(from.type)),
       fmt::format(
           "moves {} bytes from {:#x} in {} to {:#x} in {}, but the addresses must agree modulo {}",
           bytes, from.address, state_->bank_name(from.type, from.bank), to.address,
           state_->bank_name(to.type, to.bank), alignment),
       source, from.address);
}

void Kernel::issue(InFlight& list, Transfer transfer) {
  for (const size_t scratch : {transfer.from.scratch, transfer.to.scratch}) {
    if (scratch != kNone) ++state_->buffers[scratch].transfers_in_flight;
  }
  transfer.landed = state_->random.one_in(4);
  if (transfer.landed) transfer.to.bytes.copy_from(transfer.from.bytes, transfer.bytes);
  list.low = std::min(list.low, transfer.local_address);
  list.high = std::max(list.high, transfer.local_address + transfer.bytes);
  if (list.transfers.empty()) list.transfers.reserve(16);
  list.transfers.push_back(transfer);
}

void Kernel::noc_read(NocAddress from, int64_t to, int64_t bytes, Source source) {
  const Target far = resolve(from, bytes, false, source);
  const Target near = resolve_local(to, bytes, true, source);
  check_transfer(from, {BufferType::l1, core(), to}, bytes, source);
  spend(state_->cost.transfer(from.type, from.bank, from.address, bytes, false));
  issue(reads_, {far, near, to, bytes, false, source});
}

void Kernel::noc_write(int64_t from, NocAddress to, int64_t bytes, Source source) {
  const Target near = resolve_local(from, bytes, false, source);
  const Target far = resolve(to, bytes, true, source);
  check_transfer({BufferType::l1, core(), from}, to, bytes, source);
  spend(state_->cost.transfer(to.type, to.bank, to.address, bytes, true));
  issue(writes_, {near, far, from, bytes, false, source});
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

Window Kernel::read_l1(int64_t address, int64_t bytes, Source source) {
  // An empty window touches nothing, but still needs an address for the C library's sake.
  const Bytes start = bytes == 0 ? state_->memory.at(BufferType::l1, core(), 0)
                                 : resolve_local(address, bytes, false, source).bytes;
  return {*this, start, address, bytes, false, source};
}

Window Kernel::write_l1(int64_t address, int64_t bytes, Source source) {
  if (bytes == 0)
    return {*this, state_->memory.at(BufferType::l1, core(), 0), address, 0, true, source};
  return {*this, resolve_local(address, bytes, true, source).bytes, address, bytes, true, source};
}

void Kernel::copy_l1(int64_t from, int64_t to, int64_t bytes, Source source) {
  const Bytes origin = resolve_local(from, bytes, false, source).bytes;
  resolve_local(to, bytes, true, source).bytes.copy_from(origin, bytes);
  spend(static_cast<double>(bytes) / sizeof(uint32_t) / state_->chip.lanes_per_cycle + 1);
}

void Kernel::discard_l1(int64_t address, int64_t bytes, Source source) {
  resolve_local(address, bytes, true, source);
  state_->memory.scramble(BufferType::l1, core(), address, bytes, state_->random.next());
}

}  // namespace tilecheck
