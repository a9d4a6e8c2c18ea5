// How a campaign deals its cases out, and takes them in again.

#include <gtest/gtest.h>

#include "properties/engine/batches.hpp"
#include "properties/engine/run_part.hpp"

namespace tilecheck {
namespace {

TEST(Shards, EveryIndexHasOneOwnerAndEveryShareIsExact) {
  for (const int64_t count : {1, 2, 7, 64}) {
    std::vector<int64_t> owned(count);
    for (int64_t index = 0; index < 500; ++index) {
      int owners = 0;
      for (int64_t number = 1; number <= count; ++number) {
        const RunPart shard{number, count};
        int64_t& position = owned[number - 1];
        ASSERT_EQ(shard.share_of(index), position);
        if (!shard.owns(index)) continue;
        ASSERT_EQ(shard.index_at(position++), index);
        ++owners;
      }
      ASSERT_EQ(owners, 1) << index << " among " << count;
    }
  }
}

TEST(Shards, DoNotFallIntoStepWithThePropertiesRotation) {
  std::set<int64_t> turns;
  for (int64_t position = 0; position < 100; ++position)
    turns.insert(RunPart{3, 8}.index_at(position) % 8);
  EXPECT_EQ(turns.size(), 8U);
}

TEST(Shards, AreDealtAsStoredRecordsExpect) {
  std::vector<int64_t> indices(6);
  for (int64_t position = 0; position < 6; ++position)
    indices[position] = RunPart{2, 5}.index_at(position);
  EXPECT_EQ(indices, (std::vector<int64_t>{1, 5, 11, 17, 23, 28}));
}

Batch with_one_failure(Batch batch) {
  batch.totals.cases = batch.end - batch.first;
  batch.add_failure({.index = batch.first, .count = 1}, true);
  return batch;
}

TEST(Batches, AreGivenOnInOrderHoweverTheyComeBack) {
  BatchQueue queue(10, 5, true);
  const Batch first = queue.claim(2).value();
  const Batch second = queue.claim(2).value();
  const Batch third = queue.claim(2).value();
  EXPECT_FALSE(queue.claim(1));
  EXPECT_FALSE(queue.hand_in(with_one_failure(third)));
  EXPECT_FALSE(queue.hand_in(with_one_failure(second)));
  const Batch all = queue.hand_in(with_one_failure(first)).value();
  EXPECT_EQ(all.end, 15);
  EXPECT_EQ(all.totals.cases, 5);
  ASSERT_EQ(all.totals.discoveries.size(), 1U);
  EXPECT_EQ(all.totals.discoveries[0].index, 10);
  EXPECT_EQ(all.totals.discoveries[0].count, 3);
}

TEST(Batches, MakeUpForCasesThatWerePassedOver) {
  BatchQueue queue(0, 4, false);
  Batch batch = queue.claim(4).value();
  batch.totals.cases = 1;
  ASSERT_TRUE(queue.hand_in(batch));
  const Batch more = queue.claim(100).value();
  EXPECT_EQ(more.first, 4);
  EXPECT_EQ(more.end, 7);
}

}  // namespace
}  // namespace tilecheck
