#include "properties/engine/batches.hpp"

#include <algorithm>

namespace tilecheck {

void Batch::add_failure(Discovery failure, bool by_signature) {
  failure.label = failure.failure.finding.signature();
  const auto earlier = std::ranges::find(totals.discoveries, failure.label, &Discovery::label);
  if (by_signature && earlier != totals.discoveries.end()) {
    earlier->count += failure.count;
  } else {
    totals.discoveries.push_back(std::move(failure));
  }
}

std::optional<Batch> BatchQueue::claim(int64_t size) {
  size = std::min(size, wanted_);
  if (size <= 0) return std::nullopt;
  wanted_ -= size;
  next_out_ += size;
  return Batch{next_out_ - size, next_out_};
}

std::optional<Batch> BatchQueue::hand_in(Batch batch) {
  wanted_ += batch.end - batch.first - batch.totals.cases;
  const int64_t first = batch.first;
  const auto added = waiting_.emplace(first, std::move(batch)).first;
  join_with_next(added);
  if (added != waiting_.begin()) join_with_next(std::prev(added));
  auto ready = waiting_.extract(next_in_);
  if (ready.empty()) return std::nullopt;
  next_in_ = ready.mapped().end;
  return std::move(ready.mapped());
}

void BatchQueue::join_with_next(std::map<int64_t, Batch>::iterator batch) {
  Batch& earlier = batch->second;
  auto next = waiting_.extract(earlier.end);
  if (next.empty()) return;
  Batch& later = next.mapped();
  earlier.end = later.end;
  earlier.totals.add_counts(later.totals);
  for (Discovery& failure : later.totals.discoveries)
    earlier.add_failure(std::move(failure), by_signature_);
}

int64_t next_batch_size(int64_t size, double seconds_taken) {
  constexpr double kBatchSeconds = 0.005;
  constexpr int64_t kLargestBatch = 256;
  const double fitting = static_cast<double>(size) * kBatchSeconds / std::max(seconds_taken, 1e-6);
  return std::clamp(static_cast<int64_t>(fitting), int64_t{1}, std::min(2 * size, kLargestBatch));
}

}  // namespace tilecheck
