// Each sound program passes, and each mistake that is made in it is found at its line.

#include "tests/metal/bench.hpp"

namespace tilecheck::metal {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Kernels kCopy{{R"(for (uint32_t at = 0; at < 4 * kPage; at += kPage) {
                          read(kDram, input() + at, buffer(0));
                          read_barrier();
                          write(buffer(0), kDram, output() + at);
                          flush();
                        }
                        write_barrier();)"}};

TEST(Noc, BarriersAndFlushes) {
  expect_clean(kCopy, 4);
  expect_finding(with(kCopy, "read_barrier();"), "missing_barrier:read at 2 and 4");
  expect_finding(with(kCopy, "flush();"), "missing_barrier:flush at 4 and 2");
  expect_finding(with(kCopy, "write_barrier();"), "missing_barrier:write_at_end at 4");
}

TEST(Noc, OneLookAtACounterIsNoBarrier) {
  expect_finding(with(kCopy, "read_barrier();", "counter(2);"), "missing_barrier:read at 2 and 4");
}

TEST(Noc, TheSeedDecidesWhenTransfersLand) {
  const Kernels kernels = with(kCopy, "flush();");
  std::set<std::vector<uint32_t>> outputs;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Bench first;
    Bench again;
    first.run(kernels, seed);
    again.run(kernels, seed);
    EXPECT_TRUE(std::ranges::equal(first.output(), again.output()));
    outputs.emplace(first.output().begin(), first.output().end());
  }
  EXPECT_GT(outputs.size(), 1U);
}

TEST(Noc, TwoCoresThatWriteOnePageRace) {
  Kernels kernels = with(with(kCopy, "at = 0", "at = own_x() * kPage"), "+= kPage", "+= 2 * kPage");
  kernels[0].cores = {0, 1};
  expect_clean(kernels, 4);
  kernels[0].cores = {0, 1, 2};
  expect_finding(kernels, "race:writes at 4 and 4");
}

TEST(Noc, WritesStayInTheirOwnBuffer) {
  // The next tensor and the next circular buffer start right behind.
  expect_finding(with(kCopy, "output() + at", "input() + 5 * kPage + at"),
                 "out_of_bounds:write at 4");
  expect_finding(with(kCopy, "at, buffer(0))", "at, buffer(0), 2 * kPage + 16)"),
                 "out_of_bounds:write at 2");
  expect_finding(with(kCopy, "flush();", "word(buffer(0) + 2 * kPage) = 0;"),
                 "out_of_bounds:write at 5");
}

TEST(Noc, TransfersMustBeAligned) {
  expect_finding(with(kCopy, "input() + at", "input() + at + 16"), "misaligned_transfer:read at 2");
  expect_finding(with(kCopy, "output() + at", "output() + at + 8"),
                 "misaligned_transfer:write at 4");
  expect_clean(with(kCopy, "output() + at)", "output() + at + 16 * (at == 3 * kPage))"), 3);
}

TEST(Noc, BlackholeReadsDramInLargerSteps) {
  const Kernels kernels = with(kCopy, "input() + at", "input() + at + 32");
  EXPECT_THAT(summaries_of(Bench(Arch::wormhole_b0).run(kernels).findings), ElementsAre());
  EXPECT_THAT(summaries_of(Bench(Arch::blackhole).run(kernels).findings),
              ElementsAre("misaligned_transfer:read at 2"));
}

TEST(Noc, BadCommandsAreFindings) {
  expect_finding({{"read(63, input(), buffer(0));"}}, "out_of_bounds:coordinates at 1");
  expect_finding({{"read(kDram, input(), buffer(0), ~0U);"}}, "out_of_bounds:length at 1");
  expect_finding({{"write(buffer(0), core(1), 0x80'0000);"}}, "out_of_bounds:address at 1");
  expect_finding({{"uint32_t own; read(kDram, input(), reinterpret_cast<uintptr_t>(&own), 4);"}},
                 "out_of_bounds:address at 1");
}

TEST(Noc, AKernelThatReachesForEthernetIsUnchecked) {
  const LaunchResult result = Bench().run({{"write(buffer(0), 1, 0x2'0000); write_barrier();"}});
  ASSERT_EQ(result.unchecked.size(), 1U);
  EXPECT_THAT(result.unchecked[0].reason, HasSubstr("fabric"));
  EXPECT_FALSE(result.is_faithful);
}

