#pragma once

#include <functional>

#include "case/validate.hpp"
#include "properties/generate/draw_types.hpp"
#include "properties/generate/scope.hpp"

namespace tilecheck {

/// What an op asks of its first input.
struct Wanted {
  DTypeSet dtypes = kAllDTypes;
  int64_t min_rank = 0;
  int64_t max_rank = 8;
  /// [N, 1, H, W]
  bool image = false;
  std::optional<bool> sharded{};
  /// Turns the type of a model's new tensor into the form that libraries want for this op. Where
  /// it names a sharded memory layout, the shards are drawn afterwards.
  void (*usual_form)(Choices&, TensorType&) = nullptr;
};

/// A case under construction. It is valid after every call.
class Draft {
 public:
  /// Goes on from `start`, which must be valid.
  Draft(Choices& source, const Scope& limits, const Case& start);

  Choices& choices;
  const Scope& scope;
  Style style;

  const Case& so_far() const { return case_; }
  Case finish() && { return std::move(case_); }
  const Chip& chip() const { return planner_.plan().chip; }
  const Plan& plan() const { return planner_.plan(); }
  TensorType type_of(const std::string& name) const { return *planner_.find(name); }
  /// The device tensors that are not freed, oldest first.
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

  /// Gives an op its result's name and placement, and adds it. False if the result is too large.
  bool add_op(Step step);
  /// Adds a complete, valid step.
  void add(const Step& step);
  /// Adds a valid step of a device op, and may change the data of the inputs that it takes.
  void add_call(const Step& step);

 private:
  void draw_layout(TensorType& type);
  Shape draw_input_shape(const Wanted& wanted);
  void take_usual_form(TensorType& type, const Wanted& wanted);
  MemoryConfig draw_model_placement(TensorType type, bool sharded, bool may_interleave,
                                    const MemoryConfig* source);

  Case case_;
  Planner planner_;
  std::vector<std::string> live_;
  int64_t next_name_ = 0;
};

/// Draws the inputs and attributes of a device op.
Step draw_op(Draft& draft, Op op);

}  // namespace tilecheck
