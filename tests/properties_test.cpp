#include <algorithm>

#include "properties/engine/campaign.hpp"
#include "properties/engine/property.hpp"
#include "properties/ops/draw_types.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

class EachProperty : public testing::TestWithParam<size_t> {};

TEST_P(EachProperty, HoldsOnTheSimulator) {
  EXPECT_EQ(falsify(all_properties()[GetParam()], {.max_steps = 8}, *make_simulator(), 1, 300)
                .value_or(""),
            "");
}

INSTANTIATE_TEST_SUITE_P(Properties, EachProperty,
                         testing::Range<size_t>(0, all_properties().size()), [](const auto& test) {
                           return std::string(all_properties()[test.param].name);
                         });

TEST(Properties, RapidCheckShrinksWithOurShrinker) {
  const std::string report = falsify(all_properties()[0], {},
                                     *make_simulator(Faults(Fault::scalar_via_host_tensor)), 1, 500)
                                 .value_or("");
  EXPECT_THAT(report, HasSubstr("host_fallback"));
  EXPECT_THAT(report, HasSubstr(R"("shape": [])"));
}

void for_each_case(const Scope& scope, uint64_t count,
                   const std::function<void(const Case&)>& check) {
  const std::vector<const Property*> rotation = property_rotation({}, scope);
  for (uint64_t seed = 0; seed < count; ++seed) {
    const Property& property = *rotation[seed % rotation.size()];
    if (property.generate != nullptr) check(draw_case(property, scope, seed));
  }
}

TEST(Generators, MakeCasesThatSurviveWritingAndReading) {
  for_each_case({}, 1000, [](const Case& test_case) {
    ASSERT_EQ(parse_case(to_json(test_case)), test_case) << to_json(test_case);
  });
}

TEST(Generators, DoNotLetEmptyTensorsGrowWithoutBound) {
  const Scope scope{
      .ops = {Op::repeat, Op::repeat_interleave, Op::concat}, .max_steps = 20, .max_elements = 64};
  for_each_case(scope, 1000, [](const Case& test_case) {
    for (const PlannedTensor& tensor : test_case.plan().tensors)
      ASSERT_LE(bulk_of(tensor.type.shape), 4 * 64) << to_json(test_case);
  });
}

