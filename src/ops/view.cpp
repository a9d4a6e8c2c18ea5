#include "ops/view.hpp"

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

}  // namespace tilecheck
