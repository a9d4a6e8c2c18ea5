// Draws the dims and attributes of a declared op. Each is drawn within what those before it leave,
// so no draw is thrown away for its size.
#include <fmt/format.h>
#include <cmath>

#include "case/rules.hpp"
#include "properties/ops/attributes.hpp"
#include "properties/ops/declared.hpp"

namespace tilecheck {
namespace {

/// Most calls are this small, for speed.
constexpr int64_t kUsualDeclaredElements = 1 << 14;
/// For an integer with no upper end that changes no size.
constexpr int64_t kMostOpenSteps = 8;

bool mentions(const Formula& formula, const std::string& name) {
  return formula.name == name || std::ranges::any_of(formula.operands, [&](const Formula& operand) {
           return mentions(operand, name);
         });
}

bool is_constant(const Formula& formula) {
  return formula.name.empty() && std::ranges::all_of(formula.operands, is_constant);
}

/// Whether it decides one of the last two extents of an input, which tiles and rows are cut from.
bool is_inner_dim(const Declaration& declaration, const std::string& name) {
  return std::ranges::any_of(declaration.inputs, [&](const DeclaredInput& input) {
    const auto last = std::span(input.extents).last(std::min<size_t>(input.extents.size(), 2));
    return std::ranges::any_of(last, [&](const Formula& extent) { return mentions(extent, name); });
  });
}

/// An op may loop over all its dims at once, as a product does.
int64_t work_of(const DeclaredCall& call) {
  std::map<std::string, double> dims;
  for (const DeclaredInput* input : call.inputs) {
    for (const Formula& extent : input->extents) {
      if (call.numbers.contains(extent.name)) dims[extent.name] = call.numbers.at(extent.name);
    }
  }
  int64_t work = bulk_of(call.leading);
  for (const auto& [name, extent] : dims)
    work = saturating_multiply(work, std::max<int64_t>(static_cast<int64_t>(extent), 1));
  return work;
}

/// The elements of the largest input. Tile padding counts for an eighth, and work for far less.
int64_t size_of_call(const DeclaredCall& call) {
  int64_t size = work_of(call) / 64;
  for (const Shape& shape : call.shapes) {
    const Size2 stored = shardable_size({.shape = shape, .layout = Layout::tile});
    size = std::max(
        {size, bulk_of(shape), saturating_multiply(stored.height, stored.width) / 8 - 2048});
  }
  return size;
}

/// With three digits, as a person would write it.
double draw_real(Choices& choices, double low, double high) {
  if (choices.percent(8)) return low;
  const double part = static_cast<double>(choices.between(0, 999)) / 1000;
  const double value =
      low > 0 && high > 100 * low ? low * std::pow(high / low, part) : low + (high - low) * part;
  const double rounded = std::strtod(fmt::format("{:.3g}", value).c_str(), nullptr);
  return rounded >= low && rounded < high ? rounded : value;
}

/// From `least` to `most`, with both ends and small values the likeliest.
int64_t draw_in_steps(Choices& choices, IntegerSteps range) {
  const int64_t count = (range.most - range.least) / range.step + 1;
  if (choices.percent(12)) return range.least + (count - 1) * range.step;
  return range.least + range.step * (choices.percent(35) ? choices.between(0, count - 1)
                                                         : choices.scaled(count) - 1);
}

std::string draw_argument(Choices& choices, const Declaration& declaration,
                          const Variable& variable, const DeclaredCall& call) {
  if (variable.kind == Variable::Kind::choice) return choices.pick(variable.choices);
  if (variable.kind == Variable::Kind::real) {
    return fmt::to_string(draw_real(choices, variable.least.value(call.numbers),
                                    variable.most.value().value(call.numbers)));
  }
  if (variable.kind == Variable::Kind::integer) {
    IntegerSteps range = steps_of(variable, call.numbers);
    if (!variable.most) range.most = range.least + kMostOpenSteps * range.step;
    return std::to_string(draw_in_steps(choices, range));
  }
  const DeclaredInput& input = declaration.inputs[variable.input];
  return std::to_string(draw_dim(
      choices, Shape(input.extents.size() + (input.has_leading ? call.leading.size() : 0))));
}

class DimDrawer {
 public:
  DimDrawer(Draft& draft, const Declaration& declaration)
      : choices_(draft.choices),
        scope_(draft.scope),
        is_model_(draft.style.model),
        declaration_(declaration) {
    room_ = kUsualDeclaredElements;
    if (choices_.percent(25))
      room_ = choices_.scaled(room_, choices_.percent(20) ? scope_.max_elements : 16 * room_);
    room_ = std::min(std::max(room_, 4 * scope_.min_elements), scope_.max_elements);
  }

