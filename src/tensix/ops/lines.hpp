#pragma once

#include <functional>
#include <optional>
#include <span>

#include "tensix/ops/block_program.hpp"

namespace tilecheck {

/// The most lanes that a kernel has in one of its stretches of L1.
inline constexpr int64_t kLineLanes = 512;

/// One line of a result, as the kernel that makes it sees it.
class Line {
 public:
  /// Its three stretches of L1. The last holds what the kernel keeps, and is four times as long.
  enum Place : uint8_t { operand, result, kept };

  Line(Kernel& kernel, const CallSpecs& tensors, int64_t position)
      : index(position), kernel_(kernel), tensors_(tensors) {}
  /// Among all lines, in row-major order.
  const int64_t index;

  /// Fills a place, from its lane `at` on, with a part of one row of the view.
  void load(Place place, const View& view, int64_t row, int64_t first, int64_t count,
            int64_t at = 0) const;
  ConstLanes get(Place place, int64_t count) const;
  template <class T = uint32_t>
  std::span<T> put(Place place, int64_t count) const {
    return kernel_.write_l1(kernel_.scratch_address(place), count * sizeof(T))
        .template put_array<T>(0, count);
  }
  /// Makes the first lanes of `result` this line's elements from `first` on.
  void store(int64_t first, int64_t count) const;

 private:
  Kernel& kernel_;
  const CallSpecs& tensors_;
};

using LineBody = std::function<void(const Line&)>;

/// For an op whose elements depend on the ones before them, or on indices. A kernel makes one whole
/// line after another in a temporary, and a second program copies that to the output. The lines lie
/// along `axis` of the output, or without it are one element each. `describe` is called only on a
/// cache miss.
void launch_lines(const OpCall& call, std::optional<size_t> axis,
                  const std::function<LineBody()>& describe);

}  // namespace tilecheck
