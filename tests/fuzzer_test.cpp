#include <gmock/gmock.h>

#include <numeric>

#include "properties/engine/campaign.hpp"
#include "properties/engine/op_yields.hpp"
#include "properties/engine/pair_counts.hpp"
#include "properties/engine/sieve.hpp"
#include "properties/ops/oracles.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

TEST(Choices, ATapeMakesTheSameCaseFromAnySeedAndAnEditedOneAnother) {
  for (const Property& property : all_properties()) {
    if (property.generate == nullptr) continue;
    Choices first(1);
    const Case drawn = property.generate(first, {});
    Tape tape(2000);
    for (Choices same(1); uint64_t& word : tape) word = same.word();
    Choices again(2, tape);
    EXPECT_EQ(property.generate(again, {}), drawn);
    tape.resize(10);
    Choices cut(2, tape);
    EXPECT_NE(property.generate(cut, {}), drawn);
  }
}

TEST(Features, TellAlignmentsAndRepeatsApartButNotNearSizes) {
  const auto facts = [](int width, const std::string& more = "") {
    const Case test_case =
        case_of(R"({"op": "input", "out": "x", "shape": [)" + std::to_string(width) +
                R"(]}, {"op": "neg", "in": ["x"], "out": "y"})" + more);
    std::set<uint64_t> all;
    for (const Observation& part : observations_of(test_case, simulate(test_case)))
      all.insert(part.facts.begin(), part.facts.end());
    return all;
  };
  EXPECT_EQ(facts(40), facts(56));
  EXPECT_NE(facts(40), facts(48));
  EXPECT_NE(facts(40), facts(40, R"(, {"op": "neg", "in": ["x"], "out": "z"})"));
}

TEST(PairCounts, FindANewPairOfOldFactsNovelButOnlyWithinItsSubject) {
  PairCounts counts;
  EXPECT_EQ(counts.add({1, {10, 20}}), 3);
  EXPECT_EQ(counts.add({1, {30, 20}}), 2);
  EXPECT_EQ(counts.add({1, {20, 10}}), 0);
  EXPECT_LT(counts.novelty_of({1, {10, 20}}), 1);
  EXPECT_GT(counts.novelty_of({1, {10, 30}}), 1);
  EXPECT_EQ(counts.novelty_of({2, {10, 20}}), 3);
}

