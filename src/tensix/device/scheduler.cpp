#include <fmt/format.h>

#include <algorithm>

#include "tensix/device/device.hpp"
#include "tensix/device/launch_state.hpp"
#include "tensix/device/program.hpp"

namespace tilecheck {

class Scheduler {
 public:
  Scheduler(const Launch& launch, const Chip& chip, Memory& memory,
            std::pmr::memory_resource& arena, uint64_t seed);

  LaunchCost run();

 private:
  static HappensBefore clocks_for(const Program& program, std::pmr::memory_resource& arena);
  void set_up_core(size_t slot);
  void run_slice(size_t position);
  void wake_stirred();
  void check_finished(const Kernel& kernel) const;
  void check_no_deadlock() const;
  void check_balance() const;
  void check_no_race();

  LaunchState state_;
  std::vector<Kernel*> runnable_;
};

HappensBefore Scheduler::clocks_for(const Program& program, std::pmr::memory_resource& arena) {
  const size_t kernels = program.cores.size() * program.kernels.size();
  return {kernels, std::max<size_t>(program.semaphores > 0 ? kernels : program.kernels.size(), 1),
          arena};
}

Scheduler::Scheduler(const Launch& launch, const Chip& chip, Memory& memory,
                     std::pmr::memory_resource& arena, uint64_t seed)
    : state_{chip,
             launch,
             *launch.program,
             memory,
             arena,
             Random(seed),
             CostMeter(chip),
             clocks_for(*launch.program, arena),
             circular_buffer_addresses(*launch.program, chip)} {
  const Program& program = state_.program;
  const size_t cores = program.cores.size();
  state_.tensors.reserve(launch.inputs.size() + 1);
  state_.tensors.emplace_back(*launch.output);
  for (const DeviceTensor& input : launch.inputs) state_.tensors.emplace_back(*input);
  state_.slot_of_core.assign(chip.bank_count(BufferType::l1), -1);
  // Coroutines and buffers point at the kernels, so the vector must never grow.
  state_.kernels.reserve(cores * program.kernels.size());
  state_.buffers.reserve(cores * program.circular_buffers.size());
  runnable_.reserve(state_.kernels.capacity());
  for (size_t slot = 0; slot < cores; ++slot) set_up_core(slot);
}

void Scheduler::set_up_core(size_t slot) {
  const Program& program = state_.program;
  const int64_t core = program.cores[slot].core;
  state_.slot_of_core.at(core) = static_cast<int64_t>(slot);
  const int64_t base = state_.chip.l1_unreserved_base - 1;  // Never empty, so the L1 is backed.
  state_.memory.scramble(BufferType::l1, core, base, state_.cb_addresses.back() - base,
                         state_.random.next());
  for (CbIndex cb = 0; cb < program.circular_buffers.size(); ++cb) {
    const CircularBufferSpec& spec = program.circular_buffers[cb];
    state_.buffers.push_back(
        {.first_channel = state_.order.add_channels(spec.scratch ? 0 : spec.pages),
         .scratch_end = spec.scratch ? state_.cb_addresses[cb] + spec.bytes() : 0});
  }
  for (int64_t i = 0; i < program.semaphores; ++i)
    state_.semaphores.push_back({0, state_.order.add_channels(1)});
  for (const KernelSpec& spec : program.kernels) {
    Kernel& kernel = state_.kernels.emplace_back(state_, state_.kernels.size());
    kernel.task_ = spec.body(kernel);
    runnable_.push_back(&kernel);
  }
}

void Scheduler::run_slice(size_t position) {
  Kernel& kernel = *runnable_[position];
  // A semaphore may have moved on since the kernel was woken.
  if (kernel.wait_is_over()) kernel.task_.resume();
  kernel.land(kernel.reads_, false);
  kernel.land(kernel.writes_, false);
  if (kernel.task_.done()) {
    check_finished(kernel);
    state_.cost.kernel_finished(kernel.cycles_);
  } else if (kernel.wait_is_over()) {
    return;
  } else {
    kernel.blocked_ = true;
  }
  runnable_[position] = runnable_.back();
  runnable_.pop_back();
}

void Scheduler::wake_stirred() {
  for (const size_t slot : state_.stirred_slots) {
    for (Kernel& kernel : state_.kernels_on(slot)) {
      if (!kernel.blocked_ || !kernel.wait_is_over()) continue;
      kernel.blocked_ = false;
      runnable_.push_back(&kernel);
    }
  }
  state_.stirred_slots.clear();
}

void Scheduler::check_finished(const Kernel& kernel) const {
  for (const Kernel::InFlight* list : {&kernel.reads_, &kernel.writes_}) {
    if (list->transfers.empty()) continue;
    kernel.fail(FindingKind::missing_barrier, "exit", "ends with no barrier after a transfer",
                list->transfers.back().source);
  }
}

void Scheduler::check_no_deadlock() const {
  const Kernel* first = nullptr;
  std::string others;
  for (const Kernel& kernel : state_.kernels) {
    if (!kernel.blocked_) continue;
    if (first == nullptr) {
      first = &kernel;
    } else {
      others += fmt::format("\n{} {} ({})", kernel.label(), kernel.describe_wait(),
                            to_text(kernel.awaited_.source));
    }
  }
  if (first == nullptr) return;
  try {
    first->fail(FindingKind::deadlock, "", first->describe_wait(), first->awaited_.source);
  } catch (DeviceFault& fault) {
    fault.finding.message = "no kernel can go on: " + fault.finding.message + others;
    throw;
  }
}

void Scheduler::check_balance() const {
  const auto& specs = state_.program.circular_buffers;
  for (size_t i = 0; i < state_.buffers.size(); ++i) {
    const CircularBufferState& buffer = state_.buffers[i];
    if (buffer.pushed == buffer.popped) continue;
    const std::string& name = specs[i % specs.size()].name;
    buffer.producer->fail(FindingKind::circular_buffer, "unbalanced",
                          fmt::format("pushed {} pages of \"{}\", but {} were popped",
                                      buffer.pushed, name, buffer.popped),
                          buffer.source, std::nullopt, name);
  }
}

void Scheduler::check_no_race() {
  const auto race = state_.order.find_race();
  if (!race) return;
  const auto& [first, second] = *race;
  const PlacedTensor& output = *state_.launch.output;
  state_.kernels[second.kernel].fail(
      FindingKind::race, "tensor",
      fmt::format("{} {:#x} of {} in {}, which {} {} at {} with nothing to order the two",
                  second.is_write ? "writes" : "reads", second.begin, in_quotes(output.name),
                  state_.bank_name(output.type(), second.bank),
                  state_.kernels[first.kernel].label(), first.is_write ? "writes" : "reads",
                  to_text(first.source)),
      second.source, second.begin, output.name);
}

LaunchCost Scheduler::run() {
  // Where the cores' buffers outgrow the host's cache, it mostly runs the kernel that was woken
  // last, and so stays on one core. Races are found by the clocks, whatever the order.
  const bool is_large = std::ssize(state_.program.cores) *
                            (state_.cb_addresses.back() - state_.cb_addresses.front()) >
                        (1 << 20);
  while (!runnable_.empty()) {
    const bool stays = is_large && !state_.random.one_in(256);
    run_slice(stays ? runnable_.size() - 1 : state_.random.below(runnable_.size()));
    wake_stirred();
  }
  check_no_deadlock();
  check_balance();
  check_no_race();
  return {state_.cost.dram_bytes_read(), state_.cost.dram_bytes_written(),
          state_.cost.modelled_us()};
}

LaunchCost run_launch(const Launch& launch, const Chip& chip, Memory& memory, uint64_t seed) {
  // Most launches fit, and so never call the heap.
  thread_local std::vector<std::byte> room(512 << 10);
  std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
  return Scheduler(launch, chip, memory, arena, seed).run();
}

}  // namespace tilecheck