TEST(Noc, AReadPastATensorIsAWarningUntilItsBytesAreUsed) {
  const Kernels kernels{{R"(read(kDram, input() + 7 * kPage, buffer(0), 2 * kPage);
                            read_barrier();
                            write(buffer(0), kDram, output(), 2 * kPage);
                            write_barrier();)"}};
  Bench bench;
  const LaunchResult result = bench.run(kernels);
  EXPECT_THAT(summaries_of(result.findings), ElementsAre());
  EXPECT_THAT(summaries_of(result.warnings), ElementsAre("out_of_bounds:read at 1"));
  EXPECT_EQ(bench.output_mark(kPage), kKnown);
  EXPECT_EQ(summary_of(bench.memory().origin(bench.output_mark(kPage + 1))),
            "out_of_bounds:read at 1");
  expect_finding(with(kernels, "write_barrier", "if (word(buffer(0) + kPage) != 7) write_barrier"),
                 "out_of_bounds:read at 1 and 4");
}

TEST(Noc, AReadThatStartsBeforeATensorSpoilsOnlyThoseBytes) {
  const Kernels kernels{{R"(read(kDram, input() - 32, buffer(0), 2 * kPage);
                            read_barrier();
                            write(buffer(0) + 32, kDram, output(), kPage);
                            write_barrier();)"}};
  Bench bench;
  EXPECT_THAT(summaries_of(bench.run(kernels).warnings), ElementsAre("out_of_bounds:read at 1"));
  EXPECT_TRUE(bench.has_copied(1));
  bench.run(with(kernels, "+ 32", "+ 16"));
  EXPECT_EQ(summary_of(bench.memory().origin(bench.output_mark(1))), "out_of_bounds:read at 1");
}

TEST(Noc, BytesThatNothingWroteAreFollowedToTheResult) {
  const Kernels kernels = with(kCopy, "at, buffer(0))", "at, buffer(0), kPage - 4)");
  Bench bench;
  bench.run(kernels);
  EXPECT_EQ(bench.output_mark(kPage - 4), kKnown);
  EXPECT_EQ(summary_of(bench.memory().origin(bench.output_mark(kPage))), "uninitialised:read at 4");
  expect_finding({{"if (word(buffer(0)) != 0) word(buffer(1)) = 1;"}},
                 "uninitialised:read at 1 and 1");
}

TEST(Noc, TransactionIdsAndState) {
  const Kernels kernels{{R"(read(kDram, input(), buffer(0), kPage, 1);
                            read_with_state(input() + kPage, buffer(0) + kPage);
                            read(kDram, input() + 2 * kPage, buffer(1), kPage, 2);
                            read_barrier(1);
                            write(buffer(0), kDram, output(), 2 * kPage);
                            read_barrier(2);
                            write(buffer(1), kDram, output() + 2 * kPage);
                            write_barrier();)"}};
  expect_clean(kernels, 3);
  expect_finding(with(kernels, "read_barrier(2);"), "missing_barrier:read at 3 and 7");
  expect_finding(with(kernels, "read_barrier(1)", "read_barrier(2)"),
                 "missing_barrier:read at 2 and 5");
}

const Kernels kHandOver{{R"(read(kDram, input(), buffer(0));
                            read_barrier();
                            write(buffer(0), core(1), buffer(1));
                            increment(core(1), kSemaphore);)"},
                        {R"(wait_for(kSemaphore, 1);
                            write(buffer(1), kDram, output());
                            write_barrier();)",
                         Role::ncrisc,
                         {1}}};

TEST(Noc, ASignalFollowsTheDataOnItsOwnChannelOnly) {
  expect_clean(kHandOver, 1);
  expect_clean(
      with(kHandOver, "increment(core(1), kSemaphore)", "write_word(core(1), kSemaphore, 1)"), 1);
  const Kernels other_channel = with(kHandOver, "kSemaphore);", "kSemaphore, 2);");
  expect_finding(other_channel, "missing_barrier:write at 3 and 2");
  expect_clean(with(other_channel, "increment", "write_barrier(); increment"), 1);
  expect_finding(with(other_channel, "increment", "flush(); increment"),
                 "missing_barrier:write at 3 and 2");
}

TEST(Noc, AnIncrementThatNobodyWaitsForNeedsABarrier) {
  const Kernels kernels{{"increment(core(1), kSemaphore); atomic_barrier();"},
                        {"", Role::brisc, {1}}};
  expect_clean(kernels, 0);
  expect_finding(with(kernels, "atomic_barrier();"), "missing_barrier:atomic_at_end at 1");
}

TEST(Noc, AReceiverMustWaitForTheSignal) {
  expect_finding(with(kHandOver, "wait_for(kSemaphore, 1);"),
                 AnyOf("race:read_and_write at 3 and 2", "race:read_and_write at 2 and 3"));
}

const Kernels kMulticast{{R"(word(kSemaphore + 16) = 1;
                             read(kDram, input(), buffer(0), 2 * kPage);
                             read_barrier();
                             wait_for(kSemaphore, 2);
                             write(buffer(0), cores(1, 2), buffer(0), 2 * kPage, kMulticast | on_channel(4), 2);
                             write(kSemaphore + 16, cores(1, 2), kSemaphore + 16, 4, kMulticast | on_channel(4), 2);
                             write_barrier();)"},
                         {R"(word(buffer(0)) = 0;
                             increment(core(0), kSemaphore);
                             wait_for(kSemaphore + 16, 1);
                             const uint32_t at = (own_x() - 1) * kPage;
                             write(buffer(0) + at, kDram, output() + at);
                             write_barrier();)",
                          Role::brisc,
                          {1, 2}}};

TEST(Noc, Multicast) {
  expect_clean(kMulticast, 2);
  expect_finding(with(kMulticast, "wait_for(kSemaphore, 2);"),
                 AnyOf("race:writes at 5 and 1", "race:writes at 1 and 5"));
  expect_finding(with(kMulticast, "on_channel(4), 2", "on_channel(4), 3"), "deadlock:wait at 7");
}

TEST(Noc, ARaceIsSeenBehindAWordThatIsPolled) {
  expect_finding({{R"(for (int i = 0; i < 32; ++i) word(buffer(0) + 4 * i) = 0x7777;
                      write(buffer(0), core(1), buffer(0), 128); write_barrier();)"},
                  {R"(read(kDram, input(), buffer(0), 128); read_barrier();
                      wait_for(buffer(0), 0x7777);)",
                   Role::brisc,
                   {1}}},
                 testing::StartsWith("race:writes"));
}

