// The problems that the project starts from, and ops at the sizes where vendors' ops gave out.

#include <algorithm>
#include <filesystem>

#include "case/declaration.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

/// Of the device ops alone.
Counters total_cost(const Case& test_case) {
  const Verdict verdict = judge(test_case, *make_simulator(), {.twins = {}});
  EXPECT_EQ(outcome(verdict), "pass");
  Counters total;
  for (size_t index = 0; index < verdict.steps.size(); ++index) {
    if (!is_device_op(test_case.ops().steps[index].op)) continue;
    const Counters step = verdict.steps[index].counters.value_or(Counters{});
    total = {total.programs + step.programs,
             total.cache_hits + step.cache_hits,
             total.allocations + step.allocations,
             total.host_bytes + step.host_bytes,
             total.dram_bytes_read + step.dram_bytes_read,
             total.dram_bytes_written + step.dram_bytes_written,
             std::max(total.peak_l1_bytes, step.peak_l1_bytes),
             0,
             0,
             total.modelled_us + step.modelled_us};
  }
  return total;
}

constexpr double kMambaLeastBytes = 2.0 * 32 * 5120 * (1 + 32);
constexpr double kMambaBoundUs = 3 * kMambaLeastBytes / 288e3;

TEST(Problems, MambaIsOneProgramNearTheDramFloor) {
  for (const std::string name : {"mamba_repeat_dim3", "mamba_fused_multiply"}) {
    OpCase test_case = load_case("corpus/problems/" + name + ".json").ops();
    const Counters cost = total_cost(Case(test_case));
    EXPECT_EQ(cost.programs, 1);
    EXPECT_EQ(cost.host_bytes, 0);
    EXPECT_LE(cost.dram_bytes_read + cost.dram_bytes_written, 1.1 * kMambaLeastBytes);
    EXPECT_GE(cost.modelled_us, kMambaBoundUs / 3);
    EXPECT_LE(cost.modelled_us, kMambaBoundUs);
    test_case.device.grid = Core{1, 1};
    EXPECT_GT(total_cost(Case(test_case)).modelled_us, kMambaBoundUs);
  }
}

TEST(Large, BothMambaDetoursMissThatBound) {
  EXPECT_GT(total_cost(load_case("tests/large/mamba_via_upsample.json")).modelled_us,
            kMambaBoundUs);
  EXPECT_GT(total_cost(load_case("tests/large/mamba_via_dim0.json")).modelled_us, kMambaBoundUs);
}

TEST(Large, ModelSizedCasesPass) {
  EXPECT_EQ(total_cost(load_case("tests/large/scalar_multiply_activation.json")).allocations, 1);
  EXPECT_EQ(total_cost(load_case("tests/large/shard_80_bytes_diffusion.json")).host_bytes, 0);
}

TEST(Problems, ANewScalarIsACacheHit) {
  const Verdict verdict = simulate(load_case("corpus/problems/sgd_two_steps.json"));
  ASSERT_EQ(outcome(verdict), "pass");
  EXPECT_EQ(verdict.steps[2].counters.value_or(Counters{}).cache_hits, 0);
  EXPECT_EQ(verdict.steps[4].counters.value_or(Counters{}).cache_hits, 1);
}

TEST(Problems, TheWidthFastPathNeedsLessL1ThanTheFallback) {
  EXPECT_LT(
      total_cost(load_case("corpus/problems/reshard_width_l1_dram_l1.json")).peak_l1_bytes,
      total_cost(load_case("corpus/problems/reshard_fallback_l1_dram_l1.json")).peak_l1_bytes);
}

TEST(Large, WorkingMemoryIsBoundedForAVeryWideRow) {
  for (const std::string layout : {"row_major", "tile"}) {
    const Counters cost = total_cost(case_of(
        R"({"op": "input", "out": "x", "shape": [1, 1, 2, 258112], "dtype": "float32", "layout": ")" +
        layout + R"("},
      {"op": "slice", "in": ["x"], "out": "a", "begins": [0, 0, 1, 1], "ends": [1, 1, 2, 258112]},
      {"op": "softmax", "in": ["x"], "out": "b", "dim": -1},
      {"op": "layer_norm", "in": ["x"], "out": "c"},
      {"op": "group_norm", "in": ["x"], "out": "d", "num_groups": 2},
      {"op": "sum", "in": ["x"], "out": "e", "dim": -1},
      {"op": "cumsum", "in": ["x"], "out": "running", "dim": -1},
      {"op": "argmax", "in": ["x"], "out": "place", "dim": -1},
      {"op": "topk", "in": ["x"], "out": ["best", "places"], "dim": -1, "k": 50},
      {"op": "gather", "in": ["x", "places"], "out": "picked", "dim": -1},
      {"op": "rms_norm", "in": ["x"], "out": "scaled"},
      {"op": "add", "in": ["x", "x"], "out": "f"},
      {"op": "transpose", "in": ["x"], "out": "g", "dim0": 2, "dim1": 3},
      {"op": "matmul", "in": ["x", "g"], "out": "h"})"));
    EXPECT_LT(cost.peak_l1_bytes, 256 << 10);
  }
}

TEST(Problems, ArgumentsAreBoundedForManyRepeatsAndManyInputs) {
  EXPECT_EQ(total_cost(case_of(R"({"op": "input", "out": "x", "shape": [2, 16], "layout": "tile"},
    {"op": "repeat", "in": ["x"], "out": "a", "repeats": [1, 2048]},
    {"op": "repeat_interleave", "in": ["x"], "out": "b", "repeats": 2048, "dim": 1})"))
                .programs,
            2);
  for (const DType dtype : {DType::int32, DType::bfloat8_b}) {
    OpCase test_case;
    Step concat{.op = Op::concat, .out = {"joined"}};
    concat.set("dim", Ints{1});
    for (uint64_t i = 0; i < 300; ++i) {
      concat.in.push_back("x" + std::to_string(i));
      test_case.steps.push_back(
          input_step(concat.in.back(), {{3, 5}, dtype, Layout::tile}, {Fill::edges, i}));
    }
    test_case.steps.push_back(concat);
    EXPECT_EQ(total_cost(Case(test_case)).programs, 4);
  }
}

TEST(Corpus, WhatTheVendorFixedByRejectingIsInvalid) {
  EXPECT_THAT([] { load_case("tests/invalid/51503_dram_grid_with_two_rows.json"); },
              testing::ThrowsMessage<InvalidInput>(HasSubstr("memory.grid")));
}

TEST(Corpus, EveryCasePasses) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("corpus")) {
    if (entry.path().extension() != ".json") continue;
    const Case test_case = load_case(entry.path());
    const bool refused =
        entry.path().stem().string().ends_with("refused") ||
        (test_case.world() == WorldKind::ops && has_declared_call(test_case.ops()));
    EXPECT_EQ(outcome(simulate(test_case)), refused ? "refused" : "pass") << entry.path();
    ++count;
  }
  EXPECT_GT(count, 40);
}

}  // namespace
}  // namespace tilecheck
