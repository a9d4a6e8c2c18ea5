// The ops that pick elements by their values or by indices.

#include <algorithm>
#include <cmath>

#include "tensix/ops/lines.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck::ops {
namespace {

constexpr uint32_t kSignBit = 0x80000000;

/// Turns lanes into keys whose unsigned order is that of the values, with NaN above all, and back.
struct Ranking {
  DType dtype;
  /// All ones, to rank the least first.
  uint32_t flip;

  uint32_t key_of(uint32_t lane) const {
    if (!is_float(dtype)) return lane ^ (has_sign(dtype) ? kSignBit : 0) ^ flip;
    if (std::isnan(as_float(lane))) lane = as_word(NAN);
    return (as_float(lane) < 0 ? ~lane : lane | kSignBit) ^ flip;
  }
  uint32_t lane_of(uint32_t key) const {
    key ^= flip;
    if (!is_float(dtype)) return key ^ (has_sign(dtype) ? kSignBit : 0);
    return (key & kSignBit) != 0 ? key ^ kSignBit : ~key;
  }
};

/// The `k` best of each row of a view. A sweep along the row finds as many as L1 can keep, and the
/// next goes on below the last of those.
struct Best {
  View view;
  Ranking ranking;
  int64_t k;
  bool gives_indices;

  /// A key and then an inverted index, so that the first of equal values wins.
  using Entry = uint64_t;

  std::span<const Entry> sweep(const Line& line, int64_t wanted, std::optional<Entry> below) const {
    const int64_t length = view.axes.back().extent;
    int64_t held = 0;
    for (int64_t first = 0; first < length; first += kLineLanes) {
      const int64_t count = std::min(kLineLanes, length - first);
      line.load(Line::operand, view, first, count);
      const ConstLanes values = line.get(Line::operand, count);
      const std::span<Entry> entries = line.put<Entry>(Line::kept, held + count);
      for (int64_t i = 0; i < count; ++i) {
        const Entry entry =
            Entry{ranking.key_of(values[i])} << 32 | ~static_cast<uint32_t>(first + i);
        if (!below || entry < *below) entries[held++] = entry;
      }
      const int64_t kept = std::min(held, wanted);
      std::partial_sort(entries.begin(), entries.begin() + kept, entries.begin() + held,
                        std::greater{});
      held = kept;
    }
    return line.put<Entry>(Line::kept, held);
  }

  void operator()(const Line& line) const {
    std::optional<Entry> last;
    for (int64_t first = 0; first < k; first += kLineLanes) {
      const std::span<const Entry> best = sweep(line, std::min(kLineLanes, k - first), last);
      std::ranges::transform(
          best, line.put(Line::result, std::ssize(best)).begin(), [&](Entry entry) {
            return gives_indices ? ~static_cast<uint32_t>(entry) : ranking.lane_of(entry >> 32);
          });
      last = best.back();
      line.store(first, std::ssize(best));
    }
  }
};

View lines_of(const OpCall& call, size_t input) {
  return with_axis_last(plain_view(input, call.input_shape(input)), call.axis());
}

void topk(const OpCall& call) {
  const Ranking ranking{call.input_dtype(), call.step.integer("largest") != 0 ? 0 : 0xffffffff};
  launch_lines(call, call.axis(), [&] {
    return Best{lines_of(call, 0), ranking, call.step.integer("k"), call.result == 1};
  });
}

void argmax(const OpCall& call) {
  launch_lines(call, std::nullopt, [&] {
    return Best{call.step.gives("dim") ? lines_of(call, 0)
                                       : plain_view(0, {element_count(call.input_shape())}),
                {call.input_dtype(), 0},
                1,
                true};
  });
}

// In both of these, an index that is out of range reads nothing and gives 0.

void gather(const OpCall& call) {
  launch_lines(call, call.axis(), [&] {
    const View indices = lines_of(call, 1);
    // Off the axis, the indices cover only a corner of the values.
    View values = lines_of(call, 0);
    for (size_t i = 0; i + 1 < values.axes.size(); ++i)
      values.axes[i].extent = indices.axes[i].extent;
    return [indices, values](const Line& line) {
      const int64_t length = indices.axes.back().extent;
      for (int64_t first = 0; first < length; first += kLineLanes) {
        const int64_t count = std::min(kLineLanes, length - first);
        line.load(Line::operand, indices, first, count);
        std::ranges::fill(line.put(Line::result, count), 0);
        for (int64_t i = 0; i < count; ++i) {
          const int64_t index = line.get(Line::operand, i + 1)[i];
          if (index < values.axes.back().extent) line.load(Line::result, values, index, 1, i);
        }
        line.store(first, count);
      }
    };
  });
}

void embedding(const OpCall& call) {
  launch_lines(call, call.output_shape().size() - 1, [&] {
    return [ids = plain_view(0, {element_count(call.input_shape()), 1}),
            table = plain_view(1, call.input_shape(1))](const Line& line) {
      line.load(Line::operand, ids, 0, 1);
      const int64_t row = line.get(Line::operand, 1)[0];
      for (int64_t first = 0; first < table.axes[1].extent; first += kLineLanes) {
        const int64_t count = std::min(kLineLanes, table.axes[1].extent - first);
        std::ranges::fill(line.put(Line::result, count), 0);
        if (row < table.axes[0].extent) line.load_row(Line::result, table, row, first, count);
        line.store(first, count);
      }
    };
  });
}

}  // namespace

Functions selection_functions() {
  return {{"topk", topk}, {"argmax", argmax}, {"gather", gather}, {"embedding", embedding}};
}

}  // namespace tilecheck::ops
