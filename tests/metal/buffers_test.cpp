// Circular buffers, between dataflow kernels and through a compute kernel's skeleton.

#include "tests/metal/bench.hpp"

namespace tilecheck::metal {
namespace {

using testing::ElementsAre;

const Code kReader{R"(for (uint32_t at = 0; at < 6 * kPage; at += kPage) {
                        reserve(0);
                        read(kDram, input() + at, back(0));
                        read_barrier();
                        push(0);
                      })"};

Code writer_of(const std::string& buffer) {
  return {"constexpr uint32_t id = " + buffer + R"(;
           for (uint32_t at = 0; at < 6 * kPage; at += kPage) {
             wait_front(id);
             write(front(id), kDram, output() + at);
             flush();
             pop(id);
           }
           write_barrier();)",
          Role::ncrisc};
}

const Kernels kPipe{kReader, writer_of("0")};

TEST(CircularBuffers, OrderTheirPages) {
  expect_clean(kPipe, 6);
  expect_finding(with(kPipe, "read_barrier();"), "missing_barrier:read at 3 and 4");
  expect_finding(with(kPipe, "flush();"), "missing_barrier:flush at 4 and 3");
  expect_finding(with(kPipe, "reserve(0);"), "circular_buffer:push at 5");
  expect_finding(with(kPipe, "wait_front(id);"), "circular_buffer:pop at 6");
  expect_finding(with(kPipe, "pop(id);"), "deadlock:wait at 2");
}

TEST(CircularBuffers, AWaitCoversOnlyThePagesThatItAskedFor) {
  expect_finding(with(kPipe, "write(front(id)", "write(buffer(0) + (popped[0] + 1) % 2 * kPage"),
                 testing::StartsWith("race:read_and_write"));
}

TEST(CircularBuffers, PagesThatAreLeftAreAWarning) {
  const LaunchResult result = Bench().run(with(kPipe, "6 * kPage", "7 * kPage"));
  EXPECT_THAT(summaries_of(result.findings), ElementsAre());
  EXPECT_THAT(summaries_of(result.warnings), ElementsAre("circular_buffer:left at 6"));
}

TEST(CircularBuffers, DrainingWithNoWaitIsAWarningUnlessThePagesAreRead) {
  const Kernels kernels{{"word(back(0)) = 1; push(0);"}, {"pop(0);", Role::ncrisc}};
  expect_clean(kernels, 0);
  EXPECT_THAT(summaries_of(Bench().run(kernels).warnings), ElementsAre("circular_buffer:pop at 1"));
  expect_finding(with(kernels, "pop(0);", "word(buffer(1)) = word(front(0)); pop(0);"),
                 "circular_buffer:pop at 1");
}

TEST(CircularBuffers, WithOneEndInUseTheCountsMeanNothing) {
  const Kernels kernels{{"push(0); push(0); push(0);"}};
  expect_clean(kernels, 0);
  expect_finding({kernels[0], {"wait_front(0); pop(0);", Role::ncrisc}},
                 "circular_buffer:push at 1");
}

TEST(CircularBuffers, OneThatIsNeverWaitedOnMayGoInStepWithAnotherButMayNotRace) {
  const Kernels kernels{{R"(for (uint32_t i = 0; i < 6; ++i) {
                              reserve(0); word(back(1)) = i; push(1); push(0);
                            })"},
                        {R"(for (uint32_t i = 0; i < 6; ++i) {
                              wait_front(0); word(front(0)) = word(front(1)); pop(0); pop(1);
                            })",
                         Role::ncrisc}};
  expect_clean(kernels, 0);
  EXPECT_THAT(summaries_of(Bench().run(kernels).warnings),
              ElementsAre("circular_buffer:push at 2"));
  const Kernels early =
      with(kernels, "reserve(0); word(back(1)) = i;", "word(back(1)) = i; reserve(0);");
  expect_finding(early, testing::StartsWith("race:"));
}

const Code kUnpack{R"code(for (uint32_t i = 0; i < 6; ++i) {
                            wait_front(0); note("llk_math_wait_for_dest_available()");
                            unpack(0);
                            commit(); pop(0);
                          })code",
                   Role::unpack};
const Code kPack{R"(for (uint32_t i = 0; i < 6; ++i) {
                      reserve(1);
                      wait_for_math();
                      pack(1);
                      push(1);
                    })",
                 Role::pack};
const Kernels kThroughCompute{kReader, writer_of("1"), kUnpack, kPack};

TEST(Skeletons, ACopyMovesRealData) { expect_clean(kThroughCompute, 6); }

TEST(Skeletons, TheirProtocolIsChecked) {
  expect_finding(with(kThroughCompute, "wait_front(0);"), "circular_buffer:pop at 4");
  expect_finding(with(kThroughCompute, "reserve(1);"), "circular_buffer:push at 5");
  expect_finding(with(kThroughCompute, "wait_for_math();"), "missing_barrier:pack at 4");
  expect_finding(with(kThroughCompute, "commit();"), testing::StartsWith("deadlock:wait"));
}

TEST(Skeletons, WorkInPlaceNeedsNoReserveButMayNotRace) {
  const Kernels kernels{{R"(read(kDram, input(), back(0), 2 * kPage); read_barrier();
                            push(0); push(0);)"},
                        {R"(wait_front(0); unpack(0); commit();
                            pop(0);)",
                         Role::unpack},
                        {R"(wait_for_math(); pushed[0] = 2;
                            pack(0); push(0);)",
                         Role::pack}};
  expect_clean(kernels, 0);
  expect_finding(with(kernels, "unpack(0); commit();", "commit(); unpack(0);"),
                 testing::StartsWith("race:read_and_write"));
}

TEST(Skeletons, APackWithNoModelIsAWarningAndJudgesNothing) {
  Bench bench;
  const LaunchResult result =
      bench.run(with(kThroughCompute, " pack(1);", "note(\"llk_pack_new()\"); pack(1);"));
  EXPECT_THAT(summaries_of(result.warnings), ElementsAre("unjudged:pack at 4"));
  EXPECT_EQ(bench.output_mark(1), kUnknown);
}

const Kernels kWithArithmetic = with(kThroughCompute, "commit();", "note(\"exp()\"); commit();");

TEST(Skeletons, ArithmeticGivesUnknownValues) {
  Bench bench;
  EXPECT_THAT(summaries_of(bench.run(kWithArithmetic).findings), ElementsAre());
  EXPECT_EQ(bench.output_mark(1), kUnknown);
}

TEST(Skeletons, AfterABranchOnAnUnknownValueNothingIsBlamedAndNothingPasses) {
  const Kernels branching =
      with(kWithArithmetic, "pop(id);", "if (word(front(id)) == 7) word(kSemaphore) = 1; pop(id);");
  const LaunchResult sound = Bench().run(branching);
  EXPECT_THAT(summaries_of(sound.warnings), ElementsAre(testing::StartsWith("unjudged:path")));
  EXPECT_FALSE(sound.is_faithful);
  const LaunchResult unsound = Bench().run(with(branching, "write_barrier();"));
  EXPECT_THAT(summaries_of(unsound.findings), ElementsAre());
  EXPECT_EQ(unsound.unchecked.size(), 1U);
}

}  // namespace
}  // namespace tilecheck::metal
