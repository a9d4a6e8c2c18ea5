// What the chip does when a processor stops.

#include "tensix/metal/thread.hpp"

#include <fmt/format.h>

#include <bit>

#include "tensix/metal/accesses.hpp"
#include "tensix/metal/circular_buffers.hpp"
#include "tensix/metal/complaints.hpp"
#include "tensix/metal/coprocessor.hpp"
#include "tensix/metal/helpers.hpp"
#include "tensix/metal/noc_registers.hpp"

namespace tilecheck::metal {
namespace {

constexpr uint32_t kWallClock = 0xffb1'21f0;
constexpr uint64_t kLongestLoopOfAWait = 40;

/// Debug, overlay and coprocessor registers. They keep what is stored, and do nothing.
bool is_other_register(uint32_t address) {
  return address - 0xffb1'0000 < 0x7'0000 || address - 0xffe0'0000 < 0x10'0000;
}

[[noreturn]] void stop_at_wild_address(LaunchState& launch, const Thread& thread,
                                       const char* verb) {
  const uint32_t address = thread.processor.address().value;
  const bool is_stack = kPrivateBase - address < kPrivateBytes;
  Finding finding = finding_at(
      thread, FindingKind::out_of_bounds, "pointer",
      fmt::format("{} {:#x}, where {}.", verb, address,
                  is_stack ? "its stack has overflowed" : "there is no memory for that"));
  finding.address = address;
  stop(launch, std::move(finding));
}

/// It looks for a cycle of any length by keeping the state at every load whose count is a power
/// of 2.
bool is_spinning(Thread& thread) {
  const Processor& processor = thread.processor;
  SpinWatch& watch = thread.watch;
  const auto values = std::span(processor.registers()).first<32>();
  if (std::exchange(watch.changes, processor.changes()) != processor.changes()) watch.loads = 0;
  if (++watch.loads < 2) return false;
  if (watch.loads > 2 && watch.pc == processor.site().pc &&
      std::ranges::equal(values, watch.registers, {}, &Word::value))
    return true;
  if (std::has_single_bit(watch.loads)) {
    watch.pc = processor.site().pc;
    std::ranges::transform(values, watch.registers.begin(), &Word::value);
  }
  return false;
}

std::optional<Word> load_register(LaunchState& launch, Thread& thread, uint32_t address) {
  if (is_noc_register(address)) return load_noc_register(launch, thread, address);
  if (const auto counter = counter_register_at(launch, address))
    return Word{load_counter(thread, *counter)};
  if (is_mailbox(address)) return read_mailbox(thread, address);
  if (address == kWallClock) return Word{static_cast<uint32_t>(thread.processor.executed() * 64)};
  if (address == kWallClock + 8)
    return Word{static_cast<uint32_t>(thread.processor.executed() >> 26)};
  if (!is_other_register(address)) stop_at_wild_address(launch, thread, "loads from");
  if (const auto signal = thread.core.signals.find(address); signal != thread.core.signals.end())
    thread.clock.join(signal->second.clock);
  return thread.core.other_registers[address];
}

bool serve_load(LaunchState& launch, Thread& thread) {
  const Word address = thread.processor.address();
  const uint32_t bytes = thread.processor.instruction().bytes;
  std::optional<Word> word = Word{};
  if (const uint32_t offset = address.value - kBootL1Base;
      offset < launch.firmware.boot_l1.size()) {
    std::memcpy(&word->value, &launch.firmware.boot_l1[offset], bytes);
  } else if (is_spinning(thread)) {
    return false;
  } else if (address.value < thread.core.l1.bytes) {
    word = load_from_l1(launch, thread, address, bytes);
  } else {
    word = load_register(launch, thread, address.value);
  }
  if (word) thread.processor.finish_load(*word);
  return word.has_value();
}

bool serve_store(LaunchState& launch, Thread& thread) {
  const Word address = thread.processor.address();
  const Word word = thread.processor.stored_word();
  thread.watch.loads = 0;
  thread.polled_site = {};
  if (address.value < thread.core.l1.bytes) {
    store_to_l1(launch, thread, address, thread.processor.instruction().bytes, word);
  } else if (is_noc_register(address.value)) {
    store_noc_register(launch, thread, address.value, word);
  } else if (const auto counter = counter_register_at(launch, address.value)) {
    report_use(launch, thread, worst_of(word.marks));
    store_counter(launch, thread, *counter, word.value);
  } else if (address.value == kTensixInstructions) {
    if (!push_tensix_instruction(thread, word.value)) return false;
  } else if (is_mailbox(address.value)) {
    write_mailbox(thread, address.value, word);
  } else if (is_other_register(address.value)) {
    thread.core.other_registers[address.value] = word;
    thread.core.signals.try_emplace(address.value, Signal{Clock(thread.core.index)})
        .first->second.clock.join(thread.release());
    thread.core.wake();
  } else {
    stop_at_wild_address(launch, thread, "stores to");
  }
  thread.processor.step_over();
  return true;
}

bool serve_call(LaunchState& launch, Thread& thread) {
  Processor& processor = thread.processor;
  thread.watch.loads = 0;
  thread.polled_site = {};
  switch (processor.service()) {
    case Service::ready: thread.status = Thread::Status::ready; break;
    case Service::exit:
      thread.status = Thread::Status::done;
      thread.core.wake();
      return true;
    case Service::abort:
      stop(launch, finding_at(thread, FindingKind::device_error, "abort", "aborts."));
    case Service::expect_pages: thread.expected_pages = processor.argument(1).value; break;
    default:
      if (!run_helper(processor) && !serve_compute(launch, thread)) return false;
  }
  processor.step_over();
  return true;
}

[[noreturn]] void stop_at_fault(LaunchState& launch, const Thread& thread, Stop fault) {
  using enum FindingKind;
  const Processor& processor = thread.processor;
  switch (fault) {
    case Stop::misaligned:
      stop(launch,
           finding_at(thread, misaligned_transfer, "pointer",
                      fmt::format("takes {0} bytes at {1:#x}, which is no multiple of {0}. The "
                                  "chip would round the address down.",
                                  processor.instruction().bytes, processor.address().value)));
    case Stop::jump_to_itself: stop(launch, finding_at(thread, hang, "loop", "loops for ever."));
    case Stop::wild_jump:
      stop(launch,
           finding_at(thread, out_of_bounds, "jump", "jumps to an address that holds no code."));
    case Stop::breakpoint:
      stop(launch, finding_at(thread, device_error, "assertion", "fails an assertion."));
    default:
      stop(launch, finding_at(thread, device_error, "trap",
                              "reaches a trap or an instruction that is not RV32IM. The compiler "
                              "puts traps where behaviour is undefined."));
  }
}

}  // namespace

bool Thread::polls_again() {
  const bool is_same_load = std::exchange(polled_site, processor.site()) == processor.site();
  const uint64_t since = processor.executed() - std::exchange(polled_at, processor.executed());
  return is_same_load && since <= kLongestLoopOfAWait;
}

void CoreState::wake() {
  for (Thread* thread : threads) {
    if (thread == nullptr) continue;
    thread->watch.loads = 0;
    if (thread->status == Thread::Status::parked) thread->status = Thread::Status::running;
  }
}

const LocalBuffer* CoreState::circular_buffer(uint32_t id) const {
  const auto found = std::ranges::find(plan.buffers, id, &LocalBuffer::id);
  return found == plan.buffers.end() ? nullptr : &*found;
}

void run_thread(LaunchState& launch, Thread& thread, uint64_t instructions) {
  Processor& processor = thread.processor;
  const uint64_t limit = processor.executed() + instructions;
  while (thread.status == Thread::Status::running) {
    bool goes_on = true;
    switch (const Stop stop = processor.run(limit)) {
      case Stop::out_of_time: return;
      case Stop::load: goes_on = serve_load(launch, thread); break;
      case Stop::store: goes_on = serve_store(launch, thread); break;
      case Stop::service: goes_on = serve_call(launch, thread); break;
      case Stop::doubt:
        report_use(launch, thread, processor.doubtful_mark());
        processor.dismiss_doubt();
        break;
      default: stop_at_fault(launch, thread, stop);
    }
    if (!goes_on) thread.status = Thread::Status::parked;
  }
}

std::string wait_text(const LaunchState& launch, const Thread& thread) {
  const Opcode opcode = thread.processor.instruction().opcode;
  if (opcode == Opcode::store) return "waits for a Tensix semaphore";
  if (opcode == Opcode::ecall) {
    return thread.role() == Role::pack
               ? "waits for math to commit the destination registers"
               : "waits with math for pack to release the destination registers";
  }
  const uint32_t address = thread.processor.address().value;
  if (is_noc_register(address)) return noc_wait_text(address);
  if (const auto counter = counter_register_at(launch, address))
    return counter_wait_text(thread, *counter);
  if (is_mailbox(address)) return "waits for a message in its mailbox";
  if (address >= thread.core.l1.bytes)
    return fmt::format("waits for the register at {:#x} to change", address);
  if (address < launch.firmware.arguments.address) return noc_wait_text(0);
  return fmt::format("waits for the semaphore at {:#x} to change from {}", address,
                     thread.core.l1.word_at(address));
}

}  // namespace tilecheck::metal
