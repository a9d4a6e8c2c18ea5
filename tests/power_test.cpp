// Every op, under each arithmetic and at a model's sizes, against the mistakes that a loose
// tolerance lets through.

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "case/step.hpp"
#include "properties/ops/draft.hpp"
#include "ref/ops/reference.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

struct ModelCall {
  std::vector<Shape> shapes;
  std::string attributes{};
  bool sharded_input = false;
};

const std::string kShards = R"({"buffer_type": "l1", "memory_layout": "height_sharded",
    "shard_shape": [32, 1024], "grid": [[0, 0, 1, 0]]})";

ModelCall model_call(Op op) {
  const Shape rows{64, 1024};
  const Shape long_rows{32, 4096};
  const std::string dim = R"("dim": 1)";
  const std::map<std::string_view, ModelCall> by_family{
      {"placement",
       {{rows},
        R"("memory": )" + (op == Op::sharded_to_interleaved ? "{}" : kShards),
        op != Op::interleaved_to_sharded}},
      {"to_layout", {{rows}, R"("layout": "row_major")"}},
      {"typecast", {{rows}, R"("dtype": "bfloat16")"}},
      {"reshape", {{rows}, R"("shape": [-1, 32])"}},
      {"permute", {{rows}, R"("dims": [1, 0])"}},
      {"transpose", {{rows}, R"("dim0": 0, "dim1": 1)"}},
      {"concat", {{rows, rows}, dim}},
      {"split", {{rows}, R"("split_size": 512, "dim": 1)"}},
      {"slice", {{rows}, R"("begins": [1, 1], "ends": [64, 1024])"}},
      {"pad", {{rows}, R"("padding": [[0, 1], [0, 1]], "value": 0.3)"}},
      {"repeat", {{rows}, R"("repeats": [2, 1])"}},
      {"repeat_interleave", {{rows}, R"("repeats": 2, "dim": 1)"}},
      {"repeat_interleave_multiply", {{rows, {2}}, R"("repeats": 2, "dim": 1)"}},
      {"convert_to_hwc", {{{1, 1, 16, 4096}}}},
      {"upsample", {{{1, 16, 16, 64}}, R"("scale": [2, 2], "mode": "bilinear")"}},
      {"embedding", {{{2, 32}, rows}}},
      {"gather", {{rows, rows}, dim}},
      {"unary", {{rows}}},
      {"binary", {{rows, rows}}},
      {"comparison", {{rows, rows}}},
      {"where", {{rows, rows, rows}}},
      {"reduction", {{long_rows}, dim}},
      {"cumsum", {{long_rows}, dim}},
      {"argmax", {{long_rows}, dim}},
      {"topk", {{long_rows}, R"("dim": 1, "k": 32)"}},
      {"softmax", {{long_rows}, dim}},
      {"layer_norm", {{long_rows}}},
      {"rms_norm", {{long_rows}}},
      {"group_norm", {{{1, 1, 256, 320}}, R"("num_groups": 32)"}},
      {"matmul", {{long_rows, {4096, 32}}}}};
  return by_family.at(family_of(op));
}

std::string data_for(Op op, Role role, size_t seed) {
  std::string fill = role == Role::condition || family_of(op) == "comparison"
                         ? R"("fill": "mask")"
                         : R"("fill": "random")";
  if (op == Op::log || op == Op::sqrt) fill = R"("low": 0)";
  if (role == Role::indices) fill = R"("low": 0, "high": 64)";
  return fmt::format(R"({{{}, "seed": {}}})", fill, seed);
}

Case model_case(Op op, DType dtype, bool telling, uint64_t seed = 1) {
  const ModelCall call = model_call(op);
  std::string steps;
  std::string names;
  for (size_t i = 0; i < call.shapes.size(); ++i) {
    const Role role = signature_of(op).input(i).role;
    steps += fmt::format(
        R"({{"op": "input", "out": "x{}", "shape": {}, "dtype": "{}", "layout": "tile",
            "memory": {}, "data": {}}},)",
        i, to_text(call.shapes[i]), name_of(role == Role::indices ? DType::uint32 : dtype),
        call.sharded_input ? kShards : "{}", data_for(op, role, i + 1));
    names += fmt::format(R"({}"x{}")", i > 0 ? ", " : "", i);
  }
  const Case plain =
      case_of(fmt::format(R"({}{{"op": "{}", "out": {}, "in": [{}]{}{}}})", steps, name_of(op),
                          signature_of(op).has_several_results ? R"(["y", "z"])" : R"("y")", names,
                          call.attributes.empty() ? "" : ", ", call.attributes));
  OpCase ops = plain.ops();
  Choices choices(seed);
  if (telling)
    choose_telling_data(choices, {.telling_data = 100}, ops, plain.plan(), call.shapes.size());
  return Case(ops);
}

