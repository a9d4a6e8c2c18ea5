#include "ops/loader.hpp"

#include <array>
#include <optional>

#include "tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kMostLines = 256;

int64_t line_width(const TensorSpec& source) {
  return source.type().tiled() || source.sizes().page_shape.width <= kGroup ? kGroup : 4 * kGroup;
}

/// Scratch for a line at its worst alignment. A block float's exponent needs a place of its own.
int64_t line_slot_bytes(const TensorSpec& source, const Chip& chip) {
  const int64_t slack = chip.alignment(source.buffer_type());
  return bytes_for(source.dtype(), line_width(source)) +
         (is_block_float(source.dtype()) ? 2 * slack : slack);
}

/// Source elements, `step` apart, for consecutive lanes.
struct Run {
  int64_t lane;
  int64_t position;
  int64_t step;
  int64_t count;
};

/// Neighbours in memory: a row of a face, or a piece of a row-major page.
struct Line {
  int64_t row;
  int64_t col;
  /// The part that is wanted.
  int64_t low;
  int64_t high;
  /// Once fetched: where its first element and its exponent would lie in the scratch.
  int64_t staged = 0;
  int64_t staged_exponent = 0;
};

/// A run within one line. `run.position` counts from the line's start.
struct Pick {
  size_t line;
  Run run;
};

/// A kernel's local variables. `load` never waits, so a thread needs only one set.
struct Locals {
  std::vector<Run> row_runs;
  std::vector<Line> lines;
  std::vector<Pick> picks;
  /// Open addressing, from a line's position to its index plus 1.
  std::array<uint16_t, 4 * kMostLines> table{};
  std::vector<size_t> used_slots;
};

/// Collects runs, and fetches their lines a scratchful at a time.
class Gather {
 public:
  Gather(Kernel& kernel, const Accessor& source, int64_t destination, int64_t lanes,
         CbIndex scratch, Locals& locals)
      : kernel_(kernel),
        source_(source),
        destination_(destination),
        lanes_(lanes),
        scratch_(kernel.scratch_address(scratch)),
        locals_(locals),
        capacity_(std::min(
            kMostLines, kernel.page_bytes(scratch) / line_slot_bytes(source.spec, kernel.chip()))) {
    clear();
  }

  void add(Run run) {
    const int64_t cols = source_.spec.cols();
    const int64_t page_cols = source_.spec.sizes().page_shape.width;
    const int64_t width = line_width(source_.spec);
    while (run.count > 0) {
      const int64_t col = run.position % cols;
      const int64_t in_page = col < page_cols ? col : col % page_cols;
      const int64_t in_line = in_page & (width - 1);
      const int64_t room = std::min({width - in_line, page_cols - in_page, cols - col});
      int64_t count = run.count;
      if ((count - 1) * run.step >= room) count = run.step == 1 ? room : (room - 1) / run.step + 1;
      const size_t index = find_line(run.position / cols, col - in_line);
      Line& line = locals_.lines[index];
      line.low = std::min(line.low, in_line);
      line.high = std::max(line.high, in_line + (count - 1) * run.step + 1);
      locals_.picks.push_back({index, {run.lane, in_line, run.step, count}});
      run = {run.lane + count, run.position + count * run.step, run.step, run.count - count};
    }
  }

  void flush() {
    if (locals_.lines.empty()) return;
    const int64_t staged_bytes = fetch_lines();
    kernel_.read_barrier();
    unpack_picks(staged_bytes);
    clear();
  }

 private:
  void clear() {
    for (const size_t slot : locals_.used_slots) locals_.table[slot] = 0;
    locals_.used_slots.clear();
    locals_.lines.clear();
    locals_.picks.clear();
  }

  size_t find_line(int64_t row, int64_t col) {
    const uint64_t hash =
        static_cast<uint64_t>(row * source_.spec.cols() + col) * 0x9e3779b97f4a7c15 >> 40;
    size_t slot = hash % locals_.table.size();
    for (; locals_.table[slot] != 0; slot = (slot + 1) % locals_.table.size()) {
      const size_t index = locals_.table[slot] - 1;
      if (locals_.lines[index].row == row && locals_.lines[index].col == col) return index;
    }
    if (std::ssize(locals_.lines) == capacity_) {
      flush();
      slot = hash % locals_.table.size();
    }
    locals_.lines.push_back({row, col, INT64_MAX, 0});
    locals_.table[slot] = static_cast<uint16_t>(locals_.lines.size());
    locals_.used_slots.push_back(slot);
    return locals_.lines.size() - 1;
  }

  /// Finds room for the bytes, joining them to the last read where they continue it.
  int64_t stage(NocAddress from, int64_t bytes) {
    if (pending_bytes_ == 0 || from != pending_from_ + pending_bytes_) {
      issue_pending();
      pending_from_ = from;
      const BufferType rule = kernel_.has(Fault::read_staged_for_l1) ? BufferType::l1 : from.type;
      pending_to_ = congruent_address(pending_to_, from.address, kernel_.chip().alignment(rule));
    }
    pending_bytes_ += bytes;
    return pending_to_ + pending_bytes_ - bytes - scratch_;
  }

  void issue_pending() {
    if (pending_bytes_ > 0) kernel_.noc_read(pending_from_, pending_to_, pending_bytes_);
    pending_to_ += std::exchange(pending_bytes_, 0);
  }

