#pragma once

#include <algorithm>
#include <span>

#include "core/error.hpp"
#include "neuron/schedule/nest.hpp"

namespace tilecheck::loops {

/// The values first, first + stride, and so on.
struct Progression {
  int64_t first;
  int64_t stride;
  int64_t count;
};

/// Elements of one partition of one tile.
struct Piece {
  int64_t block;
  int64_t partition;
  Progression columns;
};

/// Stands at one instance, and lists what it touches, in the order of its grid. Whole rows at a
/// time keep that cheap for large tiles.
class Cursor {
 public:
  explicit Cursor(const Nest& nest) : nest_(nest), values_(nest.kernel.loops.size()) {}

  void move_to(Instance instance);

  const Statement& statement() const { return *statement_; }
  const StatementPlan& plan() const { return *plan_; }
  std::span<const int64_t> loop_values() const { return values_; }
  /// Empty unless it is a gather or a scatter.
  std::span<const IndexRun> index_runs() const { return index_runs_; }
  /// Whether it combines its result with `dst`, which it does not where `over` begins.
  bool accumulates() const;
  /// The element at which every lane is 0.
  int64_t origin(const Operand& operand) const;
  /// The points of these lanes that are not masked.
  int64_t count(LaneSet lanes) const;

  /// The values of `origin + scales · point` at those points.
  template <class Visitor>
  void for_each_row(LaneSet lanes, int64_t origin, const LaneScales& scales,
                    const Visitor& visit) const {
    if (idle_) return;
    const size_t inner = inner_lane(lanes);
    LaneScales point{};
    do {
      Progression row = plan_->mask.empty() ? Progression{0, 0, extent(lanes, inner)}
                                            : unmasked(lanes, inner, point);
      row.stride = scales[inner];
      row.first = origin + row.first * row.stride;
      for (size_t lane = 0; lane < inner; ++lane) row.first += point[lane] * scales[lane];
      if (row.count > 0) visit(row);
    } while (advance(point, lanes, inner));
  }

  /// The elements of an operand, without the points that a gather or a scatter skips.
  template <class Visitor>
  void for_each_row(const Operand& operand, const Visitor& visit) const {
    if (index_runs_.empty() && plan_->mask.empty()) return for_each_joined_row(operand, visit);
    if (index_runs_.empty() || operand.holds_indices)
      return for_each_row(operand.lanes, origin(operand), operand.strides, visit);
    auto run = index_runs_.begin();
    int64_t done = 0;
    for_each_row(operand.lanes, origin(operand), operand.strides, [&](Progression row) {
      while (row.count > 0) {
        const int64_t count = std::min(row.count, run->points - done);
        if (run->index != IndexRun::kSkipped)
          visit(Progression{row.first + run->index * operand.index_stride, row.stride, count});
        row = {row.first + count * row.stride, row.stride, row.count - count};
        done = (done + count) % run->points;
        if (done == 0) ++run;
      }
    });
  }

  /// For those who ask only which elements it touches, and not how often.
  Operand without_repeats(Operand operand) const;

  template <class Visitor>
  void for_each_piece(const Operand& operand, const Visitor& visit) const {
    const Geometry& shape = nest_.geometry[operand.access->buffer];
    for_each_row(operand, [&](Progression row) {
      while (row.count > 0) {
        const Piece piece = leading_piece(row, shape, operand.columns);
        visit(piece);
        row.first += piece.columns.count * row.stride;
        row.count -= piece.columns.count;
      }
    });
  }

 private:
  int64_t extent(LaneSet lanes, size_t lane) const {
    return (lanes >> lane & 1U) != 0 ? statement_->grid[lane] : 1;
  }

  bool advance(LaneScales& point, LaneSet lanes, size_t inner) const {
    for (size_t lane = inner; lane-- > 0; point[lane] = 0) {
      if (++point[lane] < extent(lanes, lane)) return true;
    }
    return false;
  }

  /// The last lanes make one row for as long as each goes on where the next one ends.
  template <class Visitor>
  void for_each_joined_row(const Operand& operand, const Visitor& visit) const {
    Progression whole{origin(operand), 0, 1};
    size_t inner = statement_->grid.size();
    for (; inner > 0; --inner) {
      const int64_t count = extent(operand.lanes, inner - 1);
      const int64_t stride = operand.strides[inner - 1];
      if (whole.count == 1) whole.stride = stride;
      if (count > 1 && stride != whole.stride * whole.count) break;
      whole.count *= count;
    }
    LaneScales point{};
    do {
      Progression row = whole;
      for (size_t lane = 0; lane < inner; ++lane) row.first += point[lane] * operand.strides[lane];
      visit(row);
    } while (advance(point, operand.lanes, inner));
  }

  static Piece leading_piece(const Progression& row, const Geometry& shape, int64_t width) {
    invariant(row.first >= 0 && row.first < shape.blocks * shape.partitions * width,
              "the reference has checked the bounds");
    // Buffers are small enough for 32-bit division, which is much the faster.
    const uint32_t line = static_cast<uint32_t>(row.first) / static_cast<uint32_t>(width);
    const uint32_t block = shape.blocks == 1 ? 0 : line / static_cast<uint32_t>(shape.partitions);
    Progression columns{row.first - line * width, row.stride, row.count};
    const int64_t last = columns.first + (row.count - 1) * row.stride;
    if (last < 0 || last >= width) {
      const int64_t room = last < 0 ? columns.first : width - 1 - columns.first;
      columns.count = 1 + static_cast<uint32_t>(room) / static_cast<uint32_t>(std::abs(row.stride));
    }
    return {block, line - block * shape.partitions, columns};
  }

  size_t inner_lane(LaneSet lanes) const;
  /// The stretch of the inner lane that the mask leaves.
  Progression unmasked(LaneSet lanes, size_t inner, const LaneScales& point) const;

  const Nest& nest_;
  const Statement* statement_ = nullptr;
  const StatementPlan* plan_ = nullptr;
  Ints values_;
  std::span<const IndexRun> index_runs_;
  /// Each condition where every lane is 0.
  Ints condition_origins_;
  /// A matmul with no K, no M or no N left.
  bool idle_ = false;
};

}  // namespace tilecheck::loops
