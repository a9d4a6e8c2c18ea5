#include "tensix/ops/loader.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

/// Lays reads down in the scratch, and joins those that continue each other into one transfer.
class Inbox {
 public:
  Inbox(Kernel& kernel, int64_t scratch, int64_t alignment)
      : kernel_(kernel), scratch_(scratch), alignment_(alignment), to_(scratch) {}

  /// Gives the bytes' offset in the scratch.
  int64_t add(NocAddress from, int64_t bytes) {
    if (bytes_ == 0 || from != from_ + bytes_) {
      issue();
      from_ = from;
      to_ = congruent_address(to_, from.address, alignment_);
    }
    bytes_ += bytes;
    return to_ + bytes_ - bytes - scratch_;
  }

  /// Starts the last transfer, and gives how much of the scratch is used.
  int64_t issue() {
    if (bytes_ > 0) kernel_.noc_read(from_, to_, bytes_);
    to_ += std::exchange(bytes_, 0);
    return to_ - scratch_;
  }

 private:
  Kernel& kernel_;
  int64_t scratch_;
  int64_t alignment_;
  // The transfer that may still grow.
  NocAddress from_;
  int64_t to_;
  int64_t bytes_ = 0;
};

/// How many of the first picks fill one rectangle of lanes, and its width.
std::pair<int64_t, int64_t> side_by_side(std::span<const Pick> picks) {
  int64_t count = 0;
  int64_t cols = 0;
  for (const Pick& pick : picks) {
    if (pick.rows != picks[0].rows || pick.run.lane != picks[0].run.lane + cols) break;
    ++count;
    cols += pick.run.count;
  }
  return {count, cols};
}

template <class Lists>
Lists& this_threads() {
  thread_local Lists lists;
  return lists;
}

}  // namespace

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

int64_t segment_width(const TensorSpec& source) {
  return source.type().tiled() || source.sizes().page_shape.width <= kGroup ? kGroup : 4 * kGroup;
}

int64_t segment_bytes(const TensorSpec& source, const Chip& chip) {
  // A block float's exponent needs a place of its own.
  const int64_t places = is_block_float(source.dtype()) ? 2 : 1;
  return bytes_for(source.dtype(), segment_width(source)) +
         places * chip.alignment(source.buffer_type());
}

SegmentBatch::SegmentBatch(Kernel& kernel, const Accessor& source, CbIndex scratch,
                           int64_t destination, Size2 lanes)
    : kernel_(kernel),
      source_(source),
      scratch_(kernel.scratch_address(scratch)),
      destination_(destination),
      lanes_(lanes),
      capacity_(std::min(kMostSegments,
                         kernel.page_bytes(scratch) / segment_bytes(source.spec, kernel.chip()))),
      lists_(this_threads<Lists>()) {
  // The last batch may have ended in a fault.
  clear();
}

size_t SegmentBatch::find(int64_t position) {
  auto& [segments, by_start, picks] = lists_;
  // Most views walk forward.
  const auto after =
      by_start.empty() || position >= by_start.back().first
          ? by_start.end()
          : std::ranges::upper_bound(by_start, position, {}, &std::pair<int64_t, size_t>::first);
  if (after != by_start.begin()) {
    const auto [start, index] = *std::prev(after);
    if (position < start + segments[index].length) return index;
  }
  if (std::ssize(segments) == capacity_) return kFull;

  const TensorSpec& spec = source_.spec;
  const auto [row, col] = spec.row_and_col(position);
  const int64_t in_page = spec.col_in_page(col);
  const int64_t before = in_page & (segment_width(spec) - 1);
  const int64_t rest = std::min(spec.sizes().page_shape.width - in_page, spec.cols() - col);
  by_start.emplace(after, position - before, segments.size());
  // Filled in place, as copying a temporary stalls the processor here.
  Segment& added = segments.emplace_back();
  added.start = position - before;
  added.length = std::min(segment_width(spec), before + rest);
  added.location = spec.locate(row, col - before);
  return segments.size() - 1;
}

void SegmentBatch::flush() {
  if (lists_.picks.empty()) return;
  for (const auto& [index, run, rows, shift] : lists_.picks) {
    Segment& wanted = lists_.segments[index];
    wanted.low = std::min(wanted.low, run.position);
    wanted.high =
        std::max(wanted.high, run.position + (run.count - 1) * run.step + (rows - 1) * shift + 1);
  }
  const int64_t staged_bytes = fetch();
  kernel_.read_barrier();
  unpack(staged_bytes);
  clear();
}

void SegmentBatch::clear() {
  lists_.segments.clear();
  lists_.by_start.clear();
  lists_.picks.clear();
}

int64_t SegmentBatch::fetch() {
  const TensorSpec& spec = source_.spec;
  const BufferType memory =
      kernel_.has(Fault::read_staged_for_l1) ? BufferType::l1 : spec.buffer_type();
  Inbox inbox(kernel_, scratch_, kernel_.chip().alignment(memory));
  for (Segment& wanted : lists_.segments) {
    const auto [page, index] = wanted.location;
    if (is_block_float(spec.dtype())) {
      wanted.low = 0;
      wanted.high = kGroup;
      wanted.staged_exponent = inbox.add(source_.at(page, index / kGroup), 1);
    }
    wanted.staged = inbox.add(source_.at(page, spec.byte_in_page(index + wanted.low)),
                              bytes_for(spec.dtype(), wanted.high - wanted.low));
  }
  return inbox.issue();
}

void SegmentBatch::unpack(int64_t staged_bytes) {
  const DType dtype = source_.spec.dtype();
  const Window staged = kernel_.read_l1(scratch_, staged_bytes);
  const Window lanes = kernel_.write_l1(destination_, lanes_.height * lanes_.width * kLaneBytes);
  for (Segment& wanted : lists_.segments) {
    wanted.stored = staged.get(wanted.staged, bytes_for(dtype, wanted.high - wanted.low));
    if (is_block_float(dtype)) wanted.exponent = *staged.get(wanted.staged_exponent, 1);
  }
  int64_t runs = 0;
  int64_t total = 0;
  with_format(dtype, [&, width = lanes_.width](auto format) {
    for (std::span<const Pick> left = lists_.picks; !left.empty();) {
      const auto [picks, cols] = side_by_side(left);
      const int64_t rows = left[0].rows;
      auto* out = reinterpret_cast<uint32_t*>(
          lanes.put(left[0].run.lane * kLaneBytes, {rows, cols * kLaneBytes, width * kLaneBytes}));
      for (const Pick& pick : left.first(picks)) {
        const Segment& from = lists_.segments[pick.segment];
        widen(format, from.stored, from.exponent,
              {pick.run.position - from.low, pick.run.step, pick.shift}, {rows, pick.run.count},
              out, width);
        out += pick.run.count;
      }
      runs += rows * picks;
      total += rows * cols;
      left = left.subspan(picks);
    }
  });
  kernel_.spend(conversion_cycles(kernel_.chip(), runs, total));
}

}  // namespace tilecheck