/// The last step of a case whose other steps are its inputs, and what is expected of it.
struct Judged {
  Step step;
  std::vector<HostTensor> inputs;
  TensorType type;
  ref::Expected expected;

  Judged(const Case& test_case, Arithmetic arithmetic)
      : step(test_case.ops().steps.back()),
        type(test_case.plan().type(test_case.plan().steps.back().results[0])) {
    for (const Step& input : test_case.ops().steps) {
      if (input.op == Op::input)
        inputs.push_back(ref::stored(host_values(input.data, input.shape, input.dtype.value())));
    }
    expected = ref::evaluate({step, pointers_to(inputs), type.dtype}, arithmetic);
  }

  static std::vector<const HostTensor*> pointers_to(const std::vector<HostTensor>& tensors) {
    std::vector<const HostTensor*> pointers(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) pointers[i] = &tensors[i];
    return pointers;
  }

  bool passes(const HostTensor& got) const {
    for (size_t i = 0; i < got.words.size(); ++i) {
      if (!expected.accepts(i, got.words[i])) return false;
    }
    return !expected.overall_objection(got);
  }

  bool passes(const std::function<double(double, size_t)>& spoil) const {
    HostTensor got = expected.nearest;
    for (size_t i = 0; i < got.words.size(); ++i) {
      const double value = spoil(got.value(i), i);
      got.words[i] = is_float(got.dtype) ? as_word(static_cast<float>(value))
                                         : static_cast<uint32_t>(static_cast<int64_t>(value));
    }
    return passes(ref::stored(got));
  }

  /// The right result, had one column of the first input been left out of every sum. It is given
  /// a value that adds nothing, and then its own result is put right again.
  HostTensor without_column(int64_t column) const {
    std::vector<HostTensor> changed = inputs;
    const size_t width = changed[0].shape.back();
    for (size_t i = column; i < changed[0].words.size(); i += width)
      changed[0].words[i] = as_word(step.op == Op::softmax ? -1000.0F : 0.0F);
    HostTensor got = ref::evaluate({step, pointers_to(changed), type.dtype}).nearest;
    if (name_of(step.op) == "cumsum") return got;
    for (size_t i = column; got.shape == inputs[0].shape && i < got.words.size(); i += width)
      got.words[i] = expected.nearest.words[i];
    return got;
  }
};

class Power : public ::testing::TestWithParam<std::tuple<Arithmetic, DType>> {
 protected:
  static Judged judged(Op op, bool telling, uint64_t seed = 1) {
    return {model_case(op, std::get<DType>(GetParam()), telling, seed),
            std::get<Arithmetic>(GetParam())};
  }
};

TEST_P(Power, EveryOpRejectsPlainMistakesOnOrdinaryData) {
  for (const Op op : built_in_ops()) {
    SCOPED_TRACE(name_of(op));
    const Judged call = judged(op, false);
    EXPECT_EQ(call.expected.lack_of_power(), std::nullopt);
    EXPECT_TRUE(call.passes([](double x, size_t) { return x; }));
    EXPECT_FALSE(call.passes([](double, size_t) { return 0.0; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return -x; }));
    // A bfloat16 sum of thousands of positive terms may rightly stall at half of its value.
    const bool may_stall = std::get<Arithmetic>(GetParam()) == Arithmetic::tensix_approximate &&
                           (op == Op::softmax || name_of(op).ends_with("_norm"));
    if (may_stall) continue;
    EXPECT_FALSE(call.passes([](double x, size_t) { return 2 * x; }));
    // A sum of thousands of terms rightly has an error of 1, but on exact data.
    if (call.expected.overall.ideal.empty()) {
      EXPECT_FALSE(call.passes([](double x, size_t) { return x + 1; }));
      EXPECT_FALSE(call.passes(
          [](double x, size_t i) { return i == 7 ? x + std::max(std::abs(x), 1.0) : x; }));
    }
  }
}

TEST_P(Power, SumsAndStatisticsShowOneLostTermOnTellingData) {
  for (const Op op : {Op::sum, Op::mean, op_named("cumsum"), Op::matmul, Op::softmax,
                      Op::layer_norm, op_named("rms_norm"), Op::group_norm}) {
    SCOPED_TRACE(name_of(op));
    const Judged call = judged(op, true);
    EXPECT_EQ(call.expected.lack_of_power(), std::nullopt);
    EXPECT_TRUE(call.passes([](double x, size_t) { return x; }));
    EXPECT_FALSE(call.passes([](double, size_t) { return 0.0; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return -x; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return 2 * x; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return x + 1; }));
    EXPECT_FALSE(call.passes([](double x, size_t i) { return i == 7 ? x + 1 : x; }));
    int caught = 0;
    for (uint64_t seed = 1; seed <= 20; ++seed) {
      const Judged other = judged(op, true, seed);
      caught += other.passes(other.without_column(other.inputs[0].shape.back() - 1)) ? 0 : 1;
    }
    // Under the old releases' wide bounds, a norm shows it only if the other terms are small.
    const bool is_wide = std::get<Arithmetic>(GetParam()) == Arithmetic::tensix_approximate &&
                         name_of(op).ends_with("_norm");
    EXPECT_GE(caught, is_wide ? 10 : 20);
  }
}

