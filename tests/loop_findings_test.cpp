// Each finding and warning about a kernel, beside a near twin that does not get it.

#include "tests/loop_support.hpp"

namespace tilecheck {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string kLoad = op("load", {2, 4}, "t[_0, _1]", {"x[_0, _1]"}, "'line': 3");
const std::string kStore = op("store", {2, 4}, "y[_0, _1]", {"t[_0, _1]"}, "'line': 9");

Texts findings_of(const Case& test_case) {
  return signatures(simulate(test_case).kernel->findings);
}
Texts warnings_of(const Case& test_case) {
  return signatures(simulate(test_case).kernel->warnings);
}

/// `make(true)` has just this finding, which is returned, and `make(false)` has none.
Finding only_if_broken(const std::string& signature, const std::function<Case(bool)>& make) {
  EXPECT_THAT(findings_of(make(false)), IsEmpty());
  EXPECT_THAT(findings_of(make(true)), ElementsAre(signature));
  return simulate(make(true)).finding.value_or(Finding{});
}

TEST(KernelFindings, AFlowThatAnAffineLoopCarries) {
  const Finding finding = only_if_broken("broken_promise:flow", [](bool broken) {
    const std::string step =
        op("elementwise", {2, 1}, "t[_0, i + 1]", {"add(t[_0, i], 2)"}, "'line': 8");
    return kernel_case(x_and_y({2, 4}, {2, 4}, {tile("t")}),
                       {kLoad, loop("i", broken ? "affine" : "sequential", 3, {step}), kStore});
  });
  EXPECT_EQ(finding.source, "k.py:7");
  EXPECT_THAT(finding.message,
              AllOf(HasSubstr("(line 8) at i=1 uses what the add into t (line 8) at i=0 wrote"),
                    HasSubstr("backwards, y[0, 2] is 3 in place of 4")));
}

TEST(KernelFindings, ASumIsExemptOnlyIfWrittenAsOne) {
  only_if_broken("broken_promise:flow", [](bool broken) {
    const std::string sum =
        broken ? op("elementwise", {2, 4}, "t[_0, _1]", {"add(t[_0, _1], index(i))"})
               : op("elementwise", {2, 4}, "t[_0, _1]", {"index(i)"}, "'accumulate': 'add'");
    return kernel_case(x_and_y({2, 4}, {2, 4}, {tile("t")}),
                       {kLoad, loop("i", "affine", 3, {sum}), kStore});
  });
}

Case tile_in_loop(const std::string& kind, bool hoisted) {
  const Texts body{op("load", {2, 4}, "t[_0, _1]", {"x[i, _0, _1]"}),
                   op("store", {2, 4}, "y[i, _0, _1]", {"t[_0, _1]"})};
  return kernel_case(x_and_y({3, 2, 4}, {3, 2, 4}, hoisted ? Texts{tile("t")} : Texts{}),
                     {loop("i", kind, 3, body, hoisted ? Texts{} : Texts{tile("t")})});
}

TEST(KernelFindings, ATileSharedByIterationsThatPromiseIndependence) {
  for (const char* kind : {"affine", "grid"}) {
    const Finding finding = only_if_broken("broken_promise:anti",
                                           [&](bool broken) { return tile_in_loop(kind, broken); });
    EXPECT_THAT(finding.message, HasSubstr("fix: declare t inside loop i"));
  }
}

TEST(KernelWarnings, FollowTheFixStepByStep) {
  EXPECT_THAT(warnings_of(tile_in_loop("sequential", true)), ElementsAre("hoisted_buffer"));
  EXPECT_THAT(warnings_of(tile_in_loop("sequential", false)), ElementsAre("could_be_affine"));
  EXPECT_THAT(warnings_of(tile_in_loop("affine", false)), IsEmpty());
}

TEST(KernelWarnings, ARunningSumIsNoHoistedTemporary) {
  const Texts body{op("elementwise", {2, 4}, "t[_0, _1]", {"index(i)"}, "'accumulate': 'add'"),
                   op("store", {2, 4}, "y[i, _0, _1]", {"t[_0, _1]"})};
  const std::string first = op("elementwise", {2, 4}, "t[_0, _1]", {"1"}, "'mask': ['i == 0']");
  EXPECT_THAT(warnings_of(kernel_case(x_and_y({2, 4}, {3, 2, 4}, {tile("t")}),
                                      {loop("i", "sequential", 3, {first, body[0], body[1]})})),
              IsEmpty());
}

/// A ragged copy of 7 columns, 4 at a time.
Case ragged(const std::string& load_limit, const std::string& store_limit) {
  return kernel_case(x_and_y({2, 7}, {2, 7}),
                     {loop("i", "affine", 2,
                           {op("load", {2, 4}, "t[_0, _1]", {"x[_0, 4*i + _1]"},
                               "'mask': ['4*i + _1 < " + load_limit + "']"),
                            op("elementwise", {2, 4}, "t[_0, _1]", {"exp(t[_0, _1])"}, "'line': 8"),
                            op("store", {2, 4}, "y[_0, 4*i + _1]", {"t[_0, _1]"},
                               "'mask': ['4*i + _1 < " + store_limit + "']")},
                           {tile("t")})});
}

TEST(KernelFindings, AMaskThatIsOffByOne) {
  EXPECT_THAT(only_if_broken("out_of_bounds:index",
                             [](bool broken) { return ragged(broken ? "8" : "7", "7"); })
                  .message,
              HasSubstr("at i=1 reaches index 7 in dim 1 of x"));
  EXPECT_EQ(only_if_broken("uninitialised:output",
                           [](bool broken) { return ragged(broken ? "6" : "7", "7"); })
                .line,
            8);
  EXPECT_THAT(only_if_broken("unwritten_output",
                             [](bool broken) { return ragged("7", broken ? "6" : "7"); })
                  .message,
              HasSubstr("2 of the 14 elements"));
}

Case multiplied(const std::string& first, int64_t columns = 4, const std::string& space = "psum") {
  return kernel_case(
      x_and_y({2, 4}, {2, 4}, {tile("t"), buffer("p", space, {2, columns})}),
      {kLoad, first,
       op("matmul", {2, 2, columns}, "p[_1, _2]", {"t[_0, _1]", "t[_0, 1]"}, "'accumulate': 'add'"),
       op("copy", {2, 4}, "t[_0, _1]", {"p[_0, _1]"}), kStore});
}

TEST(KernelFindings, MatmulsThatTheTensorEngineCannotDo) {
  const std::string clear = op("clear", {2, 4}, "p[_0, _1]", {});
  only_if_broken("undefined_accumulation", [&](bool broken) {
    return multiplied(broken ? op("memset", {2, 4}, "p[_0, _1]", {"0"}) : clear);
  });
  only_if_broken("tile_limit:matmul",
                 [&](bool broken) { return multiplied(clear, broken ? 513 : 512); });
  only_if_broken("tile_limit:memory_space",
                 [&](bool broken) { return multiplied(clear, 4, broken ? "sbuf" : "psum"); });
}

Case with_tile(const Shape& shape, const Texts& more = {},
               const std::string& arch = "neuroncore_v2") {
  Texts body{op("memset", shape, "t[_0, _1]", {"1"})};
  body.insert(body.end(), more.begin(), more.end());
  body.push_back(kStore);
  return kernel_case(x_and_y({2, 4}, {2, 4}, {tile("t", shape)}), body, "", arch);
}

TEST(KernelFindings, TilesThatDoNotFit) {
  only_if_broken("tile_limit:partitions",
                 [](bool broken) { return with_tile({broken ? 129 : 128, 4}); });
  only_if_broken("capacity:tile",
                 [](bool broken) { return with_tile({2, broken ? 49153 : 49152}); });
  only_if_broken("capacity:tile", [](bool broken) {
    return with_tile({2, 50000}, {}, broken ? "neuroncore_v2" : "neuroncore_v3");
  });
  only_if_broken("capacity:operands", [](bool broken) {
    return with_tile({2, 30000}, {op("elementwise", {2, broken ? 24577 : 24576}, "t[_0, _1]",
                                     {"exp(t[_0, _1])"})});
  });
}

TEST(KernelFindings, AnEngineStartsOnlyOnSomePartitions) {
  const auto shifted = [](int start, int64_t width, const std::string& engine) {
    return with_tile({128, 4},
                     {op("copy", {width, 4}, "t[_0, _1]", {fmt::format("t[{} + _0, _1]", start)},
                         "'engine': '" + engine + "'")});
  };
  const std::string signature = "tile_limit:start_partition";
  only_if_broken(signature, [&](bool broken) { return shifted(broken ? 1 : 32, 2, "vector"); });
  only_if_broken(signature, [&](bool broken) { return shifted(32, broken ? 33 : 32, "vector"); });
  only_if_broken(signature, [&](bool broken) { return shifted(1, 2, broken ? "vector" : "dma"); });
}

/// Loads three blocks, and only then stores them.
Case blocks_at(const std::string& offset, const std::string& space = "sbuf") {
  const std::string blocks =
      buffer("t", space, {3, 2, 4},
             "'dtype': 'float32', 'partition_dim': 1, 'address': {'offset': '" + offset + "'}");
  return kernel_case(
      x_and_y({3, 2, 4}, {3, 2, 4}, {blocks}),
      {loop("i", "affine", 3, {op("load", {2, 4}, "t[i, _0, _1]", {"x[i, _0, _1]"})}),
       loop("j", "affine", 3, {op("store", {2, 4}, "y[j, _0, _1]", {"t[j, _0, _1]"})})});
}

TEST(KernelFindings, TilesThatAreBadlyPlaced) {
  EXPECT_THAT(
      only_if_broken("overlap",
                     [](bool broken) { return blocks_at(broken ? "16*(_0 % 2)" : "16*(_0 % 3)"); })
          .message,
      AllOf(HasSubstr("at i=2 has written another tile over it"),
            HasSubstr("only y[1], y[2] are right")));
  only_if_broken("overlap", [](bool broken) { return blocks_at(broken ? "12*_0" : "16*_0"); });
  only_if_broken("capacity:address", [](bool broken) {
    return blocks_at(broken ? "196564 + 16*_0" : "196560 + 16*_0");
  });
  only_if_broken("tile_limit:alignment",
                 [](bool broken) { return blocks_at(broken ? "1024*_0" : "2048*_0", "psum"); });
}

TEST(KernelWarnings, OnlyLiveTilesCountTowardsASpill) {
  const auto with_blocks = [](int count, bool all_live) {
    const std::string fill = op("memset", {2, 4}, "p[i, _0, _1]", {"1"});
    const auto store = [](const char* at) {
      return op("store", {2, 4}, fmt::format("y[{}, _0, _1]", at),
                {fmt::format("p[{}, _0, _1]", at)});
    };
    return kernel_case(
        x_and_y({1}, {count, 2, 4}, {buffer("p", "psum", {count, 2, 4}, "'partition_dim': 1")}),
        all_live
            ? Texts{loop("i", "affine", count, {fill}), loop("j", "affine", count, {store("j")})}
            : Texts{loop("i", "affine", count, {fill, store("i")})});
  };
  EXPECT_THAT(warnings_of(with_blocks(9, true)), ElementsAre("spill:psum"));
  EXPECT_THAT(findings_of(with_blocks(9, true)), IsEmpty());
  EXPECT_THAT(warnings_of(with_blocks(8, true)), IsEmpty());
  EXPECT_EQ(simulate(with_blocks(9, false)).kernel->run->demand.peak[1], 2048);
}

}  // namespace
}  // namespace tilecheck
