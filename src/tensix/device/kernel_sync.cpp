// Circular buffers and semaphores, as a kernel uses them.

#include <fmt/format.h>

#include <algorithm>

#include "tensix/device/launch_state.hpp"

namespace tilecheck {

void Kernel::claim_end(CbIndex cb, bool as_producer, int64_t pages, CallSite source) {
  const CircularBufferSpec& spec = state_->program.circular_buffers.at(cb);
  CircularBufferState& buffer = state_->buffers[state_->buffer_index(slot_, cb)];
  const auto misuse = [&](const char* detail, const std::string& what) {
    fail(FindingKind::circular_buffer, detail, what, source, std::nullopt, spec.name);
  };
  if (spec.scratch) misuse("scratch", fmt::format("uses the scratch \"{}\" as a queue", spec.name));
  const Kernel*& owner = as_producer ? buffer.producer : buffer.consumer;
  if (owner != nullptr && owner != this) {
    misuse("shared_end",
           fmt::format("is a second {} of \"{}\", beside {}", as_producer ? "producer" : "consumer",
                       spec.name, owner->label()));
  }
  owner = this;
  const int64_t position =
      (as_producer ? buffer.pushed : buffer.popped) % std::max<int64_t>(spec.pages, 1);
  if (pages < 1 || position + pages > spec.pages) {
    misuse("overshoot", fmt::format("asks for {} pages from page {} of \"{}\", which wraps at {}",
                                    pages, position, spec.name, spec.pages));
  }
}

Kernel::Wait Kernel::begin_wait(Awaited awaited) {
  awaited_ = awaited;
  return {this};
}

Kernel::Wait Kernel::reserve_back(CbIndex cb, int64_t pages, CallSite source) {
  claim_end(cb, true, pages, source);
  return begin_wait({WaitKind::space, cb, pages, source});
}

Kernel::Wait Kernel::wait_front(CbIndex cb, int64_t pages, CallSite source) {
  claim_end(cb, false, pages, source);
  return begin_wait({WaitKind::pages, cb, pages, source});
}

Kernel::Wait Kernel::semaphore_wait(int64_t semaphore, int64_t value, CallSite source) {
  if (semaphore < 0 || semaphore >= state_->program.semaphores) {
    fail(FindingKind::out_of_bounds, "semaphore",
         fmt::format("waits for semaphore {}, which does not exist", semaphore), source);
  }
  return begin_wait(
      {WaitKind::semaphore, slot_ * state_->program.semaphores + semaphore, value, source});
}

bool Kernel::wait_is_over() const {
  if (awaited_.kind == WaitKind::nothing) return true;
  if (awaited_.kind == WaitKind::semaphore)
    return state_->semaphores[awaited_.object].value == awaited_.count;
  const CircularBufferState& buffer = state_->buffers[state_->buffer_index(slot_, awaited_.object)];
  const int64_t filled = buffer.pushed - buffer.popped;
  const int64_t capacity = state_->program.circular_buffers[awaited_.object].pages;
  return awaited_.count <= (awaited_.kind == WaitKind::pages ? filled : capacity - filled);
}

bool Kernel::may_go_on() { return wait_is_over() && !state_->random.one_in(4); }

int64_t Kernel::finish_wait() {
  const Awaited awaited = std::exchange(awaited_, {});
  if (awaited.kind == WaitKind::semaphore) {
    state_->order.acquire(index_, state_->semaphores[awaited.object].channel);
    return awaited.count;
  }
  const CircularBufferSpec& spec = state_->program.circular_buffers[awaited.object];
  CircularBufferState& buffer = state_->buffers[state_->buffer_index(slot_, awaited.object)];
  const bool producing = awaited.kind == WaitKind::space;
  const int64_t front = producing ? buffer.pushed : buffer.popped;
  int64_t& until = producing ? buffer.reserved_until : buffer.waited_until;
  until = std::max(until, front + awaited.count);
  for (int64_t page = 0; page < awaited.count; ++page) {
    state_->order.acquire(index_, buffer.first_channel + front % spec.pages + page);
  }
  return state_->cb_addresses[awaited.object] + front % spec.pages * spec.page_bytes;
}

void Kernel::push_back(CbIndex cb, int64_t pages, CallSite source) {
  claim_end(cb, true, pages, source);
  const CircularBufferSpec& spec = state_->program.circular_buffers[cb];
  CircularBufferState& buffer = state_->buffers[state_->buffer_index(slot_, cb)];
  if (buffer.pushed + pages > buffer.reserved_until) {
    fail(FindingKind::circular_buffer, "unreserved",
         fmt::format("pushes more of \"{}\" than it reserved", spec.name), source, std::nullopt,
         spec.name);
  }
  const int64_t first = buffer.pushed % spec.pages;
  check_not_in_flight(state_->cb_addresses[cb] + first * spec.page_bytes, pages * spec.page_bytes,
                      false, "pushes", source);
  for (int64_t page = 0; page < pages; ++page)
    state_->order.release(index_, buffer.first_channel + first + page);
  buffer.pushed += pages;
  buffer.source = source;
  state_->stirred_slots.push_back(slot_);
}

void Kernel::pop_front(CbIndex cb, int64_t pages, CallSite source) {
  claim_end(cb, false, pages, source);
  const CircularBufferSpec& spec = state_->program.circular_buffers[cb];
  CircularBufferState& buffer = state_->buffers[state_->buffer_index(slot_, cb)];
  if (buffer.popped + pages > buffer.waited_until) {
    fail(FindingKind::circular_buffer, "unawaited",
         fmt::format("pops more of \"{}\" than it waited for", spec.name), source, std::nullopt,
         spec.name);
  }
  const int64_t first = buffer.popped % spec.pages;
  const int64_t address = state_->cb_addresses[cb] + first * spec.page_bytes;
  check_not_in_flight(address, pages * spec.page_bytes, true, "pops", source);
  // What is left there must not pass for the next page's data.
  state_->memory.at(BufferType::l1, core(), address).undefine(pages * spec.page_bytes);
  for (int64_t page = 0; page < pages; ++page)
    state_->order.release(index_, buffer.first_channel + first + page);
  buffer.popped += pages;
  state_->stirred_slots.push_back(slot_);
}

void Kernel::semaphore_increment(int64_t core, int64_t semaphore, CallSite source) {
  const int64_t slot =
      core >= 0 && core < std::ssize(state_->slot_of_core) ? state_->slot_of_core[core] : -1;
  if (slot < 0 || semaphore < 0 || semaphore >= state_->program.semaphores) {
    fail(FindingKind::out_of_bounds, "semaphore",
         fmt::format("signals semaphore {} of core {}, which the program lacks", semaphore, core),
         source);
  }
  SemaphoreState& target = state_->semaphores[slot * state_->program.semaphores + semaphore];
  ++target.value;
  state_->order.release(index_, target.channel);
  state_->stirred_slots.push_back(slot);
  spend(state_->chip.barrier_cycles);
}

std::string Kernel::describe_wait() const {
  std::string what;
  if (awaited_.kind == WaitKind::semaphore) {
    what =
        fmt::format("semaphore {} to be {}; it is {}", awaited_.object % state_->program.semaphores,
                    awaited_.count, state_->semaphores[awaited_.object].value);
  } else {
    const CircularBufferState& buffer =
        state_->buffers[state_->buffer_index(slot_, awaited_.object)];
    what = fmt::format("{} {} of \"{}\"; {} pushed and {} popped so far", awaited_.count,
                       awaited_.kind == WaitKind::space ? "free page(s)" : "page(s)",
                       state_->program.circular_buffers[awaited_.object].name, buffer.pushed,
                       buffer.popped);
  }
  return fmt::format("waits for {}", what);
}

}  // namespace tilecheck
