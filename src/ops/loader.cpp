#include "ops/loader.hpp"

#include <array>

#include "core/random.hpp"
#include "tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

using Run = ViewRun;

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

/// Neighbours in memory: a row of a face, or a piece of a row-major page.
struct Line {
  int64_t position;
  /// The elements that it has, and the part of them that is wanted.
  int64_t length;
  int64_t low;
  int64_t high;
  ElementLocation location;
  size_t slot;
  /// Once fetched: where element `low` and the exponent lie in the scratch.
  int64_t staged = 0;
  int64_t staged_exponent = 0;
};

/// A run within one line, for each row of a band. `run.position` counts from the line's start.
struct Pick {
  size_t line;
  Run run;
  int64_t rows = 1;
  int64_t shift = 0;
};

/// A kernel's local variables. `load` never waits, so a thread needs only one set.
struct Locals {
  std::vector<Run> row_runs;
  std::vector<Line> lines;
  std::vector<Pick> picks;
  /// Open addressing, from a line's position to its index plus 1.
  std::array<uint16_t, 16 * kMostLines> table{};
};

/// Fills a rectangle of lanes with any elements of a tensor. It collects the lines of memory that
/// they lie in, and fetches those a scratchful at a time.
class Gather {
 public:
  Gather(Kernel& kernel, const Accessor& source, int64_t destination, Size2 lanes, CbIndex scratch,
         Locals& locals);

  /// How many lines it can fetch at once.
  int64_t capacity() const { return capacity_; }
  /// The runs of the rows to come. Each counts from its row's first lane and position.
  void begin_rows(std::span<const Run> runs);
  void add_row(int64_t row, int64_t position);
  void finish();

 private:
  /// Rows that are one row shifted again and again within the same lines, as in a transpose or a
  /// broadcast. They share that row's picks.
  struct Band {
    size_t first_pick = 0;
    int64_t rows = 0;
    int64_t shift = 0;
    /// The shift that every pick can still take.
    int64_t headroom = 0;
    int64_t last_row = 0;
    int64_t last_position = 0;
  };

  bool extends_band(int64_t row, int64_t position);
  void close_band();
  void add(Run run);
  size_t find_line(int64_t position);
  void flush();
  void clear();
  int64_t stage(NocAddress from, int64_t bytes);
  void issue_pending();
  int64_t fetch_lines();
  void unpack_picks(int64_t staged_bytes);

  Kernel& kernel_;
  const Accessor& source_;
  int64_t destination_;
  Size2 lanes_;
  int64_t scratch_;
  int64_t line_width_;
  int64_t capacity_;
  int64_t alignment_;
  Locals& locals_;
  std::span<const Run> runs_;
  Band band_;
  NocAddress pending_from_;
  int64_t pending_to_ = 0;
  int64_t pending_bytes_ = 0;
};

Gather::Gather(Kernel& kernel, const Accessor& source, int64_t destination, Size2 lanes,
               CbIndex scratch, Locals& locals)
    : kernel_(kernel),
      source_(source),
      destination_(destination),
      lanes_(lanes),
      scratch_(kernel.scratch_address(scratch)),
      line_width_(line_width(source.spec)),
      capacity_(std::min(kMostLines,
                         kernel.page_bytes(scratch) / line_slot_bytes(source.spec, kernel.chip()))),
      alignment_(kernel.chip().alignment(
          kernel.has(Fault::read_staged_for_l1) ? BufferType::l1 : source.spec.buffer_type())),
      locals_(locals) {
  // The last one may have ended in a fault.
  clear();
}

void Gather::begin_rows(std::span<const Run> runs) {
  close_band();
  runs_ = runs;
}

void Gather::add_row(int64_t row, int64_t position) {
  if (extends_band(row, position)) return;
  close_band();
  band_ = {locals_.picks.size(), 1, 0, INT64_MAX, row, position};
  for (const Run& run : runs_)
    add({row * lanes_.width + run.lane, position + run.position, run.step, run.count});
}

