// Transforms, the engines, the reported kernel, and the oracles that watch over them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "properties/engine/campaign.hpp"
#include "properties/loops/generate.hpp"
#include "tests/loop_support.hpp"

namespace tilecheck {
namespace {

using namespace loops;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

/// "a0 b0 a1": each statement as a letter, with its iteration. A rejected transform adds "!".
std::string order_of(const Case& test_case) {
  const Verdict verdict = simulate(test_case);
  EXPECT_EQ(outcome(verdict), "pass") << (verdict.finding ? verdict.finding->message : "");
  Texts words(verdict.kernel->run->rejections.size(), "!");
  for (const Issued& issued : verdict.kernel->run->program)
    words.push_back(
        fmt::format("{:c}{}", 'a' + issued.instance.statement, issued.instance.iteration));
  return fmt::format("{}", fmt::join(words, " "));
}

Case staged(const std::string& transforms, bool hoisted = false) {
  const Texts body{op("load", {2, 4}, "t[_0, _1]", {"x[i, _0, _1]"}),
                   op("store", {2, 4}, "y[i, _0, _1]", {"t[_0, _1]"})};
  return kernel_case(x_and_y({3, 2, 4}, {3, 2, 4}, hoisted ? Texts{tile("t")} : Texts{}),
                     {loop("i", "sequential", 3, body, hoisted ? Texts{} : Texts{tile("t")})},
                     transforms);
}

const std::string kPipeline = "{'transform': 'pipeline', 'loop': 'i'}";
const std::string kHoist = "{'transform': 'hoist', 'buffer': 't'}";
const std::string kSink = "{'transform': 'sink', 'buffer': 't'}";

TEST(Transforms, GiveTheOrdersThatTheyPromise) {
  EXPECT_EQ(order_of(staged("{'transform': 'reverse', 'loop': 'i'}")), "a2 b2 a1 b1 a0 b0");
  EXPECT_EQ(order_of(staged(kPipeline)), "a0 a1 b0 a2 b1 b2");
  EXPECT_EQ(order_of(staged("{'transform': 'split', 'loop': 'i', 'factor': 2}, "
                            "{'transform': 'interchange', 'loop': 'i', 'with': 'i_inner'}")),
            "a0 b0 a2 b2 a1 b1");
  EXPECT_EQ(order_of(staged("{'transform': 'unroll', 'loop': 'i', 'factor': 2}, {'transform': "
                            "'reverse', 'loop': 'i'}")),
            "a2 b2 a0 b0 a1 b1");
}

TEST(Transforms, ASharedTileCannotBePipelinedUntilItIsSunk) {
  const std::string unchanged = "! a0 b0 a1 b1 a2 b2";
  EXPECT_EQ(order_of(staged(kPipeline, true)), unchanged);
  EXPECT_EQ(order_of(staged(kHoist + ", " + kPipeline)), unchanged);
  EXPECT_EQ(order_of(staged(kSink + ", " + kPipeline, true)), "a0 a1 b0 a2 b1 b2");
  EXPECT_EQ(order_of(staged(kPipeline + ", " + kHoist)), "! a0 a1 b0 a2 b1 b2");
}

TEST(Transforms, FusionNeedsEachReadToFollowItsWrite) {
  const auto fused = [](const std::string& column) {
    return kernel_case(
        x_and_y({2, 3}, {2, 2}, {tile("t", {2, 3})}),
        {loop("i", "affine", 3, {op("load", {2}, "t[_0, i]", {"x[_0, i]"})}),
         loop("j", "affine", 2, {op("store", {2}, "y[_0, j]", {"t[_0, " + column + "]"})})},
        "{'transform': 'fuse', 'loop': 'i', 'with': 'j'}");
  };
  EXPECT_EQ(order_of(fused("j")), "a0 b0 a1 b1 a2");
  EXPECT_EQ(order_of(fused("j + 1")), "! a0 a1 a2 b0 b1");
}

TEST(Transforms, AReorderedSumRoundsDifferentlyAndStillPasses) {
  const auto summed = [](const std::string& transforms) {
    const std::string add = op("elementwise", {1}, "t[0, 0]", {"index(pick(i, 16777216, 1, 1))"},
                               "'accumulate': 'add'");
    return simulate(kernel_case(x_and_y({1}, {1}, {tile("t")}),
                                {op("memset", {1}, "t[0, 0]", {"0"}), loop("i", "affine", 3, {add}),
                                 op("store", {1}, "y[0]", {"t[0, 0]"})},
                                transforms));
  };
  const Verdict reversed = summed("{'transform': 'reverse', 'loop': 'i'}");
  EXPECT_EQ(outcome(reversed), "pass");
  EXPECT_THAT(values_of(reversed), ElementsAre(16777218));
  EXPECT_THAT(values_of(summed("")), ElementsAre(16777216));
}

TEST(Lowering, TilesRotateThroughTheirCopies) {
  const auto addresses = [](int copies) {
    std::set<int64_t> offsets;
    const Verdict verdict = simulate(staged(
        fmt::format("{{'transform': 'multi_buffer', 'buffer': 't', 'copies': {}}}", copies)));
    for (const Issued& issued : verdict.kernel->run->program) {
      if (issued.instance.statement == 0) offsets.insert(issued.tiles.back().offset);
    }
    return std::pair(offsets.size(), verdict.kernel->run->modelled.total_us);
  };
  EXPECT_EQ(addresses(1).first, 1U);
  EXPECT_EQ(addresses(3).first, 3U);
  EXPECT_LT(addresses(3).second, addresses(1).second);
}

Verdict reported(const std::string& form, Faults faults = {}) {
  return simulate(load_case("corpus/loops/staging_" + form + ".json"), faults);
}

TEST(ReportedKernel, PassesInEveryFormAndOnlyTheHoistedOneIsWarnedOf) {
  for (const std::string form : {"hoisted", "inside", "direct"}) {
    const Verdict verdict = reported(form);
    EXPECT_EQ(outcome(verdict), "pass");
    EXPECT_EQ(std::ranges::count(signatures(verdict.kernel->warnings), "hoisted_buffer"),
              form == "hoisted");
    EXPECT_EQ(values_of(verdict), values_of(reported("direct")));
  }
  const Finding warning = reported("hoisted").kernel->warnings.at(0);
  EXPECT_EQ(warning.line, 5);
  EXPECT_THAT(warning.message,
              HasSubstr("declare staging inside the loop, which can then be an affine_range"));
}

TEST(ReportedKernel, LosesAllButTheLastTileWhenTheOrderIsLost) {
  const Faults faults(Fault::lost_loop_war);
  EXPECT_EQ(outcome(reported("inside", faults)), "pass");
  EXPECT_EQ(outcome(reported("direct", faults)), "pass");
  const Verdict verdict = reported("hoisted", faults);
  ASSERT_EQ(outcome(verdict), "race:write_after_read");
  EXPECT_THAT(verdict.finding->message, HasSubstr("only out[3] is right"));
  EXPECT_THAT(verdict.finding->message,
              testing::ContainsRegex("dma3 +\\| *#+ *\\| the load into staging"));
  const std::vector<double> right = values_of(reported("hoisted"));
  const std::vector<double> got = values_of(verdict);
  const size_t tile = right.size() / 4;
  for (size_t i = 0; i < got.size(); ++i) ASSERT_EQ(got[i], right[3 * tile + i % tile]) << i;
}

TEST(ReportedKernel, OverlapsLoadsWithCopiesOnlyWithoutTheSharedTile) {
  const ModelledTime hoisted = reported("hoisted").kernel->run->modelled;
  const ModelledTime direct = reported("direct").kernel->run->modelled;
  EXPECT_EQ(hoisted.overlap_us, 0);
  EXPECT_GT(direct.overlap_us, 1);
  EXPECT_LT(direct.total_us, hoisted.total_us);
}

/// The simulator, with each run falsified afterwards.
class Tampering : public Backend {
 public:
  explicit Tampering(std::function<void(KernelRun&)> tamper) : tamper_(std::move(tamper)) {}

