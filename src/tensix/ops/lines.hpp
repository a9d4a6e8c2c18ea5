#pragma once

#include <array>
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

  /// The first of the kernel's lines, which end before `end`.
  Line(Kernel& kernel, const CallSpecs& tensors, int64_t first, int64_t end)
      : kernel_(kernel), tensors_(tensors), index_(first), end_(end) {}
  /// False after the last.
  bool advance() { return ++index_ < end_; }

  /// Fills a place, from its lane `at` on, with a part of this line's row of the view. Each input
  /// may have only one such view, as short rows are read several at a time.
  void load(Place place, const View& view, int64_t first, int64_t count, int64_t at = 0) const;
  /// The same for any row.
  void load_row(Place place, const View& view, int64_t row, int64_t first, int64_t count) const;
  ConstLanes get(Place place, int64_t count) const;
  template <class T = uint32_t>
  std::span<T> put(Place place, int64_t count) const {
    return kernel_.write_l1(kernel_.scratch_address(place), count * sizeof(T))
        .template put_array<T>(0, count);
  }
  /// Makes the first lanes of `result` this line's elements from `first` on.
  void store(int64_t first, int64_t count) const;

 private:
  void load_rect(const View& view, const Rect& rect, int64_t address) const;

  Kernel& kernel_;
  const CallSpecs& tensors_;
  /// Among all lines, in row-major order.
  int64_t index_;
  int64_t end_;
  /// For each input, the rows that have been read ahead.
  mutable std::array<Rect, 2> ahead_{};
};

using LineBody = std::function<void(const Line&)>;

/// For an op whose elements depend on the ones before them, or on indices. A kernel makes one whole
/// line after another in a temporary, and a second program copies that to the output. The lines lie
/// along `axis` of the output, or without it are one element each. `describe` is called only on a
/// cache miss.
void launch_lines(const OpCall& call, std::optional<size_t> axis,
                  const std::function<LineBody()>& describe);

}  // namespace tilecheck
