#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "case/validate.hpp"

namespace tilecheck {

namespace loops {
struct LoopCase;
}

/// The kinds of thing that can be put to the test. Each has its own generators, oracles and edits.
enum class WorldKind : uint8_t { ops, loops };

/// A valid test of one of the worlds, with what it takes to see it fail. Its subject never changes,
/// so copies are cheap and it is validated only once.
class Case {
 public:
  /// Ops, with no step.
  Case();
  /// Throws InvalidInput.
  explicit Case(OpCase ops);
  /// For ops that have just been validated.
  Case(OpCase ops, Plan plan);
  explicit Case(std::shared_ptr<const loops::LoopCase> loops) : subject_(std::move(loops)) {}

  WorldKind world() const { return static_cast<WorldKind>(subject_.index()); }
  // Each is only for a case of its world.
  const OpCase& ops() const { return std::get<0>(subject_)->ops; }
  const Plan& plan() const { return std::get<0>(subject_)->plan; }
  const loops::LoopCase& loops() const { return *std::get<1>(subject_); }

  /// This case with the subject of another.
  Case with_subject_of(Case other) const;
  bool is_empty() const { return world() == WorldKind::ops && ops().steps.empty(); }
  /// Whether a failure of it needs earlier cases, or shows only now and then.
  bool is_elusive() const { return !history.empty() || repeat > 1; }
  bool operator==(const Case& other) const;

  std::string note;
  /// Cases that a new backend process runs first, for the state that they leave behind.
  std::vector<Case> history;
  /// It passes only if this many runs all do.
  int64_t repeat = 1;

 private:
  struct PlannedOps {
    OpCase ops;
    Plan plan;
  };
  std::variant<std::shared_ptr<const PlannedOps>, std::shared_ptr<const loops::LoopCase>> subject_;
};

namespace loops {
bool same_kernel_and_seed(const LoopCase& first, const LoopCase& second);
}

/// Why a case with a `custom_op` means nothing to any other executable.
std::string needs_own_program(const std::string& custom_op);

}  // namespace tilecheck
