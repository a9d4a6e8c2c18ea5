// The ops that pick elements by their values or by indices.

#include <algorithm>
#include <numeric>

#include "ref/ops/meaning.hpp"

namespace tilecheck::ref {
namespace {

/// As in PyTorch, NaN is above every number.
bool is_above(double a, double b) { return std::isnan(a) ? !std::isnan(b) : a > b; }

Expected chosen_values(const Shape& shape, DType dtype, const std::vector<double>& values) {
  if (is_float(dtype)) {
    BoundedTensor result(shape, dtype);
    for (size_t i = 0; i < values.size(); ++i) result.set(i, Bounded::exact(values[i]));
    return std::move(result).finish();
  }
  HostTensor result{shape, dtype, {}};
  for (const double value : values)
    result.words.push_back(static_cast<uint32_t>(static_cast<int64_t>(value)));
  return {std::move(result)};
}

template <bool kIsMax>
Expected extreme(const Question& question) {
  const HostTensor& x = question.x();
  std::vector<double> values;
  for_each_reduced_set(question.step, x.shape, [&](const Positions& set) {
    double& best = values.emplace_back(x.value(set[0]));
    for (const size_t i : set)
      best = real_binary(kIsMax ? Op::maximum : Op::minimum, best, x.value(i));
  });
  return chosen_values(reduced_shape(question.step, x.shape), x.dtype, values);
}

/// The indices into a line, with that of the best value first.
std::vector<uint32_t> ranked(const HostTensor& x, const Positions& line, bool largest) {
  std::vector<uint32_t> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> values;
  values.reserve(line.size());
  for (const size_t i : line) values.push_back(x.value(i));
  std::ranges::sort(order, [&](uint32_t a, uint32_t b) {
    const auto [first, second] =
        largest ? std::pair{values[a], values[b]} : std::pair{values[b], values[a]};
    return is_above(first, second) || (!is_above(second, first) && a < b);
  });
  return order;
}

/// Puts the first of `order` at `places` of the result, and notes which could be others.
void place_indices(const HostTensor& x, const Positions& line, const std::vector<uint32_t>& order,
                   const Positions& places, Expected& expected) {
  const auto is_tied = [&](size_t a, size_t b) {
    return !is_above(x.value(line[order[a]]), x.value(line[order[b]])) &&
           !is_above(x.value(line[order[b]]), x.value(line[order[a]]));
  };
  for (size_t first = 0, end = 0; first < places.size(); first = end) {
    while (end < order.size() && is_tied(first, end)) ++end;
    for (size_t i = first; i < std::min(end, places.size()); ++i) {
      expected.nearest.words[places[i]] = order[i];
      if (end > first + 1) expected.ties.group_of[places[i]] = expected.ties.groups.size();
    }
    if (end > first + 1)
      expected.ties.groups.emplace_back(&order[first], &order[first] + (end - first));
  }
}

Expected indices_of_shape(const Shape& shape) {
  return {{shape, DType::uint32, std::vector<uint32_t>(element_count(shape))}};
}

Expected argmax(const Question& question) {
  const HostTensor& x = question.x();
  Expected expected = indices_of_shape(reduced_shape(question.step, x.shape));
  size_t next = 0;
  for_each_reduced_set(question.step, x.shape, [&](const Positions& set) {
    place_indices(x, set, ranked(x, set, true), {next++}, expected);
  });
  return expected;
}

Shape top_shape(const Question& question) {
  Shape shape = question.x().shape;
  shape[wrap_dim(question.step.integer("dim"), shape)] = question.step.integer("k");
  return shape;
}

/// Calls `visit` with each line of the input, and the places of its results.
template <class Visitor>
void for_each_top_line(const Question& question, const Visitor& visit) {
  const size_t axis = wrap_dim(question.step.integer("dim"), question.x().shape);
  std::vector<Positions> places;
  for_each_line(top_shape(question), axis, [&](const Positions& line) { places.push_back(line); });
  size_t next = 0;
  for_each_line(question.x().shape, axis,
                [&](const Positions& line) { visit(line, places[next++]); });
}

Expected topk(const Question& question) {
  const HostTensor& x = question.x();
  Expected indices = indices_of_shape(top_shape(question));
  std::vector<double> values(indices.nearest.words.size());
  for_each_top_line(question, [&](const Positions& line, const Positions& places) {
    const std::vector<uint32_t> order = ranked(x, line, question.step.integer("largest") != 0);
    for (size_t i = 0; i < places.size(); ++i) values[places[i]] = x.value(line[order[i]]);
    if (question.result == 1) place_indices(x, line, order, places, indices);
  });
  return question.result == 1 ? indices : chosen_values(indices.nearest.shape, x.dtype, values);
}

/// No chosen value moves further than the most doubtful of those that it is chosen from. Any doubt
/// at all may change an index.
double doubt_of(const HostTensor& radius, const Positions& set, bool is_index) {
  const double largest = largest_of(radius, set);
  return is_index && largest > FLT_TRUE_MIN ? INFINITY : largest;
}

template <bool kIsIndex>
Movements carry_extreme(const Question& question, Inputs radii, const Expected& /*expected*/) {
  Movements movements;
  for_each_reduced_set(question.step, radii[0]->shape, [&](const Positions& set) {
    movements.push_back(doubt_of(*radii[0], set, kIsIndex));
  });
  return movements;
}

Movements carry_topk(const Question& question, Inputs radii, const Expected& expected) {
  Movements movements(expected.nearest.words.size());
  for_each_top_line(question, [&](const Positions& line, const Positions& places) {
    const double doubt = doubt_of(*radii[0], line, question.result == 1);
    for (const size_t place : places) movements[place] = doubt;
  });
  return movements;
}

/// A Tensix takes a denormal for zero, and may then rank it otherwise.
void open_among_denormals(Arithmetic /*arithmetic*/, const Question& question, Expected& expected) {
  const auto is_tiny = [](uint32_t word) {
    return as_float(word) != 0 && std::abs(as_float(word)) < kSmallest;
  };
  if (!is_float(question.dtype) && is_float(question.x().dtype) &&
      std::ranges::any_of(question.x().words, is_tiny))
    expected.unconstrained.assign(expected.nearest.words.size(), true);
}

/// For each element of a result, the positions of its index and of its value. It has no value if
/// the index is out of range.
struct Lookup {
  size_t index;
  std::optional<size_t> value;
};

struct Lookups {
  Shape shape;
  /// Among the inputs.
  size_t indices;
  std::vector<Lookup> elements{};
};

Lookups gathered(const Question& question) {
  const HostTensor& x = question.x();
  const HostTensor& indices = *question.inputs[1];
  const size_t axis = wrap_dim(question.step.integer("dim"), x.shape);
  Lookups lookups{indices.shape, 1};
  for_each_index(indices.shape, [&](Coordinates index) {
    Lookup& lookup = lookups.elements.emplace_back(Lookup{lookups.elements.size()});
    index[axis] = indices.words[lookup.index];
    if (index[axis] < x.shape[axis]) lookup.value = position_in(x.shape, index);
  });
  return lookups;
}

Lookups embedded(const Question& question) {
  const HostTensor& ids = question.x();
  const Shape& table = question.inputs[1]->shape;
  Lookups lookups{ids.shape, 0};
  lookups.shape.push_back(table[1]);
  for (size_t i = 0; i < ids.words.size(); ++i) {
    for (int64_t col = 0; col < table[1]; ++col)
      lookups.elements.push_back({i, ids.words[i] < table[0]
                                         ? std::optional<size_t>(ids.words[i] * table[1] + col)
                                         : std::nullopt});
  }
  return lookups;
}

Expected looked_up(const Question& question, const Lookups& lookups) {
  const HostTensor& values = *question.inputs[1 - lookups.indices];
  Expected expected{{lookups.shape, values.dtype, std::vector<uint32_t>(lookups.elements.size())}};
  for (size_t i = 0; i < lookups.elements.size(); ++i) {
    const std::optional<size_t>& position = lookups.elements[i].value;
    position ? void(expected.nearest.words[i] = values.words[*position]) : expected.leave_open(i);
  }
  expected.nearest = stored(std::move(expected.nearest));
  return expected;
}

Movements carry_lookups(Inputs radii, const Lookups& lookups) {
  Movements movements;
  for (const auto& [index, value] : lookups.elements) {
    const bool is_sure = value && radii[lookups.indices]->value(index) == 0;
    movements.push_back(is_sure ? radii[1 - lookups.indices]->value(*value) : INFINITY);
  }
  return movements;
}

template <Lookups (*kLookups)(const Question&)>
Meaning looking_up() {
  return {Kind::moves,
          [](const Question& question) { return looked_up(question, kLookups(question)); },
          [](const Question& question, Inputs radii, const Expected& /*expected*/) {
            return carry_lookups(radii, kLookups(question));
          }};
}

}  // namespace

double largest_of(const HostTensor& x, const Positions& line) {
  double largest = -INFINITY;
  for (const size_t i : line) {
    if (std::isnan(x.value(i))) return NAN;
    largest = std::max(largest, x.value(i));
  }
  return largest;
}

Meanings selection_meanings() {
  return {{"max", {Kind::mixes, extreme<true>, carry_extreme<false>, estimate_choice}},
          {"min", {Kind::mixes, extreme<false>, carry_extreme<false>, estimate_choice}},
          {"argmax",
           {.kind = Kind::mixes,
            .exact = argmax,
            .carry = carry_extreme<true>,
            .ttnn_rule = open_among_denormals}},
          {"topk",
           {.kind = Kind::mixes,
            .exact = topk,
            .carry = carry_topk,
            .estimate = estimate_choice,
            .ttnn_rule = open_among_denormals}},
          {"gather", looking_up<gathered>()},
          {"embedding", looking_up<embedded>()}};
}

}  // namespace tilecheck::ref