TEST_P(Power, AMatmulShowsALostTermWhereverItIs) {
  const Judged call = judged(Op::matmul, true);
  for (int64_t column = 0; column < 4096; column += 97)
    EXPECT_FALSE(call.passes(call.without_column(column))) << column;
}

INSTANTIATE_TEST_SUITE_P(, Power,
                         ::testing::Combine(::testing::Values(Arithmetic::float32,
                                                              Arithmetic::tensix,
                                                              Arithmetic::tensix_approximate),
                                            ::testing::Values(DType::bfloat16, DType::float32)),
                         [](const auto& given) {
                           return fmt::format("{}_{}", name_of(std::get<0>(given.param)),
                                              name_of(std::get<1>(given.param)));
                         });

TEST(Overall, RejectsErrorsThatEachElementAloneMayHave) {
  const Judged call(model_case(Op::matmul, DType::bfloat16, false), Arithmetic::tensix);
  const auto objection = [&](const std::function<double(double, size_t)>& error) {
    HostTensor got = call.expected.nearest;
    for (size_t i = 0; i < got.words.size(); ++i) {
      got.words[i] = as_word(static_cast<float>(got.value(i) + error(got.value(i), i)));
      EXPECT_TRUE(call.expected.accepts(i, got.words[i]));
    }
    return call.expected.overall_objection(got).value_or("");
  };
  EXPECT_THAT(objection([](double, size_t i) { return i % 2 == 0 ? 6 : -6; }),
              HasSubstr("large as"));
  EXPECT_THAT(objection([](double, size_t) { return 2.5; }), HasSubstr("too high"));
  EXPECT_THAT(objection([](double x, size_t) { return -0.15 * x; }), HasSubstr("too small"));
  EXPECT_EQ(objection([](double, size_t i) { return i % 2 == 0 ? 1 : -1; }), "");
}

Judged listed(const std::string& dtype, const std::string& values, const std::string& step,
              Arithmetic arithmetic = Arithmetic::tensix) {
  return {case_of(fmt::format(R"({{"op": "input", "out": "x", "shape": [{}], "dtype": "{}",
                                  "layout": "tile", "data": {{"values": [{}]}}}},
                                 {{"in": ["x"], "out": "y", {}}})",
                              std::ranges::count(values, ',') + 1, dtype, values, step)),
          arithmetic};
}

TEST(Tensix, FunctionsKeepToTheirBudgets) {
  for (const auto& [dtype, ulp] : {std::pair{"bfloat16", 0x1p-7}, {"float32", 0x1p-23}}) {
    const Judged exp = listed(dtype, "0.25", R"("op": "exp")");
    EXPECT_TRUE(exp.passes([unit = ulp](double x, size_t) { return x + 2 * unit; }));
    EXPECT_FALSE(exp.passes([unit = ulp](double x, size_t) { return x + 4 * unit; }));
  }
  const auto rough = [](double x, size_t) { return x + 0.14; };
  EXPECT_FALSE(listed("bfloat16", "1", R"("op": "tanh")").passes(rough));
  EXPECT_TRUE(
      listed("bfloat16", "1", R"("op": "tanh")", Arithmetic::tensix_approximate).passes(rough));
}

TEST(Tensix, OnlyABfloat16SoftplusMayCutItsTail) {
  const std::string fused = R"("op": "add", "scalar": 0, "activations": ["softplus"])";
  const auto zero = [](double, size_t) { return 0.0; };
  EXPECT_TRUE(listed("bfloat16", "-6", fused).passes(zero));
  EXPECT_FALSE(listed("bfloat16", "-4", fused).passes(zero));
  EXPECT_FALSE(listed("float32", "-6", fused).passes(zero));
}

TEST(Tensix, AnOperandsActivationIsRoundedToItsBlockFloat) {
  const Judged call =
      listed("bfloat4_b", "0.75, -0.125",
             R"("op": "add", "scalar": 0, "dtype": "bfloat16", "input_a_activation": "silu")");
  EXPECT_TRUE(call.expected.accepts(1, as_word(0.0F)));
  EXPECT_FALSE(call.expected.accepts(1, as_word(0.125F)));
}