  Run run(const Case& /*test_case*/, RunOptions /*options*/) override { return Run(); }
  std::shared_ptr<KernelRun> run_kernel(const loops::LoopKernel& kernel,
                                        const KernelRequest& request) override {
    std::shared_ptr<KernelRun> result = make_simulator()->run_kernel(kernel, request);
    tamper_(*result);
    return result;
  }

 private:
  std::function<void(KernelRun&)> tamper_;
};

std::string outcome_if(const std::function<void(KernelRun&)>& tamper, bool hoisted = true) {
  Tampering backend(tamper);
  const Case test_case = staged("", hoisted);
  return outcome(judge(test_case, backend));
}

TEST(KernelOracles, CatchEachKindOfLie) {
  EXPECT_EQ(outcome_if([](KernelRun&) {}), "pass");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.values.at(1).words[5] ^= 1; }),
            "wrong_value:kernel");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.dependences.erase(run.dependences.begin()); }),
            "wrong_dependence:missed");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.dependences[{DependenceKind::flow, 0, 0, 1}]; }),
            "wrong_dependence:invented");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.demand.peak[0] += 4; }), "size_mismatch:on_chip");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.program.push_back(run.program[0]); }),
            "bad_schedule:coverage");
  EXPECT_EQ(outcome_if([](KernelRun& run) { std::swap(run.program[1], run.program[2]); }),
            "bad_schedule:reversed");
  EXPECT_EQ(outcome_if([](KernelRun& run) {
              run.rejections.push_back({0, InstancePair{{1, 0}, {1, 1}}});
            }),
            "bad_schedule:needless_rejection");
  EXPECT_EQ(outcome_if([](KernelRun& run) { run.program[0].engine = Engine::vector; }),
            "needless_wait:engine");
  const auto serialise = [](KernelRun& run) { run.program[2].waits = {1}; };
  EXPECT_EQ(outcome_if(serialise, true), "pass");
  EXPECT_EQ(outcome_if(serialise, false), "needless_wait:semaphore");
}

