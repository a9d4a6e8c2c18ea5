#pragma once

#include <optional>
#include <string>
#include <vector>

#include "neuron/engines/engines.hpp"

namespace tilecheck::loops {

/// Judges each access by happens-before, so that a race shows whether or not the timing loses it.
/// It is an observer of an AddressHistory.
class Sanitizer {
 public:
  Sanitizer(const Placed& placed, const std::vector<Instruction>& program,
            const std::vector<Interval>& times);

  /// `needs_value` says that the program has written every element that the access touches.
  void expect(int32_t at, Mode mode, bool needs_value) {
    at_ = at;
    mode_ = mode;
    needs_value_ = needs_value;
  }

  void conflicts(const AccessHistory::Touch& other);
  void follows(const AccessHistory::Touch& last, const AccessHistory::Touch& write);

  /// A race comes first, as it explains a value that is not there.
  const std::optional<Finding>& verdict() const { return race_ ? race_ : lost_; }
  /// The instructions that the verdict is about, if it is about two.
  const std::optional<CollidingPair>& pair() const { return pair_; }

  Span current{};

 private:
  std::string name(int32_t at) const;
  const Buffer& buffer_of(int32_t tile) const;
  std::string place(int32_t tile) const;
  Finding finding(int32_t at, FindingKind kind, std::string detail, std::string message) const;

  const Placed& placed_;
  const LoopKernel& kernel_;
  const std::vector<Instruction>& program_;
  const std::vector<Interval>& times_;
  std::vector<StreamPositions> clocks_;
  int32_t at_ = 0;
  Mode mode_ = Mode::none;
  bool needs_value_ = false;
  std::optional<Finding> race_;
  std::optional<Finding> lost_;
  std::optional<CollidingPair> pair_;
};

}  // namespace tilecheck::loops