TEST(Tensix, IntegersClampToUint16AndWrapToUint8) {
  const auto cast = [](const char* dtype) {
    return listed("int32", "-1, 70000", fmt::format(R"("op": "typecast", "dtype": "{}")", dtype));
  };
  EXPECT_EQ(cast("uint16").expected.nearest.words, (std::vector<uint32_t>{0, 65535}));
  EXPECT_FALSE(cast("uint16").expected.accepts(1, 70000 % 65536));
  EXPECT_EQ(cast("uint8").expected.nearest.words, (std::vector<uint32_t>{255, 70000 % 256}));
}

TEST(Tensix, ABinaryOpConvertsItsIntegersAsTypecastDoes) {
  const Judged call =
      listed("int32", "-9, 70000", R"("op": "add", "scalar": 1, "dtype": "uint16")");
  EXPECT_EQ(call.expected.nearest.words, (std::vector<uint32_t>{0, 65535}));
  EXPECT_FALSE(call.expected.accepts(1, 70001 % 65536));
}

TEST(Tensix, ABlockFloatUploadMayBeOneStepOffAndNoMore) {
  const HostTensor values{{2}, DType::bfloat8_b, {as_word(1.5F), as_word(0.3F)}};
  const ref::Expected expected = ref::uploaded(Arithmetic::tensix, values);
  EXPECT_TRUE(expected.accepts(1, as_word(0.3125F)));
  EXPECT_FALSE(expected.accepts(1, as_word(0.328125F)));
  EXPECT_FALSE(ref::uploaded(Arithmetic::float32, values).accepts(1, as_word(0.3125F)));
}

TEST(Tensix, ABlockFloatsStepDoublesOnlyIfItsLargestCanRoundUpToAPowerOfTwo) {
  const auto accepts = [](float largest, float got) {
    const HostTensor values{{2}, DType::bfloat8_b, {as_word(largest), as_word(0.2505F)}};
    return ref::uploaded(Arithmetic::tensix, values).accepts(1, as_word(got));
  };
  EXPECT_TRUE(accepts(0.9885F, 0.265625F));
  EXPECT_FALSE(accepts(0.9885F, 0.28125F));
  EXPECT_FALSE(accepts(0.97F, 0.265625F));
}

TEST(Unjudged, IsSaidOfOpenResultsAndOfBoundsThatZerosMeet) {
  EXPECT_THAT(
      listed("bfloat16", R"(1, "inf")", R"("op": "sum", "dim": 0)").expected.lack_of_power(),
      ::testing::Optional(HasSubstr("any value")));
  EXPECT_THAT(listed("bfloat16", "-6, -7", R"("op": "softplus")").expected.lack_of_power(),
              ::testing::Optional(HasSubstr("zeros")));
  EXPECT_EQ(listed("bfloat16", "-6, -7", R"("op": "relu")").expected.lack_of_power(), std::nullopt);
}

TEST(Carried, BoundsHoldForAnyUnseenInputAndStillRejectMistakes) {
  for (const Op op : built_in_ops()) {
    SCOPED_TRACE(name_of(op));
    const Judged call(model_case(op, DType::float32, false), Arithmetic::float32);
    std::vector<ref::Belief> beliefs;
    std::vector<HostTensor> moved = call.inputs;
    for (size_t which = 0; which < moved.size(); ++which) {
      beliefs.push_back({std::make_shared<const HostTensor>(call.inputs[which])});
      if (!signature_of(op).input(which).has_values()) continue;
      HostTensor radius = moved[which];
      for (size_t i = 0; i < radius.words.size(); ++i) {
        const double doubt = std::abs(radius.value(i)) / 4096;
        radius.words[i] = as_word(static_cast<float>(1.01 * doubt));
        moved[which].words[i] = as_word(static_cast<float>(moved[which].value(i) + doubt));
      }
      beliefs.back().radius = std::make_shared<const HostTensor>(radius);
    }
    Judged carried = call;
    carried.expected =
        ref::built_in_reference().expect(call.step, beliefs, 0, call.type, Arithmetic::float32);
    const HostTensor other =
        ref::evaluate({call.step, Judged::pointers_to(moved), call.type.dtype}).nearest;
    EXPECT_TRUE(carried.passes(other));
    // Any doubt may change an index or the truth of an equality, and that is then said.
    if (carried.expected.lack_of_power()) {
      EXPECT_TRUE(name_of(op) == "argmax" || family_of(op) == "comparison");
      continue;
    }
    EXPECT_FALSE(carried.passes([](double x, size_t) { return 1.25 * x; }));
  }
}

}  // namespace
}  // namespace tilecheck
