#include "case/stand_in.hpp"

#include "core/error.hpp"

namespace tilecheck {

double Values::at(const Ints& index) const {
  bool inside = index.size() == shape().size();
  int64_t position = 0;
  for (size_t axis = 0; inside && axis < index.size(); ++axis) {
    inside = index[axis] >= 0 && index[axis] < shape()[axis];
    if (inside) position = position * shape()[axis] + index[axis];
  }
  if (!inside) {
    throw HarnessError("the reference function read " + to_text(index) + " of an input of shape " +
                       to_text(shape()));
  }
  return tensor_->value(position);
}

}  // namespace tilecheck
