#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "case/signature.hpp"
#include "properties/engine/scope.hpp"
#include "properties/ops/draw_types.hpp"

namespace tilecheck {

/// Turns the type of a model's new tensor into the form that libraries want for an op. Where it
/// names a sharded memory layout, the shards are drawn afterwards.
using UsualForm = void (*)(Choices&, TensorType&);

/// What an op asks of its first input.
struct Wanted {
  DTypeSet dtypes = kAllDTypes;
  std::optional<Dims> dims{};
  std::optional<bool> sharded{};
  UsualForm usual_form = nullptr;
};

/// A case under construction. It is valid after every call.
class Draft {
 public:
  /// Goes on from `start`, which must be valid.
  Draft(Choices& source, const Scope& limits, const OpCase& start);

  Choices& choices;
  const Scope& scope;
  Style style;

  const OpCase& so_far() const { return case_; }
  Case finish() && { return {std::move(case_), std::move(planner_).finish()}; }
  const Chip& chip() const { return planner_.plan().chip; }
  const Plan& plan() const { return planner_.plan(); }
  TensorType type_of(const std::string& name) const { return *planner_.find(name); }
  /// Valid until the next step is added.
  std::vector<const TensorType*> input_types(const Step& step) const {
    return planner_.input_types(step);
  }
  /// The device tensors that are not freed, oldest first. Indices are left out, so that no later
  /// step puts them out of range.
  const std::vector<std::string>& live() const { return live_; }
  bool is_live(const std::string& name) const { return std::ranges::count(live_, name) > 0; }
  std::string new_name();

  /// A live tensor that suits, or else a new input.
  std::string operand(const Wanted& wanted);
  /// A further operand of this shape: a live one or a new input, most often laid out like `first`.
  std::string partner(const Shape& shape, DTypeSet dtypes, const TensorType& first);
  std::string new_input(const TensorType& type);
  TensorType draw_type(const Wanted& wanted);
  MemoryConfig draw_placement(const TensorType& type, std::optional<bool> sharded = {},
                              const MemoryConfig* source = nullptr);

  /// By what factor the result of an op on this shape may grow.
  int64_t growth_room(const Shape& shape) const;

  /// Whether a tensor, with its tile padding, is small enough to keep cases quick.
  bool is_affordable(const TensorType& type) const;

  /// Gives an op its results' names and placement, and adds it. False if they are too large, or the
  /// attributes do not suit the inputs.
  bool add_op(Step step);
  /// Adds a complete, valid step.
  void add(Step step);
  /// Adds a valid step of a device op, and may change the data of the inputs that it takes.
  void add_call(Step step);

 private:
  bool draw_target(Step& step, const TensorType& result);
  void draw_layout(TensorType& type);
  Shape draw_input_shape(const Wanted& wanted);
  void take_usual_form(TensorType& type, const Wanted& wanted);
  MemoryConfig draw_model_placement(TensorType type, bool sharded, bool may_interleave,
                                    const MemoryConfig* source);

  OpCase case_;
  Planner planner_;
  std::vector<std::string> live_;
  int64_t next_name_ = 0;
};

/// Draws the inputs and attributes of a device op.
Step draw_op(Draft& draft, Op op);

/// Gives the inputs of the op at `index` data that shows its mistakes best, as often as the style
/// says. Ordinary data hides a lost term of a long sum in its rounding.
void choose_telling_data(Choices& choices, const Style& style, OpCase& test_case, const Plan& plan,
                         size_t index);

}  // namespace tilecheck
