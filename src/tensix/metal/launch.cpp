#include "tensix/metal/launch.hpp"

#include <fmt/format.h>

#include "tensix/metal/circular_buffers.hpp"
#include "tensix/metal/complaints.hpp"
#include "tensix/metal/coprocessor.hpp"
#include "tensix/metal/thread.hpp"
#include "tensix/metal/transfers.hpp"

namespace tilecheck::metal {
namespace {

using Status = Thread::Status;

void place_threads(LaunchState& launch, const std::vector<CorePlan>& plans,
                   std::deque<Processor>& processors) {
  launch.core_by_bank.resize(launch.memory.banks().size());
  launch.thread_by_id.resize(plans.size() * kThreadsPerCore);
  for (const CorePlan& plan : plans) {
    const uint32_t index = launch.cores.size();
    CoreState& core =
        launch.cores.emplace_back(CoreState{index, plan, *launch.memory.l1_of(plan.node)});
    launch.core_by_bank[core.l1.index] = &core;
    for (uint32_t role = 0; role < kThreadsPerCore; ++role) {
      if (plan.kernels[role] == nullptr) continue;
      if (processors.size() == launch.threads.size()) processors.emplace_back();
      Processor& processor = processors[launch.threads.size()];
      processor.start(*plan.kernels[role]);
      Thread& thread = launch.threads.emplace_back(
          Thread{index * kThreadsPerCore + role, core, processor, Clock(index)});
      thread.clock.tick(thread.id);
      core.threads[role] = launch.thread_by_id[thread.id] = &thread;
    }
  }
}

void mark_what_is_unwritten(LaunchState& launch) {
  ChipMemory& memory = launch.memory;
  for (const BufferType type : {BufferType::dram, BufferType::l1}) {
    for (auto& [address, allocation] : memory.allocations(type)) memory.settle(allocation);
  }
  if (!memory.knows_allocations()) return;
  for (const CoreState& core : launch.cores) {
    for (const LocalBuffer& buffer : core.plan.buffers) {
      const bool is_a_tensor = memory.allocation_at(BufferType::l1, buffer.address) != nullptr ||
                               (memory.moved() && memory.moved()->address == buffer.address);
      if (!is_a_tensor) std::memset(core.l1.marks + buffer.address, kStale, buffer.bytes);
    }
  }
}

void check_limits(LaunchState& launch, const Thread& thread, const LaunchLimits& limits) {
  const uint64_t executed = thread.processor.executed();
  const bool is_quiet = executed - thread.communicated_at > limits.quiet_instructions;
  if (is_quiet || executed > limits.instructions || thread.communications > limits.communications) {
    const std::string work = is_quiet
                                 ? fmt::format("{} instructions with no transfer, push or pop",
                                               limits.quiet_instructions)
                                 : fmt::format("{} instructions and {} transfers, pushes and pops",
                                               executed, thread.communications);
    stop(launch, finding_at(thread, FindingKind::hang, "loop",
                            fmt::format("is taken for an endless loop, after {}.", work)));
  }
  if (launch.history.size() > limits.accesses)
    give_up(launch, thread,
            fmt::format("takes its launch past the limit of {} accesses", limits.accesses));
}

/// Each line stands for all cores that wait alike.
[[noreturn]] void stop_at_deadlock(LaunchState& launch) {
  struct Waiters {
    const Thread* first;
    size_t count;
  };
  std::vector<Waiters> groups;
  for (const Thread& thread : launch.threads) {
    if (thread.status != Status::parked) continue;
    const auto alike = std::ranges::find_if(groups, [&](const Waiters& group) {
      return &group.first->processor.image() == &thread.processor.image() &&
             group.first->processor.site() == thread.processor.site();
    });
    if (alike == groups.end()) {
      groups.push_back({&thread, 1});
    } else {
      ++alike->count;
    }
  }
  Finding finding = finding_at(*groups[0].first, FindingKind::deadlock, "wait", "");
  finding.message = "no kernel can go on:";
  for (const auto& [thread, count] : groups) {
    finding.message += fmt::format("\n{}, on {}{}, {}", line_text(*thread), thread_text(*thread),
                                   count > 1 ? fmt::format(" and {} more", count - 1) : "",
                                   wait_text(launch, *thread));
  }
  stop(launch, std::move(finding));
}

bool run_threads_once(LaunchState& launch, const LaunchLimits& limits) {
  bool any_can_run = false;
  const size_t count = launch.threads.size();
  const size_t first = launch.random.below(count);
  for (size_t i = 0; i < count; ++i) {
    Thread& thread = launch.threads[(first + i) % count];
    if (thread.status != Status::running) continue;
    any_can_run = true;
    if (launch.random.one_in(4)) continue;
    run_thread(launch, thread, 1 + launch.random.below(16 << launch.random.below(10)));
    check_limits(launch, thread, limits);
  }
  return any_can_run;
}

bool move_transfers_once(LaunchState& launch, bool threads_are_idle) {
  bool any_in_flight = false;
  for (CoreState& core : launch.cores) {
    for (NocInterface& noc : core.nocs) {
      if (noc.in_flight.empty()) continue;
      any_in_flight = true;
      if (!threads_are_idle && !launch.random.one_in(4)) continue;
      for (size_t n = 1 + launch.random.below(noc.in_flight.size());
           n > 0 && !noc.in_flight.empty(); --n)
        advance_at_random(launch, noc);
    }
  }
  return any_in_flight;
}

void run_until_idle(LaunchState& launch, const LaunchLimits& limits) {
  for (bool has_moved = true; has_moved;) {
    has_moved = run_threads_once(launch, limits);
    has_moved |= move_transfers_once(launch, !has_moved);
  }
  if (std::ranges::count(launch.threads, Status::parked, &Thread::status) > 0)
    stop_at_deadlock(launch);
}

void run_kernels(LaunchState& launch, const LaunchLimits& limits) {
  run_until_idle(launch, limits);
  for (Thread& thread : launch.threads) {
    if (thread.status == Status::ready) thread.status = Status::running;
  }
  run_until_idle(launch, limits);
  for (CoreState& core : launch.cores) {
    for (NocInterface& noc : core.nocs) check_transfers_at_end(launch, noc);
    check_buffers_at_end(launch, core);
    check_coprocessor_at_end(launch, core);
  }
}

/// The real kernels might have written anything to the tensors that these wrote or left unwritten.
void forget_results(LaunchState& launch) {
  for (const CoreState& core : launch.cores) {
    for (const auto& [id, counters] : core.counters) {
      const LocalBuffer* buffer = core.circular_buffer(id);
      if (buffer == nullptr || counters.pushes.updates.empty()) continue;
      const bool is_packed = counters.pushes.updates.back().moment.thread % kThreadsPerCore ==
                             static_cast<uint32_t>(Role::pack);
      if (is_packed) launch.written_tensors.emplace(BufferType::l1, buffer->address);
    }
  }
  for (const auto& [type, address] : launch.written_tensors) {
    if (const Allocation* tensor = launch.memory.allocation_at(type, address))
      launch.memory.mark_unknown(*tensor);
  }
  launch.memory.forget_unwritten();
}

}  // namespace

LaunchResult Launcher::run(const Firmware& firmware, const std::vector<CorePlan>& cores,
                           uint64_t seed) {
  LaunchState launch{memory_, firmware, Random(seed), History(memory_.banks().size())};
  place_threads(launch, cores, processors_);
  if (launch.threads.empty()) return {};
  mark_what_is_unwritten(launch);
  LaunchResult& result = launch.result;
  try {
    run_kernels(launch, limits_);
  } catch (const LaunchStopped&) {
    result.is_faithful = false;
  }
  if (launch.doubt && result.unchecked.empty()) {
    result.warnings.push_back(
        {.kind = FindingKind::unjudged,
         .detail = "path",
         .message = launch.doubt->reason + ".\nOnly one path was checked from there on.",
         .source = launch.doubt->source});
  }
  const bool packs_unseen = std::ranges::any_of(launch.cores, [](const CoreState& core) {
    return core.coprocessor && core.coprocessor->packs_unseen;
  });
  if (launch.doubt || packs_unseen) result.is_faithful = false;
  if (!result.is_faithful) forget_results(launch);
  for (const auto& [place, mark] : launch.origins) result.origins.push_back(mark);
  memory_.forget_moved();
  return std::move(result);
}

}  // namespace tilecheck::metal
