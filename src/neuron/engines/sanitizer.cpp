#include "neuron/engines/sanitizer.hpp"

#include <fmt/format.h>

#include "neuron/kernel/text.hpp"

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

}  // namespace

Sanitizer::Sanitizer(const Placed& placed, const std::vector<Instruction>& program,
                     const std::vector<Interval>& times)
    : placed_(placed),
      kernel_(placed.nest.kernel),
      program_(program),
      times_(times),
      clocks_(happens_before(program)) {}

void Sanitizer::conflicts(const AccessHistory::Touch& other) {
  if (race_ || clocks_[at_][program_[other.who].stream] >= other.who) return;
  AccessHistory::Touch first = other;
  AccessHistory::Touch second{at_, mode_, current.storage};
  if (second.who < first.who) std::swap(first, second);
  const auto verb = [](const AccessHistory::Touch& it) {
    return it.mode == Mode::read ? "read" : "write";
  };
  pair_ = {first.who, second.who};
  race_ =
      finding(second.who, FindingKind::race, fmt::format("{}_after_{}", verb(second), verb(first)),
              fmt::format("{} {}s {}, and nothing makes it wait for {}, which {}s {} there\n{}",
                          name(second.who), verb(second), place(second.tile), name(first.who),
                          verb(first), buffer_of(first.tile).name,
                          timeline(kernel_, program_, times_, first.who, second.who)));
}

void Sanitizer::follows(const AccessHistory::Touch& /*last*/, const AccessHistory::Touch& write) {
  if (lost_ || !needs_value_ || write.tile == current.storage || buffer_of(current.storage).data)
    return;
  if (write.who == kNone) {
    lost_ = finding(at_, FindingKind::uninitialised, "engine",
                    fmt::format("{} reads {} before anything has written there", name(at_),
                                place(current.storage)));
    return;
  }
  if (!race_) pair_ = {write.who, at_};
  lost_ = finding(at_, FindingKind::overlap, "",
                  fmt::format("{} reads {}, but {} has written another tile over it\n{}", name(at_),
                              place(current.storage), name(write.who),
                              timeline(kernel_, program_, times_, write.who, at_)));
}

std::string Sanitizer::name(int32_t at) const {
  return instance_name(program_[at].instance, kernel_);
}

const Buffer& Sanitizer::buffer_of(int32_t tile) const {
  return kernel_.buffers[placed_.tiles.all[tile].buffer];
}

std::string Sanitizer::place(int32_t tile) const {
  const Buffer& buffer = buffer_of(tile);
  if (!buffer.on_chip()) return buffer.name + " in hbm";
  return fmt::format("{} (at byte {} of {})", buffer.name, placed_.tiles.all[tile].offset,
                     name_of(buffer.space));
}

Finding Sanitizer::finding(int32_t at, FindingKind kind, std::string detail,
                           std::string message) const {
  Finding result = finding_at(placed_.nest.statement(program_[at].instance).source, kernel_, kind,
                              std::move(detail), std::move(message));
  result.buffer = buffer_of(current.storage).name;
  result.address = placed_.tiles.all[current.storage].offset;
  return result;
}

}  // namespace tilecheck::loops