TEST(Sieve, PassesHalfAndMostlyTheBestButShutsNoneOut) {
  Sieve sieve;
  Choices choices(1);
  std::array<int, 4> passed{};
  for (int i = 0; i < 40'000; ++i) passed.at(i % 4) += sieve.passes(choices, 1 << i % 4) ? 1 : 0;
  EXPECT_NEAR(std::reduce(passed.begin(), passed.end()), 20'000, 500);
  EXPECT_THAT(passed[0], testing::AllOf(testing::Gt(100), testing::Lt(1000)));
  EXPECT_GT(passed[3], 9500);
}

/// The simulator, which shows each case to `look`. That may report coverage.
class Watched : public Backend {
 public:
  using Look = std::function<std::vector<uint32_t>(const Case&)>;
  explicit Watched(Look look) : look_(std::move(look)) {}

  tilecheck::Run run(const Case& test_case, RunOptions options) override {
    tilecheck::Run result = simulator_->run(test_case, options);
    if (!result.steps.empty()) result.steps.back().coverage = look_(test_case);
    return result;
  }

 private:
  Look look_;
  std::unique_ptr<Backend> simulator_ = make_simulator();
};

CampaignTotals watch(CampaignOptions options, const Watched::Look& look) {
  options.properties = {"values"};
  return run_campaign(options, [&] { return std::make_unique<Watched>(look); },
                      {[](Discovery&) {}});
}

TEST(Fuzzer, RaisesNoFalseAlarmAndRepeatsItselfFromASeed) {
  const auto kept = [] {
    std::vector<Case> cases;
    const FuzzOptions fuzzing{.keep = [&](const Case& test_case) { cases.push_back(test_case); }};
    const CampaignTotals totals = run_campaign(
        {.seed = 1, .cases = 8000, .fuzzing = fuzzing}, [] { return make_simulator(); },
        {[](Discovery& found) {
          ADD_FAILURE() << found.failure.finding.message << to_json(found.failure.test_case);
        }});
    EXPECT_GT(totals.by_property.at("mutations"), 150);
    return cases;
  };
  const std::vector<Case> first = kept();
  EXPECT_GT(first.size(), 500U);
  EXPECT_TRUE(first == kept());
}

TEST(Fuzzer, ClimbsTheCoverageThatABackendReports) {
  // Each step needs those before it, and none is a fact of ours.
  const auto deepest = [](std::optional<FuzzOptions> fuzzing) {
    uint32_t most = 0;
    watch({.seed = 1,
           .scope = {.ops = {Op::neg}, .max_steps = 1, .max_elements = 512},
           .cases = 30'000,
           .fuzzing = std::move(fuzzing)},
          [&](const Case& test_case) {
            const TensorType& type = test_case.plan().type(0);
            const std::array steps{extent_from_end(type.shape, 1) % 7 == 3,
                                   extent_from_end(type.shape, 2) % 5 == 2,
                                   type.dtype == DType::uint16 || type.dtype == DType::int32,
                                   type.memory.core_count() % 9 == 5,
                                   extent_from_end(type.shape, 3) == 3,
                                   test_case.ops().timing_seed % 11 == 7};
            const auto depth =
                static_cast<uint32_t>(std::ranges::find(steps, false) - steps.begin());
            most = std::max(most, depth);
            return std::vector{depth};
          });
    return most;
  };
  EXPECT_GT(deepest(FuzzOptions{}), deepest(std::nullopt));
}

TEST(Fuzzer, KeepsToItsScopeWhateverTheSeeds) {
  Scope scope{.ops = {Op::concat, Op::add},
              .dtypes = {DType::float32},
              .arch = Arch::blackhole,
              .max_steps = 2,
              .max_elements = 300};
  scope.backend.layouts = {std::vector{Layout::tile}};
  const FuzzOptions fuzzing{.seeds = {load_case("corpus/problems/sgd_two_steps.json")},
                            .favoured_seeds = 1};
  watch({.seed = 1, .scope = scope, .cases = 2000, .fuzzing = fuzzing}, [&](const Case& test_case) {
    bool fits = test_case.ops().device.arch == Arch::blackhole && op_count(test_case.ops()) <= 2;
    for (const Step& step : test_case.ops().steps) {
      fits &= step.op == Op::input ? step.dtype == DType::float32 && step.layout == Layout::tile &&
                                         element_count(step.shape) <= 300
                                   : !is_device_op(step.op) || scope.allows(step.op);
    }
    EXPECT_TRUE(fits || testing::Test::HasFailure()) << to_json(test_case);
    return std::vector<uint32_t>();
  });
}

TEST(Fuzzer, SpendsMuchOfItsTimeAroundAUsersSeed) {
  const Case seed = case_of(
      R"({"op": "input", "out": "x", "shape": [3, 77]}, {"op": "cumsum", "in": ["x"], "out": "y", "dim": 1})");
  int near = 0;
  watch({.seed = 1, .cases = 1000, .fuzzing = FuzzOptions{.seeds = {seed}, .favoured_seeds = 1}},
        [&](const Case& test_case) {
          near += name_of(test_case.ops().steps.back().op) == "cumsum" ? 1 : 0;
          return std::vector<uint32_t>();
        });
  EXPECT_THAT(near, testing::AllOf(testing::Gt(300), testing::Lt(600)));
}

TEST(OpYields, GiveMostTimeToTheOpThatBringsNewsAndStarveNone) {
  OpYields yields({Op::matmul, Op::neg, Op::concat});
  Choices choices(1);
  std::map<Op, int> tries;
  for (int i = 0; i < 100; ++i) {
    const Op op = yields.choose(choices);
    ++tries[op];
    yields.learn(op, op == Op::concat && tries[op] <= 60 ? 10 : 0, 1);
  }
  EXPECT_GT(tries[Op::concat], 55);
  EXPECT_GT(std::min(tries[Op::matmul], tries[Op::neg]), 10);
}

}  // namespace
}  // namespace tilecheck