TEST(Generators, DoNotStretchARowsShardOverAColumn) {
  TensorType column{{10'000, 1}};
  column.memory = {BufferType::dram, MemoryLayout::width_sharded, {1, 10'000}, {{0, 0, 0, 0}}};
  refit_memory(column, chip_of({}));
  EXPECT_EQ(column.memory.shard_shape, (Size2{10'000, 2}));
}

TEST(Generators, KeepToTheirScope) {
  for (const Op op : built_in_ops()) {
    for (const int64_t max_elements : {1, 50}) {
      const Scope scope{{op}, {DType::float32}, Arch::blackhole, 3, max_elements};
      for_each_case(scope, 60, [&](const Case& test_case) {
        SCOPED_TRACE(to_json(test_case));
        ASSERT_LE(op_count(test_case.ops()), 3);
        ASSERT_EQ(test_case.ops().device.arch, Arch::blackhole);
        for (const Step& step : test_case.ops().steps) {
          ASSERT_TRUE(step.op == op ||
                      (step.op == Op::input && element_count(step.shape) <= max_elements));
          if (step.dtype.value_or(DType::float32) == DType::float32) continue;
          // Only indices may have another dtype. A call that was given up may leave some unused.
          ASSERT_TRUE(std::ranges::count(signature_of(op).inputs, Role::indices, &Input::role));
          ASSERT_EQ(step.dtype, DType::uint32);
          for (const Step& call : test_case.ops().steps) {
            for (size_t i = 0; i < call.in.size(); ++i)
              ASSERT_TRUE(call.in[i] != step.out[0] ||
                          signature_of(op).input(i).role == Role::indices);
          }
        }
      });
    }
  }
}

TEST(Mutator, KeepsCasesValidAndChangesThem) {
  Choices choices(1);
  const Case other = load_case("corpus/problems/sgd_two_steps.json");
  int changed = 0;
  for_each_case({}, 100, [&](Case test_case) {
    // Loop kernels have a mutator of their own.
    if (test_case.world() != WorldKind::ops) return;
    for (int round = 0; round < 10; ++round) {
      const Case next = round == 5 ? cross(choices, test_case, other) : mutate(choices, test_case);
      ASSERT_EQ(parse_case(to_json(next)), next) << to_json(next);
      ASSERT_TRUE(is_fuzzable(next));
      changed += next.ops().steps != test_case.ops().steps ? 1 : 0;
      test_case = next;
    }
  });
  EXPECT_GT(changed, 600);
}

TEST(Mutator, OfSpecsMakesValidAndInvalidCasesWithoutOps) {
  Choices choices(1);
  Case test_case = tensors_of(load_case("corpus/problems/sgd_two_steps.json"));
  int valid = 0;
  for (int round = 0; round < 1000; ++round) {
    const OpCase next = mutate_specs(choices, test_case);
    ASSERT_EQ(op_count(next), 0);
    try {
      test_case = Case(next);
      ++valid;
    } catch (const InvalidInput&) {
      continue;
    }
  }
  EXPECT_THAT(valid, testing::AllOf(testing::Gt(500), testing::Lt(950)));
}

TEST(Mutator, ScalesAModelsShapesDownAndKeepsItsOps) {
  const Case scaled = scaled_to_fit(load_case("tests/large/shard_80_bytes_diffusion.json"));
  EXPECT_TRUE(is_fuzzable(scaled));
  EXPECT_EQ(scaled.ops().steps.at(1).op, Op::group_norm);
}

class EachFault : public testing::TestWithParam<FaultInfo> {};

TEST_P(EachFault, IsFoundAndShrunk) {
  if (GetParam().is_deep()) GTEST_SKIP() << "`faults --score` measures how soon these are found";
  std::vector<Failure> failures;
  const Faults faults(GetParam().fault);
  run_campaign({.seed = 1, .cases = 50'000, .stop_at_first = true},
               [&] { return make_simulator(faults); },
               {[&](const Discovery& discovery) { failures.push_back(discovery.failure); }});
  ASSERT_EQ(failures.size(), 1U);
  const Case& shrunk = failures[0].test_case;
  EXPECT_LE(world_of(shrunk).size(shrunk).first, shrunk.world() == WorldKind::ops ? 3 : 6)
      << to_json(shrunk);
  EXPECT_EQ(outcome(simulate(shrunk, faults)), failures[0].finding.signature());
  EXPECT_EQ(outcome(simulate(shrunk)), "pass");
}

TEST_P(EachFault, HasACorpusCaseThatItFails) {
  EXPECT_EQ(simulate(load_case("corpus/faults/" + std::string(GetParam().name) + ".json"),
                     Faults(GetParam().fault))
                .word(),
            "fail");
}

INSTANTIATE_TEST_SUITE_P(Faults, EachFault,
                         testing::ValuesIn(all_faults().begin(), all_faults().end()),
                         [](const auto& test) {
                           std::string name(test.param.name);
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(Shrinker, FindsTheSmallCaseInAUsersLargeOne) {
  const Case big = case_of(R"(
    {"op": "input", "out": "noise", "shape": [64, 64], "layout": "tile"},
    {"op": "input", "out": "x", "shape": [1, 2, 16, 320], "memory": {"buffer_type": "l1", "memory_layout": "width_sharded", "shard_shape": [32, 40], "grid": [[0, 1, 7, 1]]}},
    {"op": "silu", "in": ["x"], "out": "a"},
    {"op": "reshard", "in": ["a"], "out": "b", "memory": {"memory_layout": "width_sharded", "shard_shape": [32, 40], "grid": [[0, 0, 7, 0]]}},
    {"op": "sum", "in": ["b"], "out": "c", "dim": 1})");
  const Faults faults(Fault::reshard_dram_stride);
  const Finding finding = simulate(big, faults).finding.value_or(Finding{});
  const Failure small = shrink({big, finding}, *make_simulator(faults));
  EXPECT_EQ(small.finding.signature(), finding.signature());
  ASSERT_EQ(small.test_case.ops().steps.size(), 2U);
  EXPECT_LE(element_count(small.test_case.ops().steps[0].shape), 4) << to_json(small.test_case);
}

TEST(Campaign, GivesTheSameWithAnyNumberOfJobs) {
  const auto run = [](int jobs) {
    return run_campaign({.seed = 5, .cases = 300, .jobs = jobs},
                        [] { return make_simulator(Faults(Fault::repeat_interleave_on_host)); },
                        {[](const Discovery&) {}});
  };
  const CampaignTotals alone = run(1);
  const CampaignTotals shared = run(3);
  EXPECT_FALSE(alone.failures.empty());
  EXPECT_EQ(alone.failures, shared.failures);
  EXPECT_EQ(alone.coverage.calls, shared.coverage.calls);
  EXPECT_GT(alone.coverage.cache_hits, 0);
}

}  // namespace
}  // namespace tilecheck