TEST(KernelSearch, MostCasesCarryADependenceOrAreRescheduled) {
  const CampaignTotals totals =
      run_campaign({.seed = 1, .properties = {"loops"}, .cases = 1500},
                   [] { return make_simulator(); }, {[](const Discovery&) {}});
  EXPECT_THAT(totals.failures, IsEmpty());
  const LoopCoverage& coverage = totals.coverage.kernels;
  EXPECT_EQ(coverage.cases, 1500);
  EXPECT_GT(coverage.either, 1200);
  EXPECT_EQ(coverage.accepted.size(), kTransformNames.size());
}

TEST(KernelSearch, TheLostOrderShrinksToAFewStatements) {
  for (uint64_t seed = 1; seed <= 10; ++seed) {
    Case shrunk;
    run_campaign({.seed = seed, .properties = {"loops"}, .cases = 1000, .stop_at_first = true},
                 [] { return make_simulator(Faults(Fault::lost_loop_war)); },
                 {[&](const Discovery& discovery) { shrunk = discovery.failure.test_case; }});
    ASSERT_EQ(shrunk.world(), WorldKind::loops);
    EXPECT_LE(shrunk.loops().kernel.loops.size(), 2U) << to_json(shrunk);
    EXPECT_LE(shrunk.loops().kernel.statements.size(), 4U) << to_json(shrunk);
  }
}

TEST(KernelSearch, ALoopThatNeverRunsIsNotShuffled) {
  // Each table for a shuffle would take 16 GiB.
  std::string nest = op("memset", {2, 4}, "t[_0, _1]", {"1"});
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"})
    nest = loop(name, "affine", INT32_MAX, {nest});
  const Case test_case = kernel_case({tile("t")}, {loop("never", "sequential", 0, {nest})});
  const Verdict verdict = judge(test_case, *make_simulator());
  EXPECT_EQ(verdict.word(), "pass");
  EXPECT_GT(verdict.kernel->runs, 1);
}

TEST(KernelSearch, MutantsAreValidAndFailOnlyByTheirOwnFault) {
  Choices choices(1);
  Case test_case = load_case("corpus/loops/staging_inside.json");
  int passed = 0;
  for (int round = 0; round < 600; ++round) {
    const Case next = mutate_kernel(choices, test_case);
    ASSERT_EQ(parse_case(to_json(next)), next) << to_json(next);
    const Verdict verdict = judge(next, *make_simulator(), {.twins = {}});
    ASSERT_TRUE(!verdict.finding || blames_the_kernel(*verdict.finding))
        << verdict.finding->message << to_json(next);
    if (verdict.finding) continue;
    passed += next.loops().kernel != test_case.loops().kernel ? 1 : 0;
    test_case = next;
  }
  EXPECT_GT(passed, 300);
}

}  // namespace
}  // namespace tilecheck