  int64_t fetch_lines() {
    const TensorSpec& spec = source_.spec;
    const DType dtype = spec.dtype();
    pending_to_ = scratch_;
    for (Line& line : locals_.lines) {
      const auto [page, index] = spec.locate(line.row, line.col);
      if (is_block_float(dtype)) {
        line.low = 0;
        line.high = kGroup;
        line.staged_exponent = stage(source_.at(page, index / kGroup), 1);
      }
      const NocAddress from = source_.at(page, spec.byte_in_page(index + line.low));
      line.staged = stage(from, bytes_for(dtype, line.high - line.low));
    }
    issue_pending();
    return pending_to_ - scratch_;
  }

  void unpack_picks(int64_t staged_bytes) {
    const DType dtype = source_.spec.dtype();
    const Window staged = kernel_.read_l1(scratch_, staged_bytes);
    const Window lanes = kernel_.write_l1(destination_, lanes_ * kLaneBytes);
    int64_t total = 0;
    for (const auto& [index, run] : locals_.picks) {
      const Line& line = locals_.lines[index];
      const std::byte exponent =
          is_block_float(dtype) ? *staged.get(line.staged_exponent, 1) : std::byte{};
      unpack(dtype, staged.get(line.staged, bytes_for(dtype, line.high - line.low)), exponent,
             run.position - line.low, run.step, lanes.put_array<uint32_t>(run.lane, run.count));
      total += run.count;
    }
    kernel_.spend(conversion_cycles(kernel_.chip(), std::ssize(locals_.picks), total));
  }

  Kernel& kernel_;
  const Accessor& source_;
  int64_t destination_;
  int64_t lanes_;
  int64_t scratch_;
  Locals& locals_;
  int64_t capacity_;
  NocAddress pending_from_;
  int64_t pending_to_ = 0;
  int64_t pending_bytes_ = 0;
};

/// The runs of one row of the rectangle. Every row has the same, from its own start.
void find_row_runs(const Axis& axis, const Rect& rect, std::vector<Run>& runs) {
  runs.clear();
  const int64_t begin = std::max(rect.col, axis.begin);
  const int64_t end = std::min(rect.col_end(), axis.end);
  if (begin < end && axis.is_plain()) {
    runs.push_back({begin - rect.col, axis.offset(begin), axis.stride, end - begin});
    return;
  }
  for (int64_t col = begin; col < end; ++col) {
    const int64_t position = axis.offset(col);
    Run* open = runs.empty() ? nullptr : &runs.back();
    if (open != nullptr && open->count == 1 && position >= open->position)
      open->step = position - open->position;
    if (open != nullptr && position == open->position + open->count * open->step) {
      ++open->count;
    } else {
      runs.push_back({col - rect.col, position, 0, 1});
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

void unpack_tile(const TensorSpec& spec, const Window& page, const Rect& part, const Rect& rect,
                 const Window& lanes) {
  const DType dtype = spec.dtype();
  for (int64_t row = 0; row < part.rows; ++row) {
    const std::span<uint32_t> out = lanes.put_array<uint32_t>(
        (part.row - rect.row + row) * rect.cols + part.col - rect.col, part.cols);
    for (int64_t col = 0; col < part.cols; col += kGroup) {
      const int64_t index = spec.index_in_tile(row, col);
      const int64_t count = std::min(kGroup, part.cols - col);
      const bool block_float = is_block_float(dtype);
      unpack(
          dtype, page.get(spec.byte_in_page(index), bytes_for(dtype, block_float ? kGroup : count)),
          block_float ? *page.get(index / kGroup, 1) : std::byte{}, 0, 1, out.subspan(col, count));
    }
  }
}

/// The short cut for a rectangle of whole tiles in their own order: one transfer each.
void load_tiles(Kernel& kernel, const Accessor& source, const Rect& rect, int64_t destination,
                CbIndex scratch) {
  const TensorSpec& spec = source.spec;
  const int64_t staged = kernel.scratch_address(scratch);
  for_each_tile(rect, spec.type().tile, [&](const Rect& part) {
    kernel.noc_read(source.at(spec.locate(part.row, part.col).page), staged,
                    spec.sizes().page_bytes);
    kernel.read_barrier();
    unpack_tile(spec, kernel.read_l1(staged, spec.sizes().page_bytes), part, rect,
                kernel.write_l1(destination, rect.area() * kLaneBytes));
    kernel.spend(conversion_cycles(kernel.chip(), 1, part.area()));
  });
}

}  // namespace

int64_t loader_scratch_bytes(const TensorSpec& source, const Chip& chip, int64_t lanes) {
  constexpr int64_t kMostBytes = 32 << 10;
  const int64_t slot = line_slot_bytes(source, chip);
  const int64_t lines =
      std::min(std::clamp<int64_t>(lanes / line_width(source), 32, kMostLines), kMostBytes / slot);
  return std::max(lines * slot, source.type().tiled() ? source.sizes().page_bytes : 0);
}

void load(Kernel& kernel, const Accessor& source, const View& view, const Rect& rect,
          int64_t destination, CbIndex scratch) {
  if (rect.area() == 0 || source.spec.sizes().num_pages == 0) return;
  if (is_whole_tiles(source.spec, view, rect))
    return load_tiles(kernel, source, rect, destination, scratch);

  thread_local Locals locals;
  find_row_runs(view.axes.back(), rect, locals.row_runs);
  if (locals.row_runs.empty()) return;
  Gather gather(kernel, source, destination, rect.area(), scratch, locals);
  for (int64_t row = 0; row < rect.rows; ++row) {
    const std::optional<int64_t> start = row_start(view, rect.row + row);
    if (!start) continue;
    for (const Run& run : locals.row_runs) {
      gather.add({row * rect.cols + run.lane, *start + run.position, run.step, run.count});
    }
  }
  gather.flush();
}

}  // namespace tilecheck
