#include "loops/engines.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "case/kernel_text.hpp"
#include "loops/datapath.hpp"
#include "loops/timing.hpp"

namespace tilecheck::loops {
namespace {

/// What is sure to have ended before each instruction begins, by the program alone.
std::vector<StreamPositions> happens_before(const std::vector<Instruction>& program) {
  std::vector<StreamPositions> clocks(program.size());
  StreamPositions last;
  for (int32_t at = 0; at < std::ssize(program); ++at) {
    StreamPositions follows = program[at].waits;
    follows[program[at].stream] = std::exchange(last[program[at].stream], at);
    clocks[at] = follows;
    for (const int32_t earlier : follows) {
      if (earlier != kNone) clocks[at].join(clocks[earlier]);
    }
  }
  return clocks;
}

/// Judges each access by happens-before, so that a race shows whether or not the timing loses it.
class Sanitizer {
 public:
  Sanitizer(const Placed& placed, const std::vector<Instruction>& program,
            const std::vector<Interval>& times)
      : placed_(placed),
        kernel_(placed.nest.kernel),
        program_(program),
        times_(times),
        clocks_(happens_before(program)) {}

  /// `needs_value` says that the program has written every element that the access touches.
  void expect(int32_t at, Mode mode, bool needs_value) {
    at_ = at;
    mode_ = mode;
    needs_value_ = needs_value;
  }

  void conflicts(const History::Touch& other) {
    if (race_ || clocks_[at_][program_[other.who].stream] >= other.who) return;
    History::Touch first = other;
    History::Touch second{at_, mode_, current.storage};
    if (second.who < first.who) std::swap(first, second);
    const auto verb = [](const History::Touch& it) {
      return it.mode == Mode::read ? "read" : "write";
    };
    race_ = finding(
        second.who, FindingKind::race, fmt::format("{}_after_{}", verb(second), verb(first)),
        fmt::format("{} {}s {}, and nothing makes it wait for {}, which {}s {} there\n{}",
                    name(second.who), verb(second), place(second.tile), name(first.who),
                    verb(first), buffer_of(first.tile).name,
                    timeline(kernel_, program_, times_, first.who, second.who)));
  }

  void follows(const History::Touch& /*last*/, const History::Touch& write) {
    if (lost_ || !needs_value_ || write.tile == current.storage || buffer_of(current.storage).data)
      return;
    if (write.who == kNone) {
      lost_ = finding(at_, FindingKind::uninitialised, "engine",
                      fmt::format("{} reads {} before anything has written there", name(at_),
                                  place(current.storage)));
      return;
    }
    lost_ = finding(at_, FindingKind::overlap, "",
                    fmt::format("{} reads {}, but {} has written another tile over it\n{}",
                                name(at_), place(current.storage), name(write.who),
                                timeline(kernel_, program_, times_, write.who, at_)));
  }

  /// A race comes first, as it explains a value that is not there.
  const std::optional<Finding>& verdict() const { return race_ ? race_ : lost_; }

  Span current{};

 private:
  std::string name(int32_t at) const { return instance_name(program_[at].instance, kernel_); }

  const Buffer& buffer_of(int32_t tile) const {
    return kernel_.buffers[placed_.tiles.all[tile].buffer];
  }

  std::string place(int32_t tile) const {
    const Buffer& buffer = buffer_of(tile);
    if (!buffer.on_chip()) return buffer.name + " in hbm";
    return fmt::format("{} (at byte {} of {})", buffer.name, placed_.tiles.all[tile].offset,
                       name_of(buffer.space));
  }

  Finding finding(int32_t at, FindingKind kind, std::string detail, std::string message) const {
    Finding result = finding_at(placed_.nest.statement(program_[at].instance).source, kernel_, kind,
                                std::move(detail), std::move(message));
    result.buffer = buffer_of(current.storage).name;
    result.address = placed_.tiles.all[current.storage].offset;
    return result;
  }

  const Placed& placed_;
  const Kernel& kernel_;
  const std::vector<Instruction>& program_;
  const std::vector<Interval>& times_;
  std::vector<StreamPositions> clocks_;
  int32_t at_ = 0;
  Mode mode_ = Mode::none;
  bool needs_value_ = false;
  std::optional<Finding> race_;
  std::optional<Finding> lost_;
};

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

void simulate(const Placed& placed, const std::vector<Instruction>& program, uint64_t seed,
              KernelRun& run) {
  Engines(placed, program, seed).run(run);
}

}  // namespace tilecheck::loops