void Gather::finish() {
  close_band();
  flush();
}

bool Gather::extends_band(int64_t row, int64_t position) {
  const int64_t shift = position - band_.last_position;
  if (shift > band_.headroom || band_.rows == 0 || row != band_.last_row + 1 || shift < 0 ||
      (band_.rows > 1 && shift != band_.shift))
    return false;
  band_ = {band_.first_pick, band_.rows + 1, shift, band_.headroom - shift, row, position};
  return true;
}

void Gather::close_band() {
  const int64_t rows = std::exchange(band_.rows, 0);
  if (rows <= 1) return;
  for (Pick& pick : std::span(locals_.picks).subspan(band_.first_pick)) {
    pick.rows = rows;
    pick.shift = band_.shift;
    const Run& run = pick.run;
    int64_t& high = locals_.lines[pick.line].high;
    high = std::max(high, run.position + (run.count - 1) * run.step + (rows - 1) * pick.shift + 1);
  }
}

void Gather::add(Run run) {
  while (run.count > 0) {
    const size_t index = find_line(run.position);
    Line& line = locals_.lines[index];
    const int64_t first = run.position - line.position;
    const int64_t room = line.length - first;
    int64_t count = run.count;
    if ((count - 1) * run.step >= room)
      count = run.step == 1 ? room : run.step >= room ? 1 : (room - 1) / run.step + 1;
    const int64_t end = first + (count - 1) * run.step + 1;
    line.low = std::min(line.low, first);
    line.high = std::max(line.high, end);
    band_.headroom = std::min(band_.headroom, line.length - end);
    locals_.picks.push_back({index, {run.lane, first, run.step, count}});
    run = {run.lane + count, run.position + count * run.step, run.step, run.count - count};
  }
}

size_t Gather::find_line(int64_t position) {
  std::vector<Line>& lines = locals_.lines;
  if (!lines.empty() && static_cast<uint64_t>(position - lines.back().position) <
                            static_cast<uint64_t>(lines.back().length))
    return lines.size() - 1;

  const TensorSpec& spec = source_.spec;
  const auto [row, col] = spec.row_and_col(position);
  const int64_t in_page = spec.col_in_page(col);
  const int64_t in_line = in_page & (line_width_ - 1);
  const int64_t start = position - in_line;
  const size_t home = (start * kGoldenGamma >> 40) % locals_.table.size();
  size_t slot = home;
  for (; locals_.table[slot] != 0; slot = (slot + 1) % locals_.table.size()) {
    if (lines[locals_.table[slot] - 1].position == start) return locals_.table[slot] - 1;
  }
  if (std::ssize(lines) == capacity_) {
    flush();
    slot = home;
    // A row whose first picks are gone cannot stand for others.
    if (band_.headroom != INT64_MAX) band_.rows = 0;
    band_.first_pick = 0;
  }
  const int64_t rest = std::min(spec.sizes().page_shape.width - in_page, spec.cols() - col);
  lines.push_back({start, std::min(line_width_, in_line + rest), INT64_MAX, 0,
                   spec.locate(row, col - in_line), slot});
  locals_.table[slot] = static_cast<uint16_t>(lines.size());
  return lines.size() - 1;
}

void Gather::flush() {
  if (locals_.lines.empty()) return;
  const int64_t staged_bytes = fetch_lines();
  kernel_.read_barrier();
  unpack_picks(staged_bytes);
  clear();
}

void Gather::clear() {
  for (const Line& line : locals_.lines) locals_.table[line.slot] = 0;
  locals_.lines.clear();
  locals_.picks.clear();
}

/// Finds room for the bytes, joining them to the last read where they continue it.
int64_t Gather::stage(NocAddress from, int64_t bytes) {
  if (pending_bytes_ == 0 || from != pending_from_ + pending_bytes_) {
    issue_pending();
    pending_from_ = from;
    pending_to_ = congruent_address(pending_to_, from.address, alignment_);
  }
  pending_bytes_ += bytes;
  return pending_to_ + pending_bytes_ - bytes - scratch_;
}

