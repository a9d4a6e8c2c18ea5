// Each short cut that is there for speed, against the plain way that it replaces.

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "core/vectorised.hpp"
#include "properties/engine/property.hpp"
#include "tensix/device/happens_before.hpp"
#include "tensix/device/memory.hpp"
#include "tensix/tensor/arithmetic.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

TEST(FastPaths, ADivisorAgreesWithDivision) {
  Random random(1);
  // Around a power of two, where a reciprocal's rounding would show first.
  const auto draw = [&] {
    const int64_t near = int64_t{1} << random.below(41);
    const auto offset = static_cast<int64_t>(random.below(random.one_in(2) ? 3 : near));
    return near - 1 + offset;
  };
  for (int i = 0; i < 200'000; ++i) {
    const int64_t divisor = std::max<int64_t>(draw(), 1);
    const int64_t dividend = random.one_in(2) ? draw() : round_down(draw(), divisor);
    const auto [quotient, remainder] = Divisor(divisor).divide(dividend);
    ASSERT_EQ(quotient, dividend / divisor) << dividend << " / " << divisor;
    ASSERT_EQ(remainder, dividend % divisor) << dividend << " % " << divisor;
  }
}

TEST(FastPaths, TheRaceSearchAgreesWithComparingEveryPair) {
  Random random(2);
  int races = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::pmr::monotonic_buffer_resource arena;
    HappensBefore order(3, 3, arena);
    std::vector<HappensBefore::Access> accesses;
    const auto unit = int64_t{1} << random.below(6);
    const auto units = [&](size_t most) { return unit * static_cast<int64_t>(random.below(most)); };
    bool expected = false;
    for (size_t left = 2 + random.below(5); left > 0; --left) {
      const int64_t begin = 1001 + units(400);
      const HappensBefore::Access access{static_cast<int64_t>(random.below(2)), begin,
                                         begin + unit + units(150), !random.one_in(4),
                                         random.below(3)};
      expected |= std::ranges::any_of(accesses, [&](const auto& other) {
        return other.kernel != access.kernel && other.bank == access.bank &&
               (other.is_write || access.is_write) && other.begin < access.end &&
               access.begin < other.end;
      });
      accesses.push_back(access);
      order.finish(order.start(access));
    }
    ASSERT_EQ(order.find_race().has_value(), expected) << "trial " << trial;
    races += expected ? 1 : 0;
  }
  EXPECT_THAT(races, testing::AllOf(testing::Gt(1000), testing::Lt(4000)));
}

TEST(FastPaths, ShadowBitsAgreeWithAFlagForEachByte) {
  constexpr int64_t kSize = 600;
  Random random(3);
  const auto below = [&](int64_t end) { return static_cast<int64_t>(random.below(end)); };
  Memory memory;
  memory.scramble(BufferType::l1, 0, 0, kSize, 0);
  const Bytes start = memory.at(BufferType::l1, 0, 0);
  std::vector<char> flags(kSize + 1);
  for (int trial = 0; trial < 5000; ++trial) {
    const int64_t count = below(random.one_in(2) ? 10 : 300);
    const int64_t from = below(kSize - count + 1);
    const int64_t to = below(kSize - count + 1);
    ASSERT_EQ((start + to).all_defined(count), std::count(&flags[to], &flags[to] + count, 0) == 0);
    if (random.one_in(2)) {
      (start + to).copy_from(start + from, count);
      std::memmove(&flags[to], &flags[from], count);
    } else {
      const bool defines = !random.one_in(3);
      defines ? (start + to).define(count) : (start + to).undefine(count);
      std::fill_n(&flags[to], count, defines);
    }
    for (int64_t i = 0; i < kSize; ++i)
      ASSERT_EQ(memory.at(BufferType::l1, 0, i).all_defined(1), flags[i] != 0) << "trial " << trial;
  }
}

/// Every live tensor at the end, with all NaNs as one.
std::vector<uint32_t> bits_at(VectorWidth width, const Case& test_case) {
  const VectorWidth widest = std::exchange(vector_width, width);
  const Verdict verdict = simulate(test_case);
  vector_width = widest;
  EXPECT_NE(verdict.word(), "fail");
  std::vector<uint32_t> bits;
  for (const auto& [id, tensor] : verdict.final_values) {
    if (!tensor) continue;
    for (const uint32_t word : tensor->words)
      bits.push_back(is_float(tensor->dtype) && std::isnan(as_float(word)) ? 1 : word);
  }
  return bits;
}

TEST(FastPaths, EveryVectorWidthGivesTheSameBits) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const Case test_case = draw_case(all_properties()[0], {}, seed);
    const std::vector<uint32_t> portable = bits_at(VectorWidth::baseline, test_case);
    for (const VectorWidth width : {VectorWidth::avx2, VectorWidth::avx512}) {
      ASSERT_TRUE(width > vector_width || bits_at(width, test_case) == portable) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace tilecheck
