#include "core/random.hpp"
#include "tests/metal/bench.hpp"
#include "tests/metal/kernels/arithmetic.hpp"

namespace tilecheck::metal {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// `work` makes `results` of the input's first two words.
Kernels calculating(const std::string& work) {
  return {{R"(read(kDram, input(), buffer(0)); read_barrier();
              const uint32_t a = word(buffer(0)), b = word(buffer(0) + 4);)" +
           work + R"(
              for (uint32_t i = 0; i < results.size(); ++i) word(buffer(1) + 4 * i) = results[i];
              write(buffer(1), kDram, output(), sizeof results); write_barrier();)"}};
}

TEST(Interpreter, CalculatesAsTheHostDoes) {
  const Kernels kernels = calculating("const auto results = arithmetic_on(a, b);");
  constexpr std::array<uint32_t, 8> kEdges{0, 1, 31, 32, 0x80, 0x7fff'ffff, 0x8000'0000, ~0U};
  Random random(1);
  Bench bench;
  for (uint32_t i = 0; i < 500; ++i) {
    const auto draw = [&](uint32_t edge) -> uint32_t {
      return i < 64 ? kEdges[edge] : random.next() >> random.below(64);
    };
    const uint32_t a = bench.input()[0] = draw(i % 8);
    const uint32_t b = bench.input()[1] = draw(i / 8);
    ASSERT_THAT(summaries_of(bench.run(kernels).findings), ElementsAre());
    const auto expected = arithmetic_on(a, b);
    ASSERT_THAT(expected, testing::ElementsAreArray(bench.output().first(expected.size())))
        << a << " and " << b;
  }
}

TEST(Interpreter, DividesByZeroAndOverflowsAsRiscVSays) {
  const Kernels kernels = calculating(R"code(
      std::array<uint32_t, 4> results;
      asm("div %0, %4, %5; divu %1, %4, %5; rem %2, %4, %5; remu %3, %4, %5"
          : "=&r"(results[0]), "=&r"(results[1]), "=&r"(results[2]), "=&r"(results[3])
          : "r"(a), "r"(b));)code");
  const auto results = [&](uint32_t a, uint32_t b) {
    Bench bench;
    bench.input()[0] = a;
    bench.input()[1] = b;
    bench.run(kernels);
    return std::vector(bench.output().begin(), bench.output().begin() + 4);
  };
  EXPECT_THAT(results(7, 0), ElementsAre(~0U, ~0U, 7, 7));
  EXPECT_THAT(results(1U << 31, ~0U), ElementsAre(1U << 31, 0, 0, 1U << 31));
}

TEST(Interpreter, WildPointersAreFindings) {
  expect_finding({{"word(0x7000'0000) = 1;"}}, "out_of_bounds:pointer at 1");
  expect_finding({{"\nword(buffer(0)) = word(own_x());"}}, "out_of_bounds:read at 2");
  expect_finding({{"word(buffer(0) + 2) = 1;"}}, "misaligned_transfer:pointer at 1");
  expect_finding({{"reinterpret_cast<void (*)()>(input())();"}}, "out_of_bounds:jump at 1");
}

TEST(Interpreter, AnOverflowingStackIsAFinding) {
  const LaunchResult result = Bench().run({{R"(
      const auto deeper = [](const auto& self, uint32_t n) -> void {
        volatile uint32_t kept = n;
        if (n != own_x()) self(self, n + 1);
        kept = kept + 1;
      };
      deeper(deeper, 1);)"}});
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_THAT(result.findings[0].message, HasSubstr("its stack has overflowed"));
}

TEST(Interpreter, TrapsAndAssertionsAreFindings) {
  expect_finding({{"asm volatile(\"ebreak\");"}}, "device_error:assertion at 1");
  expect_finding({{"asm volatile(\".word 0\");"}}, "device_error:trap at 1");
}

TEST(Interpreter, EndlessLoopsAreFindings) {
  const auto first_finding = [](const std::string& body) {
    Bench bench(Arch::wormhole_b0, {.quiet_instructions = 100'000, .communications = 1000});
    const LaunchResult result = bench.run({{body}});
    return result.findings.empty() ? "" : summary_of(result.findings[0]);
  };
  EXPECT_EQ(first_finding("for (;;) {}"), "hang:loop at 1");
  EXPECT_EQ(first_finding("for (volatile uint32_t i = 1; i != 0; i = i + 2) {}"), "hang:loop at 1");
  EXPECT_EQ(first_finding("for (;;) { read(kDram, input(), buffer(0)); read_barrier(); }"),
            "hang:loop at 1");
  EXPECT_EQ(first_finding("for (volatile uint32_t i = 0; i < 5000; i = i + 1) {}"), "");
}

TEST(Interpreter, CountsTheLinesThatRan) {
  const Kernels kernels{{R"(word(buffer(0)) = 1;
                            if (own_x() == 5)
                              word(buffer(1)) = 2;)"}};
  Bench().run(kernels);
  const KernelImage& image = image_of(kernels[0], Arch::wormhole_b0);
  EXPECT_THAT(image.own_lines(false), testing::IsSupersetOf({1, 2, 3}));
  EXPECT_THAT(image.own_lines(true), testing::IsSupersetOf({1, 2}));
  EXPECT_FALSE(image.own_lines(true).contains(3));
}

}  // namespace
}  // namespace tilecheck::metal
