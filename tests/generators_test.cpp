// The public generators, as a user's RapidCheck drives them.

#include "api/generators.hpp"

#include <gmock/gmock.h>

#include "case/case_file.hpp"
#include "properties/rapid.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

namespace gen = api::gen;

template <class T, class Fails>
std::optional<T> least_that(const rc::Gen<T>& values, const Fails& fails) {
  std::optional<T> last;
  failure_report(
      values,
      [&](const T& value) -> std::optional<std::string> {
        if (!fails(value)) return std::nullopt;
        last.emplace(value);
        return "";
      },
      1, 300);
  return last;
}

TEST(Generators, ShapesGrowWithTheSizeAndShrink) {
  const auto largest = [](int size) {
    int64_t most = 0;
    for (uint64_t seed = 0; seed < 100; ++seed)
      most = std::max(most, element_count(gen::shapes()(rc::Random(seed), size).value()));
    return most;
  };
  EXPECT_LT(largest(20), 16);
  EXPECT_GT(largest(100), 1000);
  EXPECT_EQ(least_that(gen::shapes(),
                       [](const Shape& shape) {
                         return element_count(shape) > 0 && extent_from_end(shape, 1) > 32;
                       }),
            Shape{33});
}

TEST(Generators, ShardSpecsFitTheirTensorAndShrink) {
  const TensorType type{{2, 40, 70}, DType::float32, Layout::tile};
  const auto least = least_that(gen::shard_specs(type), [&](const MemoryConfig& memory) {
    TensorType placed = type;
    placed.memory = memory;
    EXPECT_TRUE(memory.sharded());
    EXPECT_NO_THROW(Case(OpCase{.steps = {input_step("x", placed)}}));
    return memory.core_count() > 4;
  });
  ASSERT_TRUE(least);
  EXPECT_LE(least->core_count(), 12) << to_json(*least);
  EXPECT_THROW(gen::shard_specs({{-1}}), InvalidInput);
}

TEST(Generators, CasesAreFilesAndShrinkToOneCall) {
  const auto least = least_that(gen::cases({"concat", "matmul"}), [](const api::TestCase& drawn) {
    EXPECT_EQ(op_count(parse_case(drawn.file).ops()), std::ssize(drawn.calls));
    return std::ranges::any_of(drawn.calls,
                               [](const api::Call& call) { return call.step.op == Op::matmul; });
  });
  ASSERT_TRUE(least);
  EXPECT_EQ(least->calls.size(), 1U);
  EXPECT_LE(element_count(least->calls[0].output.shape()), 1);
}

api::CustomOp idle_op() {
  return {.dtypes = {DType::float32},
          .program =
              [](const api::Call&) {
                return Program{.kernels = {{"idle", [](Kernel&) -> Task { co_return; }}},
                               .cores = split_work(1, {1, 1})};
              },
          .reference = [](const api::Step&, const std::vector<api::Values>& inputs,
                          const Ints& index) { return api::Element{inputs[0].at(index)}; },
          .signature = {.name = "idle_copy"}};
}

TEST(Generators, AnotherOpOfTheSameNameIsRefused) {
  api::CustomOp other = idle_op();
  gen::cases_for(other);
  EXPECT_NO_THROW(gen::cases_for(idle_op()));
  other.signature.result_shape = [](const api::Step&, const std::vector<Shape>&) {
    return Shape{};
  };
  EXPECT_THROW(gen::cases_for(other), InvalidInput);
}

TEST(Generators, ARefusedCaseIsDiscardedAndIsNoPass) {
  api::CustomOp picky = idle_op();
  picky.accepts = [](const api::Call&) { return false; };
  const api::TestCase drawn{
      .file = to_json(case_of(R"({"op": "input", "out": "x", "shape": [2], "dtype": "float32"},
      {"op": "neg", "in": ["x"], "out": "y"})"))};
  picky.signature = {};
  picky.like = "neg";
  EXPECT_THROW(problem_with(picky, drawn), rc::detail::CaseResult);
}

TEST(Generators, ACustomOpsMistakeIsFoundAndShrunk) {
  const api::CustomOp idle = idle_op();
  const auto least = least_that(gen::cases_for(idle), [&](const api::TestCase& drawn) {
    return !problem_with(idle, drawn).empty();
  });
  ASSERT_TRUE(least);
  EXPECT_EQ(element_count(least->calls.at(0).output.shape()), 1);
}

}  // namespace
}  // namespace tilecheck