void Gather::issue_pending() {
  if (pending_bytes_ > 0) kernel_.noc_read(pending_from_, pending_to_, pending_bytes_);
  pending_to_ += std::exchange(pending_bytes_, 0);
}

int64_t Gather::fetch_lines() {
  const TensorSpec& spec = source_.spec;
  const DType dtype = spec.dtype();
  pending_to_ = scratch_;
  for (Line& line : locals_.lines) {
    const auto [page, index] = line.location;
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

void Gather::unpack_picks(int64_t staged_bytes) {
  const DType dtype = source_.spec.dtype();
  const Window staged = kernel_.read_l1(scratch_, staged_bytes);
  const Window lanes = kernel_.write_l1(destination_, lanes_.height * lanes_.width * kLaneBytes);
  int64_t runs = 0;
  int64_t total = 0;
  with_format(dtype, [&, width = lanes_.width](auto format) {
    for (const auto [index, run, rows, shift] : locals_.picks) {
      const Line& line = locals_.lines[index];
      const std::byte exponent =
          is_block_float(dtype) ? *staged.get(line.staged_exponent, 1) : std::byte{};
      const std::byte* stored = staged.get(line.staged, bytes_for(dtype, line.high - line.low));
      auto* out = reinterpret_cast<uint32_t*>(
          lanes.put(run.lane * kLaneBytes, {rows, run.count * kLaneBytes, width * kLaneBytes}));
      widen(format, stored, exponent, {run.position - line.low, run.step, shift}, {rows, run.count},
            out, width);
      runs += rows;
      total += rows * run.count;
    }
  });
  kernel_.spend(conversion_cycles(kernel_.chip(), runs, total));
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

/// The short cut for a rectangle of whole tiles in their own order: one transfer each.
void load_tiles(Kernel& kernel, const Accessor& source, const Rect& rect, int64_t destination,
                CbIndex scratch) {
  const TensorSpec& spec = source.spec;
  const DType dtype = spec.dtype();
  const int64_t staged = kernel.scratch_address(scratch);
  for_each_tile(rect, spec.type().tile, [&](const Rect& part) {
    kernel.noc_read(source.at(spec.locate(part.row, part.col).page), staged,
                    spec.sizes().page_bytes);
    kernel.read_barrier();
    const Window page = kernel.read_l1(staged, spec.sizes().page_bytes);
    auto* lanes = reinterpret_cast<uint32_t*>(
        kernel.write_l1(destination, rect.area() * kLaneBytes)
            .put(((part.row - rect.row) * rect.cols + part.col - rect.col) * kLaneBytes,
                 {part.rows, part.cols * kLaneBytes, rect.cols * kLaneBytes}));
    spec.for_each_face(part, rect.cols, [&](const Face& face) {
      const Patch& patch = face.patch;
      const std::byte* stored =
          page.get(face.byte, {patch.rows, stored_bytes(dtype, patch.cols), patch.stored_stride});
      unpack(dtype, patch, stored,
             is_block_float(dtype) ? page.get(face.exponent_byte, patch.rows) : nullptr,
             lanes + face.lane);
    });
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
  Gather gather(kernel, source, destination, {rect.rows, rect.cols}, scratch, locals);
  // Where every column has a line of its own, the rows of a strip share one scratchful.
  const Axis& across = view.axes.back();
  const int64_t strip = across.stride >= source.spec.cols() ? gather.capacity() : rect.cols;
  for (int64_t col = 0; col < rect.cols; col += strip) {
    find_row_runs(across, rect.col, col, std::min(col + strip, rect.cols), locals.row_runs);
    if (locals.row_runs.empty()) continue;
    gather.begin_rows(locals.row_runs);
    for_each_row(view, rect.row, rect.rows,
                 [&](int64_t row, int64_t position) { gather.add_row(row, position); });
  }
  gather.finish();
}

}  // namespace tilecheck
