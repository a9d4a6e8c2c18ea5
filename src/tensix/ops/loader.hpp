#pragma once

#include <vector>

#include "tensix/ops/transfer.hpp"

/// The two ways in which a kernel reads a tensor and unpacks it into lanes.
namespace tilecheck {

/// The short cut for a rectangle of whole tiles in their own order: one transfer each.
void load_tiles(Kernel& kernel, const Accessor& source, const Rect& rect, int64_t destination,
                CbIndex scratch);

inline constexpr int64_t kMostSegments = 256;

/// A segment is elements of a tensor that are neighbours in memory too: a row of a face, or a piece
/// of a row-major page. This is the most elements that one has.
int64_t segment_width(const TensorSpec& source);
/// Scratch for one at its worst alignment.
int64_t segment_bytes(const TensorSpec& source, const Chip& chip);

/// Elements of one segment for consecutive lanes. Each further row of lanes takes the same
/// elements, `shift` further on.
struct Pick {
  size_t segment;
  /// Its `position` counts from the segment's start.
  ViewRun run;
  int64_t rows = 1;
  int64_t shift = 0;
};

/// Collects picks until the scratch could hold no more segments. Each segment is then fetched once,
/// however many picks it serves.
class SegmentBatch {
 public:
  static constexpr size_t kFull = SIZE_MAX;

  struct Segment {
    /// The row-major position of its first element.
    int64_t start;
    int64_t length;
    ElementLocation location;
    /// The part that the picks want.
    int64_t low = INT64_MAX;
    int64_t high = 0;
    /// Once fetched: where element `low` and the exponent lie in the scratch.
    int64_t staged = 0;
    int64_t staged_exponent = 0;
    /// Once they have landed: the same, checked to hold values.
    const std::byte* stored = nullptr;
    std::byte exponent{};
  };

  /// `destination` is the address of a matrix of `lanes`.
  SegmentBatch(Kernel& kernel, const Accessor& source, CbIndex scratch, int64_t destination,
               Size2 lanes);

  int64_t capacity() const { return capacity_; }
  /// The segment with the element at a row-major position, or else kFull.
  size_t find(int64_t position);
  const Segment& segment(size_t index) const { return lists_.segments[index]; }
  std::vector<Pick>& picks() { return lists_.picks; }
  /// Fetches and unpacks the picks, and is then empty.
  void flush();

 private:
  /// A batch never waits, so one set serves all the kernels of a thread.
  struct Lists {
    std::vector<Segment> segments;
    /// The start and the index of each, in order.
    std::vector<std::pair<int64_t, size_t>> by_start;
    std::vector<Pick> picks;
  };

  void clear();
  int64_t fetch();
  void unpack(int64_t staged_bytes);

  Kernel& kernel_;
  const Accessor& source_;
  int64_t scratch_;
  int64_t destination_;
  Size2 lanes_;
  int64_t capacity_;
  Lists& lists_;
};

}  // namespace tilecheck
