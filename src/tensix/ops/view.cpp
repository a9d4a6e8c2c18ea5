#include "tensix/ops/view.hpp"

namespace tilecheck {

View plain_view(size_t input, const Shape& shape) {
  View view{input, std::vector<Axis>(std::max<size_t>(shape.size(), 1))};
  int64_t stride = 1;
  for (size_t axis = view.axes.size(); axis-- > 0;) {
    view.axes[axis] = {.extent = shape.empty() ? 1 : shape[axis], .stride = stride};
    stride *= view.axes[axis].extent;
  }
  return view;
}

View broadcast_to(View view, const Shape& shape) {
  // Any axes beyond the rank have extent 1.
  std::ranges::reverse(view.axes);
  view.axes.resize(std::max<size_t>(shape.size(), 1));
  for (size_t back = 0; back < shape.size(); ++back) {
    const int64_t extent = extent_from_end(shape, back + 1);
    if (view.axes[back].extent != extent) view.axes[back] = {.extent = extent};
  }
  std::ranges::reverse(view.axes);
  return view;
}

View with_axis_last(View view, size_t axis) {
  const auto moved = view.axes.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(moved, moved + 1, view.axes.end());
  return view;
}

void find_row_runs(const Axis& axis, int64_t origin, int64_t begin, int64_t end,
                   std::vector<ViewRun>& runs) {
  runs.clear();
  begin = std::max(begin, axis.begin - origin);
  end = std::min(end, axis.end - origin);
  if (begin < end && axis.is_plain()) {
    runs.push_back({begin, axis.offset(origin + begin), axis.stride, end - begin});
    return;
  }
  for (int64_t lane = begin; lane < end; ++lane) {
    const int64_t position = axis.offset(origin + lane);
    ViewRun* open = runs.empty() ? nullptr : &runs.back();
    if (open != nullptr && open->count == 1 && position >= open->position)
      open->step = position - open->position;
    if (open != nullptr && position == open->position + open->count * open->step) {
      ++open->count;
    } else {
      runs.push_back({lane, position, 0, 1});
    }
  }
}

std::optional<int64_t> row_start(const View& view, int64_t row) {
  int64_t position = view.offset;
  for (size_t i = view.axes.size() - 1; i-- > 0;) {
    const Axis& axis = view.axes[i];
    const int64_t index = axis.extent == 1 ? 0 : row % axis.extent;
    if (index < axis.begin || index >= axis.end) return std::nullopt;
    position += axis.offset(index);
    if (axis.extent != 1) row /= axis.extent;
  }
  return position;
}

}  // namespace tilecheck
