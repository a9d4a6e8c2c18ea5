#include "device/happens_before.hpp"

#include <algorithm>
#include <tuple>

namespace tilecheck {

HappensBefore::HappensBefore(size_t kernels, size_t span)
    : span_(span), clocks_(kernels * span), snapshots_(kernels) {
  for (size_t kernel = 0; kernel < kernels; ++kernel) clocks_[kernel * span + kernel % span] = 1;
}

size_t HappensBefore::add_channels(size_t count) {
  const size_t first = clocks_.size() / span_;
  clocks_.resize(clocks_.size() + count * span_);
  return first;
}

void HappensBefore::join(size_t into, size_t from) {
  for (size_t i = 0; i < span_; ++i) {
    clocks_[into * span_ + i] = std::max(clocks_[into * span_ + i], clocks_[from * span_ + i]);
  }
}

void HappensBefore::release(size_t kernel, size_t channel) {
  join(channel, kernel);
  ++clocks_[kernel * span_ + kernel % span_];
}

void HappensBefore::acquire(size_t kernel, size_t channel) {
  join(kernel, channel);
  snapshots_[kernel] = 0;
}

size_t HappensBefore::start(Access access) {
  size_t& snapshot = snapshots_[access.kernel];
  if (snapshot == 0) {
    snapshot = add_channels(1);
    join(snapshot, access.kernel);
  }
  access.start_clock = snapshot;
  access.end_epoch = epoch(access.kernel);
  accesses_.push_back(access);
  return accesses_.size() - 1;
}

bool HappensBefore::ordered(const Access& first, const Access& second) const {
  return clock_sees(second.start_clock, second.kernel, first.kernel, first.end_epoch);
}

std::optional<std::pair<HappensBefore::Access, HappensBefore::Access>> HappensBefore::find_race() {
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
