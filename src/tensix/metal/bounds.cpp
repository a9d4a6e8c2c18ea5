#include "tensix/metal/accesses.hpp"

namespace tilecheck::metal {
namespace {

/// The buffers that could be meant, of which it keeps the one that reaches furthest.
class Candidates {
 public:
  /// With `by_base`, only those that start at the address's base.
  Candidates(Word address, bool by_base) : address_(address), by_base_(by_base) {}

  const Bounds& best() const { return best_; }
  bool has_any() const { return best_.owner != Bounds::Owner::nobody; }

  void offer(const Bounds& bounds) {
    const bool fits = by_base_ ? bounds.address == address_.base : bounds.holds(address_.value);
    if (fits && (!has_any() || bounds.end() > best_.end())) best_ = bounds;
  }

  void offer_buffers(const CoreState* core) {
    if (core == nullptr) return;
    for (const LocalBuffer& buffer : core->plan.buffers)
      offer({buffer, Bounds::Owner::buffer, &buffer});
  }

  void offer_tensor(const ChipMemory& memory, const Allocation* tensor, const Bank& bank) {
    if (tensor != nullptr && tensor->type == bank.type)
      offer({{tensor->address, memory.bytes_in(*tensor, bank)}, Bounds::Owner::tensor});
  }

 private:
  Word address_;
  bool by_base_;
  Bounds best_;
};

Bounds firmware_bounds(const Firmware& firmware, uint32_t address, bool is_write) {
  // The first words are left out, to catch null pointers.
  constexpr uint32_t kFirstReadable = 16;
  const auto owned = [](Span span) { return Bounds{span, Bounds::Owner::firmware}; };
  if (firmware.arguments.holds(address)) return owned(firmware.arguments);
  if (!is_write && address >= kFirstReadable)
    return owned({kFirstReadable, firmware.arguments.address - kFirstReadable});
  for (const Span& span : firmware.writable) {
    if (span.holds(address)) return owned(span);
  }
  return {};
}

}  // namespace

Bounds bounds_of(LaunchState& launch, const Thread& thread, const Bank& bank, Word address,
                 bool is_write) {
  ChipMemory& memory = launch.memory;
  const bool is_l1 = bank.type == BufferType::l1;
  const auto search = [&](bool by_base) {
    Candidates candidates(address, by_base);
    if (is_l1) candidates.offer_buffers(launch.core_by_bank[bank.index]);
    // A multicast also reaches idle cores, which have no such buffer.
    if (is_l1 && &bank != &thread.core.l1) candidates.offer_buffers(&thread.core);
    const uint32_t place = by_base ? address.base : address.value;
    candidates.offer_tensor(memory, memory.allocation_at(bank.type, place), bank);
    if (memory.moved() && !is_write) candidates.offer_tensor(memory, &*memory.moved(), bank);
    return candidates;
  };
  if (address.base != 0) {
    if (const Candidates named = search(true); named.has_any()) return named.best();
  }
  if (is_l1 && address.value < launch.firmware.arguments.end())
    return firmware_bounds(launch.firmware, address.value, is_write);
  if (const Candidates around = search(false); around.has_any()) return around.best();
  if (const Allocation* tensor = memory.allocation_at(bank.type, address.value))
    return {{tensor->address, memory.bytes_in(*tensor, bank)}, Bounds::Owner::tensor};
  if (memory.knows_allocations()) return {};
  return {{0, static_cast<uint32_t>(bank.bytes)}, Bounds::Owner::tensor};
}

}  // namespace tilecheck::metal