  DeclaredCall draw() && {
    draw_rank();
    make_room_for_ranges();
    draw_arguments([](const Variable& variable) {
      return variable.kind == Variable::Kind::choice || variable.kind == Variable::Kind::axis;
    });
    make_room_for_ranges();
    std::vector<Dim> dims = free_dims();
    choices_.shuffle(dims);
    // The first gets the most room, which the extents that tiles are cut from need.
    if (choices_.percent(70)) {
      std::vector<Dim> outer;
      std::ranges::remove_copy_if(dims, std::back_inserter(outer), &Dim::is_inner);
      std::erase_if(dims, std::not_fn(&Dim::is_inner));
      dims.insert(dims.end(), outer.begin(), outer.end());
    }
    const bool has_long_dim = choices_.percent(15);
    for (const Dim& dim : dims) draw_extent_of(dim, has_long_dim && &dim == dims.data());
    grow_to_the_least_size(dims);
    for (const Variable& variable : declaration_.variables) {
      if (variable.kind == Variable::Kind::integer && !has_constant_range(variable))
        draw_extent_of(dim_of(variable), false);
    }
    draw_arguments([](const Variable& variable) { return variable.kind == Variable::Kind::real; });
    return current();
  }

 private:
  /// An integer variable, or else a leading extent.
  struct Dim {
    const Variable* variable;
    size_t axis;
    bool is_inner;
  };

  static bool has_constant_range(const Variable& variable) {
    return is_constant(variable.least) && is_constant(variable.step) &&
           is_constant(variable.most.value_or(Formula{}));
  }

  Dim dim_of(const Variable& variable) const {
    return {&variable, 0, is_inner_dim(declaration_, variable.name)};
  }

  DeclaredCall current() const { return nearest_call(declaration_, arguments_, dims_, leading_); }

  std::optional<int64_t> size() const {
    try {
      return size_of_call(current());
    } catch (const BrokenRule&) {
      return std::nullopt;
    }
  }

  void set(const Dim& dim, int64_t value) {
    if (dim.variable != nullptr)
      dims_[dim.variable->name] = static_cast<double>(value);
    else
      leading_[dim.axis] = value;
  }

  void draw_rank() {
    const auto first = std::ranges::find_if(declaration_.inputs, &DeclaredInput::has_leading);
    if (first == declaration_.inputs.end()) return;
    named_ = std::ssize(first->extents);
    const int64_t rank = choices_.percent(93) ? choices_.one_of({1, 2, 2, 2, 3, 3, 4, 4, 4, 4})
                                              : choices_.between(0, 6);
    leading_.assign(
        std::max<int64_t>(std::max<int64_t>(rank, scope_.tile_aligned ? 2 : 0) - named_, 0), 1);
  }

  /// A range such as `integer(8, "n")` is empty while n is at its least.
  void make_room_for_ranges() {
    for (double least = 2; !size() && least <= 4096; least *= 2) {
      for (const Variable& variable : declaration_.variables) {
        if (variable.kind == Variable::Kind::integer && has_constant_range(variable) &&
            !variable.is_written)
          dims_[variable.name] = least;
      }
    }
  }

  template <class Filter>
  void draw_arguments(const Filter& is_due) {
    for (const Variable& variable : declaration_.variables) {
      if (is_due(variable))
        arguments_.emplace_back(variable.name,
                                draw_argument(choices_, declaration_, variable, current()));
    }
  }

  std::vector<Dim> free_dims() const {
    std::vector<Dim> dims;
    dims.reserve(leading_.size() + declaration_.variables.size());
    for (size_t axis = 0; axis < leading_.size(); ++axis)
      dims.push_back({nullptr, axis, std::cmp_less_equal(leading_.size() - axis + named_, 2)});
    for (const Variable& variable : declaration_.variables) {
      if (variable.kind == Variable::Kind::integer && has_constant_range(variable))
        dims.push_back(dim_of(variable));
    }
    return dims;
  }

  /// The most steps from `range.least` that keep every input within `room`.
  int64_t most_steps(const Dim& dim, IntegerSteps range, int64_t room) {
    int64_t low = 0;
    int64_t high =
        std::min((range.most - range.least) / range.step, limits::kElements / range.step);
    while (low < high) {
      const int64_t middle = low + (high - low + 1) / 2;
      set(dim, range.least + middle * range.step);
      if (size().value_or(kSaturated) <= room)
        low = middle;
      else
        high = middle - 1;
    }
    return low;
  }

