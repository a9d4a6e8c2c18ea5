#include "neuron/engines/engines.hpp"

#include <algorithm>
#include <tuple>

#include "neuron/engines/datapath.hpp"
#include "neuron/engines/sanitizer.hpp"

namespace tilecheck::loops {
namespace {

class Engines {
 public:
  Engines(const Placed& placed, const std::vector<Instruction>& program, uint64_t seed)
      : placed_(placed),
        program_(program),
        times_(hostile_times(placed, program, seed)),
        sanitizer_(placed, program, times_),
        history_(placed.nest, placed.map),
        datapath_(placed, history_, seed),
        cursor_(placed.nest) {}

  void run(KernelRun& result) {
    // At one time, the ends sort before the beginnings.
    std::vector<std::tuple<double, bool, int32_t>> events;
    for (int32_t at = 0; at < std::ssize(program_); ++at) {
      if (program_[at].is_deleted) continue;
      events.emplace_back(times_[at].begin, true, at);
      events.emplace_back(times_[at].end, false, at);
    }
    std::ranges::sort(events);
    for (const auto& [time, begins, at] : events) {
      cursor_.move_to(program_[at].instance);
      begins ? begin(at) : end(at);
    }
    if (sanitizer_.verdict()) result.findings.push_back(*sanitizer_.verdict());
    const std::vector<Buffer>& buffers = placed_.nest.kernel.buffers;
    for (Id id = 0; id < std::ssize(buffers); ++id) {
      if (buffers[id].is_argument()) result.values[id] = datapath_.download(id);
    }
  }

  std::optional<Collision> collision(uint64_t seed) const {
    if (!sanitizer_.pair()) return std::nullopt;
    return Collision{*sanitizer_.pair(), *sanitizer_.verdict(), seed, program_, times_};
  }

 private:
  const InstanceFacts& facts(int32_t at) const {
    return placed_.analysis.facts[placed_.nest.number(program_[at].instance)];
  }

  void begin(int32_t at) {
    const Instruction& instruction = program_[at];
    sanitizer_.expect(at, Mode::read, !facts(at).reads_unwritten);
    for (const Operand& operand : cursor_.plan().reads)
      history_.record(cursor_, instruction.instance, operand, at, Mode::read, sanitizer_);
    in_flight_.at(instruction.stream) = datapath_.compute(cursor_, instruction);
  }

  void end(int32_t at) {
    const Instruction& instruction = program_[at];
    sanitizer_.expect(at, Mode::write,
                      cursor_.accumulates() && !facts(at).accumulates_onto_unwritten &&
                          !placed_.schedule.reorders_accumulations);
    history_.record(cursor_, instruction.instance, cursor_.plan().dst, at, Mode::write, sanitizer_);
    datapath_.write(cursor_, instruction.instance, in_flight_.at(instruction.stream));
  }

  const Placed& placed_;
  const std::vector<Instruction>& program_;
  std::vector<Interval> times_;
  Sanitizer sanitizer_;
  AddressHistory history_;
  Datapath datapath_;
  Cursor cursor_;
  std::array<Numbers, kStreams> in_flight_;
};

}  // namespace

std::optional<Collision> simulate(const Placed& placed, const std::vector<Instruction>& program,
                                  uint64_t seed, KernelRun& run) {
  Engines engines(placed, program, seed);
  engines.run(run);
  return engines.collision(seed);
}

}  // namespace tilecheck::loops
