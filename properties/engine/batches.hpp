#pragma once

#include <map>
#include <optional>

#include "properties/engine/totals.hpp"

namespace tilecheck {

/// Neighbouring positions of a shard, which one worker runs and counts without any lock.
struct Batch {
  int64_t first = 0;
  int64_t end = 0;
  /// Its discoveries are failures as they were generated, in order.
  CampaignTotals totals{};

  /// With `by_signature`, only the first of each signature is kept, and the rest add to its count.
  void add_failure(Discovery failure, bool by_signature);
};

/// Hands out batches and takes them back, to give them on in order. So what a campaign has counted
/// is always an unbroken run of positions, and which failure comes first does not depend on timing.
/// The caller holds a lock.
class BatchQueue {
 public:
  /// `wanted` is in cases: a position that is passed over gives none.
  BatchQueue(int64_t first, int64_t wanted, bool by_signature)
      : next_out_(first), next_in_(first), wanted_(wanted), by_signature_(by_signature) {}

  /// At most `size` positions. Nothing if those that are out may give all the cases wanted.
  std::optional<Batch> claim(int64_t size);
  /// Gives all that is next in order, which is nothing while an earlier batch is still out.
  std::optional<Batch> hand_in(Batch batch);

 private:
  void join_with_next(std::map<int64_t, Batch>::iterator batch);

  int64_t next_out_;
  int64_t next_in_;
  int64_t wanted_;
  bool by_signature_;
  /// By first position. Neighbours are joined, so there are fewer than there are workers.
  std::map<int64_t, Batch> waiting_;
};

/// The size for a worker's next batch. A few milliseconds' work makes the lock cheap, and still
/// lets a campaign end on time.
int64_t next_batch_size(int64_t size, double seconds_taken);

}  // namespace tilecheck
