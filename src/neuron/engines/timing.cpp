#include <algorithm>
#include <tuple>

#include "core/random.hpp"
#include "neuron/engines/engines.hpp"

namespace tilecheck::loops {
namespace {

// Assumptions, which docs/loop-kernels.md states.
constexpr double kTransferLatencyUs = 1;
constexpr double kQueueBytesPerUs = 100e3;
constexpr double kIssueCycles = 64;
constexpr double kDeletedUs = 0.001;

double cycles_of(const Statement& statement, const Nest& nest) {
  const std::span<const int64_t> grid = statement.grid;
  if (statement.op != Opcode::matmul) {
    const int64_t abreast = std::min(nest.geometry[statement.dst.buffer].partitions, grid[0]);
    return static_cast<double>(element_count(grid)) / static_cast<double>(abreast);
  }
  const Id moving = statement.first_moving_lane();
  const int64_t passes = nest.geometry[statement.src[1].access.buffer].element_bytes == 4 ? 4 : 1;
  return static_cast<double>(passes * std::max(element_count(grid.subspan(1, moving - 1)),
                                               element_count(grid.subspan(moving))));
}

double duration_of(Id id, const Nest& nest) {
  const Statement& statement = nest.kernel.statements[id];
  const Engine engine = nest.plans[id].engine;
  if (engine == Engine::dma) {
    return kTransferLatencyUs +
           static_cast<double>(element_count(statement.grid)) *
               static_cast<double>(nest.geometry[statement.dst.buffer].element_bytes) /
               kQueueBytesPerUs;
  }
  return (kIssueCycles + cycles_of(statement, nest)) /
         (1e3 * profile_of(nest.kernel.core).clock_ghz.at(static_cast<size_t>(engine)));
}

/// `disturb(stream, interval)` may delay and stretch each instruction.
template <class Disturbance>
std::vector<Interval> run_streams(const Placed& placed, const std::vector<Instruction>& program,
                                  const Disturbance& disturb) {
  std::vector<double> durations(placed.nest.plans.size());
  for (Id id = 0; id < std::ssize(durations); ++id) durations[id] = duration_of(id, placed.nest);
  std::array<double, kStreams> free_at{};
  std::vector<Interval> times;
  times.reserve(program.size());
  for (const Instruction& instruction : program) {
    double begin = free_at.at(instruction.stream);
    for (const int32_t earlier : instruction.waits) {
      if (earlier != kNone) begin = std::max(begin, times[earlier].end);
    }
    const bool idle = instruction.is_deleted || placed.uses.of(instruction.instance).empty();
    const double duration = idle ? kDeletedUs : durations[instruction.instance.statement];
    times.push_back(disturb(instruction.stream, Interval{begin, begin + duration}));
    free_at.at(instruction.stream) = times.back().end;
  }
  return times;
}

}  // namespace

std::vector<Interval> modelled_times(const Placed& placed,
                                     const std::vector<Instruction>& program) {
  return run_streams(placed, program, [](size_t /*stream*/, Interval time) { return time; });
}

std::vector<Interval> hostile_times(const Placed& placed, const std::vector<Instruction>& program,
                                    uint64_t seed) {
  Random random(seed);
  std::array<double, kStreams> slowness{};
  for (double& factor : slowness) factor = random.one_in(3) ? 1U << random.below(7) : 1;
  const auto fraction = [&] { return static_cast<double>(random.below(1024)) / 1024; };
  return run_streams(placed, program, [&](size_t stream, Interval time) {
    const double stall = random.one_in(16) ? 16 : 0.5;
    const double begin = time.begin + slowness.at(stream) * stall * fraction();
    return Interval{begin,
                    begin + (time.end - time.begin) * slowness.at(stream) * (1 + fraction())};
  });
}

ModelledTime totals(const std::vector<Instruction>& program, const std::vector<Interval>& times) {
  ModelledTime total;
  std::vector<std::tuple<double, int, bool>> changes;
  for (size_t at = 0; at < program.size(); ++at) {
    total.semaphore_waits += kStreams - std::ranges::count(program[at].waits, kNone);
    if (program[at].is_deleted) continue;
    ++total.instructions;
    changes.emplace_back(times[at].begin, 1, program[at].stream >= kFirstQueue);
    changes.emplace_back(times[at].end, -1, program[at].stream >= kFirstQueue);
  }
  std::ranges::sort(changes);
  int queues = 0;
  int engines = 0;
  for (const auto& [time, change, is_transfer] : changes) {
    const double passed = time - std::exchange(total.total_us, time);
    if (queues > 0) total.dma_us += passed;
    if (engines > 0) total.compute_us += passed;
    if (queues > 0 && engines > 0) total.overlap_us += passed;
    (is_transfer ? queues : engines) += change;
  }
  return total;
}

}  // namespace tilecheck::loops
