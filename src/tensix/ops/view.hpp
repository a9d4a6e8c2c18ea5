#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "core/shape.hpp"

namespace tilecheck {

/// How one axis of a view walks through its source.
struct Axis {
  int64_t extent = 1;
  /// Source elements per step, in row-major order. 0 broadcasts.
  int64_t stride = 0;
  // Applied in this order, to turn an index into a count of steps.
  int64_t shift = 0;
  int64_t repeat = 1;
  int64_t last = INT64_MAX;
  int64_t period = INT64_MAX;
  /// Outside [begin, end) the view supplies nothing.
  int64_t begin = 0;
  int64_t end = INT64_MAX;

  bool is_plain() const {
    return repeat == 1 && last == INT64_MAX && period == INT64_MAX && begin + shift >= 0;
  }
  int64_t offset(int64_t index) const {
    if (is_plain()) return (index + shift) * stride;
    const int64_t steps = std::min(std::max<int64_t>(index + shift, 0) / repeat, last);
    return (steps < period ? steps : steps % period) * stride;
  }
  /// Makes room for `before` indices ahead of the source, in an axis of `new_extent`.
  void embed(int64_t before, int64_t new_extent) {
    shift = -before;
    begin = before;
    end = before + extent;
    extent = new_extent;
  }
};

/// Says which element of an input stands at each index of some other shape. Every movement op,
/// every broadcast and every reduction describes its reads with these.
struct View {
  /// A position among the launch's inputs.
  size_t input = 0;
  /// At least one. As for tensors, the last gives the columns and the others the rows.
  std::vector<Axis> axes{};
  int64_t offset = 0;
};

/// The input's elements in order, as a tensor of `shape`.
View plain_view(size_t input, const Shape& shape);

/// Aligns the view with `shape` from the right, and stretches its axes of extent 1.
View broadcast_to(View view, const Shape& shape);

/// Moves an axis to the end, where it gives the columns.
View with_axis_last(View view, size_t axis);

/// Source elements, `step` apart, for consecutive lanes.
struct ViewRun {
  int64_t lane;
  int64_t position;
  int64_t step;
  int64_t count;
};

/// The runs for lanes [begin, end) of a row whose lane 0 is at index `origin` of the last axis.
/// Every row has the same, from its own start.
void find_row_runs(const Axis& axis, int64_t origin, int64_t begin, int64_t end,
                   std::vector<ViewRun>& runs);

/// The source position from which a row's runs count. Nothing if the view does not supply the row.
std::optional<int64_t> row_start(const View& view, int64_t row);

/// Calls `visit(row - first, its start)` for those of `count` rows that the view supplies.
template <class Visitor>
void for_each_row(const View& view, int64_t first, int64_t count, const Visitor& visit) {
  // Only the innermost axis that has several rows moves from one row to the next.
  const auto moving = std::find_if(view.axes.rbegin() + 1, view.axes.rend(),
                                   [](const Axis& axis) { return axis.extent != 1; });
  const Axis axis = moving != view.axes.rend() ? *moving : Axis{};
  for (int64_t lap = -(first % axis.extent); lap < count; lap += axis.extent) {
    const int64_t begin = std::max(axis.begin, -lap);
    const int64_t end = std::min({axis.end, axis.extent, count - lap});
    const std::optional<int64_t> start =
        begin < end ? row_start(view, first + lap + begin) : std::nullopt;
    if (!start) continue;
    const int64_t base = *start - axis.offset(begin);
    for (int64_t index = begin; index < end; ++index) visit(lap + index, base + axis.offset(index));
  }
}

}  // namespace tilecheck
