// Every op, under each arithmetic and at a model's sizes, against the mistakes that a loose
// tolerance lets through.

#include <fmt/format.h>

#include "case/fill.hpp"
#include "properties/generate/telling_data.hpp"
#include "ref/carried.hpp"
#include "ref/tensix.hpp"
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
  switch (family_of(op)) {
    case Family::placement:
      return {{rows},
              R"("memory": )" + (op == Op::sharded_to_interleaved ? "{}" : kShards),
              op != Op::interleaved_to_sharded};
    case Family::to_layout: return {{rows}, R"("layout": "row_major")"};
    case Family::typecast: return {{rows}, R"("dtype": "bfloat16")"};
    case Family::reshape: return {{rows}, R"("shape": [-1, 32])"};
    case Family::permute: return {{rows}, R"("dims": [1, 0])"};
    case Family::transpose: return {{rows}, R"("dim0": 0, "dim1": 1)"};
    case Family::concat: return {{rows, rows}, R"("dim": 1)"};
    case Family::slice: return {{rows}, R"("begins": [1, 1], "ends": [64, 1024])"};
    case Family::pad: return {{rows}, R"("padding": [[0, 1], [0, 1]], "value": 0.3)"};
    case Family::repeat: return {{rows}, R"("repeats": [2, 1])"};
    case Family::repeat_interleave: return {{rows}, R"("repeats": 2, "dim": 1)"};
    case Family::repeat_interleave_multiply: return {{rows, {2}}, R"("repeats": 2, "dim": 1)"};
    case Family::convert_to_hwc: return {{{1, 1, 16, 4096}}};
    case Family::upsample: return {{{1, 16, 16, 64}}, R"("scale": [2, 2], "mode": "bilinear")"};
    case Family::binary: return {{rows, rows}};
    case Family::where: return {{rows, rows, rows}};
    case Family::reduction:
    case Family::softmax: return {{long_rows}, R"("dim": 1)"};
    case Family::layer_norm: return {{long_rows}};
    case Family::group_norm: return {{{1, 1, 256, 320}}, R"("num_groups": 32)"};
    case Family::matmul: return {{long_rows, {4096, 32}}};
    default: return {{rows}};
  }
}

Case model_case(Op op, DType dtype, bool telling) {
  const ModelCall call = model_call(op);
  std::string steps;
  std::string names;
  for (size_t i = 0; i < call.shapes.size(); ++i) {
    const bool is_positive = op == Op::log || op == Op::sqrt;
    steps += fmt::format(
        R"({{"op": "input", "out": "x{}", "shape": {}, "dtype": "{}", "layout": "tile",
            "memory": {}, "data": {{"fill": "{}", "seed": {}{}}}}},)",
        i, to_text(call.shapes[i]), name_of(dtype), call.sharded_input ? kShards : "{}",
        op == Op::where && i == 0 ? "mask" : "random", i + 1, is_positive ? R"(, "low": 0)" : "");
    names += fmt::format(R"({}"x{}")", i > 0 ? ", " : "", i);
  }
  Case test_case =
      case_of(fmt::format(R"({}{{"op": "{}", "out": "y", "in": [{}]{}{}}})", steps, name_of(op),
                          names, call.attributes.empty() ? "" : ", ", call.attributes));
  Choices choices(1);
  if (telling) {
    choose_telling_data(choices, {.telling_data = 100}, test_case, validate(test_case),
                        call.shapes.size());
  }
  return test_case;
}

/// The last step of a case whose other steps are its inputs, and what is expected of it.
struct Judged {
  Step step;
  std::vector<HostTensor> inputs;
  DType dtype;
  ref::Expected expected;

  Judged(const Case& test_case, Arithmetic arithmetic)
      : step(test_case.steps.back()), dtype(validate(test_case).tensors.back().type.dtype) {
    for (const Step& input : std::span(test_case.steps).first(test_case.steps.size() - 1))
      inputs.push_back(ref::stored(host_values(input.data, input.shape, input.dtype.value())));
    expected = ref::evaluate(arithmetic, step, pointers_to(inputs), dtype);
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
    for (size_t i = 0; i < got.words.size(); ++i)
      got.words[i] = as_word(static_cast<float>(spoil(got.value(i), i)));
    return passes(ref::stored(got));
  }