  int64_t draw_within(const Dim& dim, IntegerSteps range, bool is_bounded) {
    if (range.step > 1 || (is_bounded && choices_.percent(dim.is_inner ? 40 : 100)))
      return draw_in_steps(choices_, range);
    if (!dim.is_inner) {
      const int64_t count = range.most - range.least + 1;
      return range.least - 1 +
             (choices_.percent(40)
                  ? 1
                  : choices_.scaled(std::min<int64_t>(count, choices_.percent(85) ? 4 : 64)));
    }
    const int64_t most =
        std::max<int64_t>(std::min<int64_t>(range.most, choices_.percent(80) ? 256 : 4096), 1);
    const int64_t extent =
        is_model_ ? draw_model_extent(choices_, most) : draw_extent(choices_, most);
    return extent < range.least ? range.least + extent - 1 : extent;
  }

  void draw_extent_of(const Dim& dim, bool is_long) {
    const DeclaredCall before = current();
    IntegerSteps range = dim.variable != nullptr ? steps_of(*dim.variable, before.numbers)
                                                 : IntegerSteps{1, limits::kElements, 1};
    const int64_t stated_most = range.most;
    const bool is_bounded = stated_most < limits::kElements;
    // A range that the user has stated is covered to its end, as far as --max-elements lets it.
    const int64_t room = is_bounded && choices_.percent(10) ? scope_.max_elements : room_;
    range.most =
        range.least + range.step * most_steps(dim, range, std::max(room, size_of_call(before)));
    if (range.most > scope_.max_elements && !is_bounded)
      range.most = range.least + kMostOpenSteps * range.step;
    int64_t value = is_long ? choices_.scaled(std::max<int64_t>(range.most / 32, 1), range.most)
                            : draw_within(dim, range, is_bounded);
    if (dim.is_inner && (scope_.tile_aligned || (is_long && choices_.percent(50) && value > 64)))
      value = std::max<int64_t>(value / 32, 1) * 32;
    else
      value = std::min(value, range.most);
    set(dim, value);
    // Too small a value may leave a later range empty.
    if (!size()) set(dim, range.most);
  }

  void grow_to_the_least_size(const std::vector<Dim>& dims) {
    for (int tries = 0; tries < 64 && !dims.empty(); ++tries) {
      if (element_count(current().shapes.at(0)) >= scope_.min_elements) return;
      const Dim dim = choices_.pick(dims);
      set(dim, 2 * (dim.variable != nullptr ? static_cast<int64_t>(dims_[dim.variable->name])
                                            : leading_[dim.axis]));
    }
  }

  Choices& choices_;
  const Scope& scope_;
  bool is_model_;
  const Declaration& declaration_;
  int64_t room_;
  /// The extents that follow the leading ones.
  int64_t named_ = 0;
  StepArguments arguments_;
  Numbers dims_;
  Shape leading_;
};

/// Gives each tensor its own extents, where the declaration leaves them free or lets it broadcast.
std::vector<Shape> draw_own_shapes(Choices& choices, const DeclaredCall& call,
                                   int64_t max_elements) {
  std::vector<Shape> shapes = call.shapes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const DeclaredInput& input = *call.inputs[i];
    Shape& shape = shapes[i];
    const int64_t rank = rank_of(shape);
    const auto draw_free = [&](int64_t axis) {
      const int64_t room = std::min(max_elements, 4 * kUsualDeclaredElements) / bulk_of(shape);
      shape[axis] = draw_extent(choices, std::clamp<int64_t>(room, 1, axis + 2 >= rank ? 160 : 6));
    };
    for (int64_t back = 1; back <= std::ssize(input.extents); ++back) {
      if (input.extents[input.extents.size() - back].is_free()) draw_free(rank - back);
    }
    if (!input.along.empty() && input.along_extent.is_free())
      draw_free(
          static_cast<int64_t>(axis_of(static_cast<int64_t>(call.numbers.at(input.along)), shape)));
    if (!input.broadcasts || choices.percent(50)) continue;
    for (int64_t& extent : shape) extent = choices.percent(40) ? 1 : extent;
    if (choices.percent(20)) shape.erase(shape.begin(), shape.begin() + choices.between(0, rank));
  }
  return shapes;
}

}  // namespace

DeclaredCall draw_declared_dims(Draft& draft, const Declaration& declaration) {
  const DeclaredCall call = DimDrawer(draft, declaration).draw();
  Numbers dims = call.numbers;
  for (const auto& [name, value] : call.arguments) dims.erase(name);
  return nearest_call(declaration, call.arguments, dims, call.leading,
                      draw_own_shapes(draft.choices, call, draft.scope.max_elements));
}

void redraw_an_argument(Choices& choices, Step& step, const DeclaredCall& call) {
  const Declaration& declaration = *declaration_of(step.op);
  if (step.arguments.empty()) return;
  auto& [name, value] = step.arguments[choices.between(0, std::ssize(step.arguments) - 1)];
  value = draw_argument(choices, declaration,
                        *std::ranges::find(declaration.variables, name, &Variable::name), call);
}

}  // namespace tilecheck