TEST(Noc, AResetThatCouldWipeOutASignalRaces) {
  const Kernels kernels{{R"(wait_for(kSemaphore, 1);
                            write_word(core(1), kSemaphore, 1); write_barrier();)"},
                        {R"(word(kSemaphore) = 0;
                            increment(core(0), kSemaphore);
                            wait_for(kSemaphore, 1);
                            word(kSemaphore) = 0;)",
                         Role::brisc,
                         {1}}};
  expect_clean(kernels, 0);
  expect_finding(with(kernels, "kSemaphore);", "kSemaphore); word(kSemaphore) = 0;"),
                 "race:writes at 2 and 2");
  expect_clean({{"write_word(core(1), kSemaphore, 1); write_barrier();"},
                {"word(kSemaphore) = 1;", Role::brisc, {1}}},
               0);
}

TEST(Noc, AMulticastThatReachesNoCoreTakesNoBytes) {
  const Kernels kernels{{R"(write(kSemaphore, cores(0, 0), kSemaphore, 4, kMulticast, 0);
                            word(kSemaphore) = 1; write_barrier();)"}};
  expect_clean(kernels, 0);
  expect_finding(
      with(kernels, "0), kSemaphore, 4, kMulticast, 0", "1), kSemaphore, 4, kMulticast, 1"),
      "missing_barrier:flush at 1 and 2");
}

TEST(Noc, ACopyOntoItselfIsSoundButOneThatOverlapsIsNot) {
  const Kernels kernels{{"read(core(0), buffer(0), buffer(0)); read_barrier();"}};
  expect_clean(kernels, 0);
  expect_finding(with(kernels, "buffer(0))", "buffer(0) + 16)"), "missing_barrier:read at 1 and 1");
}

TEST(Noc, ACopyOntoItselfRacesWithAWriteButNotWithARead) {
  const Kernels kernels{{"read(core(0), buffer(0), buffer(0)); read_barrier();"},
                        {"read(core(0), buffer(0), buffer(1)); read_barrier();", Role::brisc, {1}}};
  expect_clean(kernels, 0);
  expect_finding(with(kernels, "read(core(0), buffer(0), buffer(1)); read_barrier();",
                      "write(buffer(1), core(0), buffer(0)); write_barrier();"),
                 testing::StartsWith("race:"));
}

TEST(Noc, ASemaphoreMayNotChangeWhileItIsBeingSent) {
  expect_finding(
      with(kMulticast, "write_barrier();", "word(kSemaphore + 16) = 0; write_barrier();"),
      "missing_barrier:flush at 6 and 7");
}

TEST(Noc, ALinkedWriteHasLeftOnceACommandFollowsItsTransaction) {
  const Kernels kernels{{R"(read(kDram, input(), buffer(0)); read_barrier();
                            write(buffer(0), kDram, output(), kPage, on_channel(1) | 64);
                            increment(core(0), kSemaphore);
                            read(kDram, input() + kPage, buffer(0));
                            read_barrier(); write_barrier(); atomic_barrier();)"}};
  expect_clean(kernels, 1);
  expect_finding(with(kernels, " | 64"), "missing_barrier:flush at 2 and 4");
  expect_finding(with(kernels, "increment(core(0), kSemaphore);"),
                 "missing_barrier:flush at 2 and 4");
}

TEST(Noc, ADeadlockSaysWhatEachKernelWaitsFor) {
  const LaunchResult result = Bench().run(
      {{"wait_for(kSemaphore, 1);", Role::brisc, {0, 1, 2}}, {"\nwait_front(1);", Role::ncrisc}});
  ASSERT_THAT(summaries_of(result.findings), ElementsAre("deadlock:wait at 1"));
  EXPECT_THAT(result.findings[0].message,
              HasSubstr("BRISC of core (0,0) and 2 more, waits for the semaphore at 0x8800"));
  EXPECT_THAT(result.findings[0].message,
              HasSubstr("NCRISC of core (0,0), waits for pages in circular buffer 1"));
}

}  // namespace
}  // namespace tilecheck::metal