  /// The right result, had one column of the first input been left out of every sum. It is given
  /// a value that adds nothing, and then its own result is put right again.
  HostTensor without_column(int64_t column) const {
    std::vector<HostTensor> changed = inputs;
    const size_t width = changed[0].shape.back();
    for (size_t i = column; i < changed[0].words.size(); i += width)
      changed[0].words[i] = as_word(step.op == Op::softmax ? -1000.0F : 0.0F);
    HostTensor got = ref::evaluate(step, pointers_to(changed), dtype).nearest;
    for (size_t i = column; got.shape == inputs[0].shape && i < got.words.size(); i += width)
      got.words[i] = expected.nearest.words[i];
    return got;
  }
};

class Power : public ::testing::TestWithParam<std::tuple<Arithmetic, DType>> {
 protected:
  static Judged judged(Op op, bool telling) {
    return {model_case(op, std::get<DType>(GetParam()), telling), std::get<Arithmetic>(GetParam())};
  }
};

TEST_P(Power, EveryOpRejectsPlainMistakesOnOrdinaryData) {
  for (const Op op : device_ops()) {
    SCOPED_TRACE(name_of(op));
    const Judged call = judged(op, false);
    EXPECT_EQ(call.expected.lack_of_power(), std::nullopt);
    EXPECT_TRUE(call.passes([](double x, size_t) { return x; }));
    EXPECT_FALSE(call.passes([](double, size_t) { return 0.0; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return -x; }));
    // A bfloat16 sum of thousands of positive terms may rightly stall at half of its value.
    const bool may_stall = std::get<Arithmetic>(GetParam()) == Arithmetic::tensix_approximate &&
                           (op == Op::softmax || op == Op::layer_norm || op == Op::group_norm);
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
  for (const Op op : {Op::sum, Op::mean, Op::matmul, Op::softmax, Op::layer_norm, Op::group_norm}) {
    SCOPED_TRACE(name_of(op));
    const Judged call = judged(op, true);
    EXPECT_EQ(call.expected.lack_of_power(), std::nullopt);
    EXPECT_TRUE(call.passes([](double x, size_t) { return x; }));
    EXPECT_FALSE(call.passes([](double, size_t) { return 0.0; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return -x; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return 2 * x; }));
    EXPECT_FALSE(call.passes([](double x, size_t) { return x + 1; }));
    EXPECT_FALSE(call.passes([](double x, size_t i) { return i == 7 ? x + 1 : x; }));
    EXPECT_FALSE(call.passes(call.without_column(call.inputs[0].shape.back() - 1)));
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

TEST(Unjudged, IsSaidOfOpenResultsAndOfBoundsThatZerosMeet) {
  EXPECT_THAT(
      listed("bfloat16", R"(1, "inf")", R"("op": "sum", "dim": 0)").expected.lack_of_power(),
      ::testing::Optional(HasSubstr("any value")));
  EXPECT_THAT(listed("bfloat16", "-6, -7", R"("op": "softplus")").expected.lack_of_power(),
              ::testing::Optional(HasSubstr("zeros")));
  EXPECT_EQ(listed("bfloat16", "-6, -7", R"("op": "relu")").expected.lack_of_power(), std::nullopt);
}

TEST(Carried, BoundsHoldForAnyUnseenInputAndStillRejectMistakes) {
  for (const Op op : device_ops()) {
    SCOPED_TRACE(name_of(op));
    const Judged call(model_case(op, DType::float32, false), Arithmetic::float32);
    std::vector<ref::Belief> beliefs;
    std::vector<HostTensor> moved = call.inputs;
    for (size_t which = 0; which < moved.size(); ++which) {
      HostTensor radius = moved[which];
      const bool is_condition = op == Op::where && which == 0;
      for (size_t i = 0; i < radius.words.size(); ++i) {
        const double doubt = is_condition ? 0 : std::abs(radius.value(i)) / 4096;
        radius.words[i] = as_word(static_cast<float>(1.01 * doubt));
        moved[which].words[i] = as_word(static_cast<float>(moved[which].value(i) + doubt));
      }
      beliefs.push_back({std::make_shared<const HostTensor>(call.inputs[which]),
                         std::make_shared<const HostTensor>(radius)});
    }
    Judged carried = call;
    carried.expected = ref::evaluate_believed(Arithmetic::float32, call.step, beliefs, call.dtype);
    const HostTensor other =
        ref::evaluate(call.step, Judged::pointers_to(moved), call.dtype).nearest;
    EXPECT_TRUE(carried.passes(other));
    EXPECT_FALSE(carried.passes([](double x, size_t) { return 1.25 * x; }));
  }
}

}  // namespace
}  // namespace tilecheck
