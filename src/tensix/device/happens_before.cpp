#include "tensix/device/happens_before.hpp"

#include <algorithm>
#include <bit>

namespace tilecheck {

HappensBefore::HappensBefore(size_t kernels, size_t span, std::pmr::memory_resource& arena)
    : span_(span),
      clocks_(kernels * span, &arena),
      clock_count_(kernels),
      kernels_(kernels, &arena),
      accesses_(&arena) {
  accesses_.reserve(512);
  for (size_t kernel = 0; kernel < kernels; ++kernel) {
    kernels_[kernel].own_entry = kernel * span + kernel % span;
    clocks_[kernels_[kernel].own_entry] = 1;
  }
}

size_t HappensBefore::add_channels(size_t count) {
  clock_count_ += count;
  if (clock_count_ * span_ > clocks_.size()) clocks_.resize(2 * clock_count_ * span_);
  return clock_count_ - count;
}

void HappensBefore::join(size_t into, size_t from) {
  for (size_t i = 0; i < span_; ++i) {
    clocks_[into * span_ + i] = std::max(clocks_[into * span_ + i], clocks_[from * span_ + i]);
  }
}

void HappensBefore::release(size_t kernel, size_t channel) {
  join(channel, kernel);
  ++clocks_[kernels_[kernel].own_entry];
}

void HappensBefore::acquire(size_t kernel, size_t channel) {
  join(kernel, channel);
  kernels_[kernel].snapshot = 0;
}

size_t HappensBefore::copy_clock(size_t kernel) {
  const size_t copy = add_channels(1);
  join(copy, kernel);
  return copy;
}

/// Marks what each access touches, a bit for each unit of their common alignment. That clears
/// nearly every launch with no sorting.
bool HappensBefore::may_overlap() const {
  int64_t banks = 0;
  int64_t low = INT64_MAX;
  int64_t high = 0;
  uint64_t edges = 0;
  for (const Access& access : accesses_) {
    banks = std::max(banks, access.bank + 1);
    low = std::min(low, access.begin);
    high = std::max(high, access.end);
    edges |= (access.begin - accesses_[0].begin) | (access.end - access.begin);
  }
  const int unit = std::countr_zero(edges);
  const int64_t words = ((high - low) >> unit) / 64 + 1;
  if (banks * words > 64 * std::ssize(accesses_)) return true;
  std::pmr::vector<uint64_t> touched(banks * words, accesses_.get_allocator());
  for (const Access& access : accesses_) {
    const int64_t end = (access.end - low) >> unit;
    for (int64_t bit = (access.begin - low) >> unit; bit < end; bit = (bit | 63) + 1) {
      const uint64_t mask = UINT64_MAX >> (64 - std::min<int64_t>(end - bit, 64)) << (bit & 63);
      uint64_t& word = touched[access.bank * words + (bit >> 6)];
      if ((word & mask) != 0) return true;
      word |= mask;
    }
  }
  return false;
}

bool HappensBefore::ordered(const Access& first, const Access& second) const {
  return clock_sees(second.start_clock, second.kernel, first.kernel, first.end_epoch);
}

std::optional<std::pair<HappensBefore::Access, HappensBefore::Access>> HappensBefore::find_race() {
  if (accesses_.empty() || !may_overlap()) return std::nullopt;
  // Sorting small keys is much faster than sorting the records.
  std::vector<std::pair<int64_t, size_t>> order(accesses_.size());
  for (size_t i = 0; i < order.size(); ++i)
    order[i] = {accesses_[i].bank << 40 | accesses_[i].begin, i};
  std::ranges::sort(order);

  std::vector<const Access*> open;
  for (const auto& entry : order) {
    const Access& access = accesses_[entry.second];
    std::erase_if(open, [&](const Access* other) {
      return other->bank != access.bank || other->end <= access.begin;
    });
    for (const Access* other : open) {
      if (other->kernel == access.kernel || !(other->is_write || access.is_write)) continue;
      if (!ordered(*other, access) && !ordered(access, *other)) return std::pair{*other, access};
    }
    open.push_back(&access);
  }
  return std::nullopt;
}

}  // namespace tilecheck
