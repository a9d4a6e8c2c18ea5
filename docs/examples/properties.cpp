// tilecheck's generators in GoogleTest properties of your own. See docs/kernels.md.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <tilecheck/generators.hpp>

using namespace tilecheck;

/// The code under test: how many cores a tensor's shards need.
int64_t cores_needed(Size2 tensor, Size2 shard) {
  const int64_t down = (tensor.height + shard.height - 1) / shard.height;
  const int64_t across = (tensor.width + shard.width - 1) / shard.width;
  return down * across;
}

RC_GTEST_PROP(Shards, CoverTheTensor, ()) {
  const Size2 size{*rc::gen::inRange(1, 200), *rc::gen::inRange(1, 200)};
  const MemoryConfig memory = *gen::shard_specs({.shape = {size.height, size.width}});
  const Size2 shard = memory.shard_shape;
  RC_ASSERT(cores_needed(size, shard) <= memory.core_count());
  RC_ASSERT(cores_needed(size, shard) * shard.height * shard.width >= size.height * size.width);
}

RC_GTEST_PROP(Transpose, KeepsItsRank, ()) {
  const TestCase test_case = *gen::cases({"transpose"});
  for (const Call& call : test_case.calls)
    RC_ASSERT(call.output.shape().size() == call.inputs[0].shape().size());
}
