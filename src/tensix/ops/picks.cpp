// Works out which elements of a tensor a rectangle of a view needs, and has the loader fetch them.

#include <algorithm>

#include "tensix/ops/loader.hpp"

namespace tilecheck {
namespace {

/// Turns the rows of a view into picks. In a transpose or a broadcast, a row is often the one
/// before it shifted within the same segments, and then it shares that row's picks.
class RowPicker {
 public:
  /// Every row has these runs, which count from its first lane and its first position.
  RowPicker(SegmentBatch& batch, std::span<const ViewRun> runs, int64_t lanes_per_row)
      : batch_(batch), runs_(runs), lanes_per_row_(lanes_per_row) {}

  void add_row(int64_t row, int64_t position) {
    const int64_t shift = position - last_position_;
    if (row == last_row_ + 1 && shift >= 0 && shift <= headroom_ &&
        (rows_ == 1 || shift == shift_)) {
      ++rows_;
      shift_ = shift;
      headroom_ -= shift;
    } else {
      pick_row(row, position);
    }
    last_row_ = row;
    last_position_ = position;
  }

  /// Tells the last picks how many rows they stand for.
  void finish() {
    if (rows_ == 1) return;
    for (Pick& pick : std::span(batch_.picks()).subspan(first_pick_))
      pick = {pick.segment, pick.run, rows_, shift_};
  }

 private:
  void pick_row(int64_t row, int64_t position) {
    finish();
    first_pick_ = batch_.picks().size();
    rows_ = 1;
    headroom_ = INT64_MAX;
    for (const ViewRun& run : runs_)
      pick_run({row * lanes_per_row_ + run.lane, position + run.position, run.step, run.count});
  }

  void pick_run(ViewRun run) {
    while (run.count > 0) {
      const size_t index = segment_with(run.position);
      const int64_t first = run.position - batch_.segment(index).start;
      const int64_t room = batch_.segment(index).length - first;
      int64_t count = run.count;
      if ((count - 1) * run.step >= room)
        count = run.step == 1 ? room : run.step >= room ? 1 : ceil_div(room, run.step);
      batch_.picks().push_back({index, {run.lane, first, run.step, count}});
      headroom_ = std::min(headroom_, room - 1 - (count - 1) * run.step);
      run = {run.lane + count, run.position + count * run.step, run.step, run.count - count};
    }
  }

  size_t segment_with(int64_t position) {
    if (const size_t index = batch_.find(position); index != SegmentBatch::kFull) return index;
    // A row whose first picks are gone cannot stand for others.
    if (batch_.picks().size() > std::exchange(first_pick_, 0)) headroom_ = -1;
    batch_.flush();
    return batch_.find(position);
  }

  SegmentBatch& batch_;
  std::span<const ViewRun> runs_;
  int64_t lanes_per_row_;
  int64_t last_row_ = 0;
  int64_t last_position_ = 0;
  // The picks from this one on stand for `rows_` rows, each `shift_` elements after the last.
  size_t first_pick_ = 0;
  int64_t rows_ = 1;
  int64_t shift_ = 0;
  /// How much further they can all be shifted within their segments.
  int64_t headroom_ = -1;
};

void load_by_segments(Kernel& kernel, const Accessor& source, const View& view, const Rect& rect,
                      int64_t destination, CbIndex scratch) {
  thread_local std::vector<ViewRun> runs;
  SegmentBatch batch(kernel, source, scratch, destination, {rect.rows, rect.cols});
  // Where every column has a segment of its own, the rows of a strip share one batch.
  const Axis& across = view.axes.back();
  const int64_t strip = across.stride >= source.spec.cols() ? batch.capacity() : rect.cols;
  for (int64_t col = 0; col < rect.cols; col += strip) {
    find_row_runs(across, rect.col, col, std::min(col + strip, rect.cols), runs);
    if (runs.empty()) continue;
    RowPicker picker(batch, runs, rect.cols);
    for_each_row(view, rect.row, rect.rows,
                 [&](int64_t row, int64_t position) { picker.add_row(row, position); });
    picker.finish();
  }
  batch.flush();
}

bool is_whole_tiles(const TensorSpec& spec, const View& view, const Rect& rect) {
  if (!spec.type().tiled() || view.offset != 0 || view.axes.back().extent != spec.cols())
    return false;
  int64_t stride = 1;
  for (size_t i = view.axes.size(); i-- > 0;) {
    const Axis& axis = view.axes[i];
    if (!axis.is_plain() || axis.shift != 0 || axis.end != INT64_MAX ||
        (axis.extent > 1 && axis.stride != stride))
      return false;
    stride *= axis.extent;
  }
  const Size2 tile = spec.type().tile;
  const int64_t top = rect.row % spec.slab_rows();
  const int64_t bottom = top + rect.rows;
  return top % tile.height == 0 && rect.col % tile.width == 0 &&
         (bottom == spec.slab_rows() || (bottom < spec.slab_rows() && bottom % tile.height == 0)) &&
         (rect.col_end() == spec.cols() || rect.col_end() % tile.width == 0);
}

}  // namespace

int64_t loader_scratch_bytes(const TensorSpec& source, const Chip& chip, int64_t lanes) {
  constexpr int64_t kMostBytes = 32 << 10;
  const int64_t bytes = segment_bytes(source, chip);
  const int64_t segments = std::min(
      std::clamp<int64_t>(lanes / segment_width(source), 32, kMostSegments), kMostBytes / bytes);
  return std::max(segments * bytes, source.type().tiled() ? source.sizes().page_bytes : 0);
}

void load(Kernel& kernel, const Accessor& source, const View& view, const Rect& rect,
          int64_t destination, CbIndex scratch) {
  if (rect.area() == 0 || source.spec.sizes().num_pages == 0) return;
  if (is_whole_tiles(source.spec, view, rect))
    return load_tiles(kernel, source, rect, destination, scratch);
  load_by_segments(kernel, source, view, rect, destination, scratch);
}

}  // namespace tilecheck
