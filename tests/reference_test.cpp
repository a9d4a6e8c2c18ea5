// The reference against results worked out by hand, and its bounds against near misses.

#include <cmath>

#include "case/step.hpp"
#include "ref/ops/reference.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

/// The reference's result for the last step, whose inputs are the steps before it.
ref::Expected expect(const std::string& steps, size_t result = 0) {
  const Case test_case = case_of(steps);
  const std::vector<Step>& all = test_case.ops().steps;
  const PlannedStep& last = test_case.plan().steps.back();
  std::vector<HostTensor> tensors;
  for (const Step& step : std::span(all).first(all.size() - 1)) {
    tensors.push_back(
        ref::stored(host_values(step.data, step.shape, step.dtype.value_or(DType::bfloat16))));
  }
  std::vector<const HostTensor*> inputs;
  inputs.reserve(last.inputs.size());
  for (const TensorId id : last.inputs) inputs.push_back(&tensors[id]);
  EXPECT_EQ(outcome(simulate(test_case)), "pass") << steps;
  return ref::evaluate(
      {all.back(), inputs, test_case.plan().type(last.results[result]).dtype, result});
}

std::vector<double> values(const std::string& steps, size_t which = 0) {
  const HostTensor result = expect(steps, which).nearest;
  std::vector<double> list(result.words.size());
  for (size_t i = 0; i < list.size(); ++i) list[i] = result.value(i);
  return list;
}

std::string input(const std::string& name, const std::string& shape, const std::string& dtype,
                  const std::string& data) {
  return R"({"op": "input", "layout": "tile", "out": ")" + name + R"(", "shape": )" + shape +
         R"(, "dtype": ")" + dtype + R"(", "data": )" + data + "},";
}

std::string listed(const std::string& name, const std::string& shape, const std::string& dtype,
                   const std::string& list) {
  return input(name, shape, dtype, R"({"values": )" + list + "}");
}

std::string op(const std::string& name, const std::string& attributes = "",
               const std::string& inputs = R"(["x"])") {
  return R"({"out": "y", "op": ")" + name + R"(", "in": )" + inputs +
         (attributes.empty() ? "" : ", ") + attributes + "}";
}

using List = std::vector<double>;
const std::string kBoth = R"(["x", "w"])";

TEST(Reference, MovesElementsAsPyTorchDoes) {
  const std::string x = listed("x", "[2, 3]", "int32", "[1, 2, 3, 4, 5, 6]");
  EXPECT_EQ(values(x + op("transpose", R"("dim0": 0, "dim1": -1)")), (List{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(values(x + op("repeat", R"("repeats": [1, 2])")),
            (List{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6}));
  EXPECT_EQ(values(x + op("repeat_interleave", R"("repeats": 2, "dim": 1)")),
            (List{1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6}));
  EXPECT_EQ(values(x + op("slice", R"("begins": [-1, 0], "ends": [9, 3], "step": [1, 2])")),
            (List{4, 6}));
  EXPECT_EQ(values(x + op("pad", R"("padding": [[0, 0], [1, 0]], "value": -7)")),
            (List{-7, 1, 2, 3, -7, 4, 5, 6}));
  EXPECT_EQ(
      values(x + listed("w", "[2, 1]", "int32", "[8, 9]") + op("concat", R"("dim": 1)", kBoth)),
      (List{1, 2, 3, 8, 4, 5, 6, 9}));
  EXPECT_EQ(values(x + listed("w", "[2]", "int32", "[1, 10]") +
                   op("repeat_interleave_multiply", R"("repeats": 2, "dim": 1)", kBoth)),
            (List{1, 10, 2, 20, 3, 30, 4, 40, 5, 50, 6, 60}));
  EXPECT_EQ(values(input("x", "[1, 2, 3]", "uint8", R"({"fill": "iota"})") +
                   op("permute", R"("dims": [2, 0, 1])")),
            (List{0, 3, 1, 4, 2, 5}));
}

TEST(Reference, ComputesAsPyTorchDoes) {
  const std::string x = listed("x", "[2, 2]", "float32", "[1, 3, -2, 6]");
  EXPECT_EQ(values(x + op("mean", R"("dim": 0)")), (List{-0.5, 4.5}));
  EXPECT_EQ(values(x + op("max", R"("dim": -1)")), (List{3, 6}));
  EXPECT_EQ(values(x + op("matmul", "", R"(["x", "x"])")), (List{-5, 21, -14, 30}));
  EXPECT_EQ(values(x + op("layer_norm", R"("epsilon": 0)")), (List{-1, 1, -1, 1}));
  EXPECT_EQ(values(x + op("subtract",
                          R"("scalar": 2, "input_a_activation": "abs", "activations": ["relu"])")),
            (List{0, 1, 0, 4}));
  EXPECT_EQ(values(listed("x", "[2]", "float32", R"([5, "-inf"])") + op("softmax", R"("dim": 0)")),
            (List{1, 0}));
  EXPECT_EQ(values(listed("x", "[1, 1, 2, 1]", "float32", "[0, 4]") +
                   op("upsample", R"("scale": [1, 2], "mode": "bilinear")")),
            (List{0, 1, 3, 4}));
  EXPECT_EQ(values(listed("x", "[1, 1, 2, 2]", "float32", "[0, 9, 2, 1]") +
                   op("group_norm", R"("num_groups": 2, "epsilon": 0)")),
            (List{-1, 1, 1, -1}));
}

TEST(Reference, PicksByValueAndByIndex) {
  const std::string x = listed("x", "[2, 3]", "float32", "[4, 9, 2, 8, -1, 6]");
  const std::string w = listed("w", "[1, 2]", "uint32", "[1, 0]");
  EXPECT_EQ(values(x + op("min", R"("dim": 1)")), (List{2, -1}));
  EXPECT_EQ(values(x + op("argmax", R"("dim": 0)")), (List{1, 0, 1}));
  EXPECT_EQ(values(x + op("argmax")), (List{1}));
  EXPECT_EQ(values(x + w + op("gather", R"("dim": 0)", kBoth)), (List{8, 9}));
  EXPECT_EQ(values(x + w + op("embedding", "", R"(["w", "x"])")), (List{8, -1, 6, 4, 9, 2}));
  const std::string two = x + R"({"in": ["x"], "out": ["a", "b"], "dim": 1, )";
  EXPECT_EQ(values(two + R"("op": "topk", "k": 2})"), (List{9, 4, 8, 6}));
  EXPECT_EQ(values(two + R"("op": "topk", "k": 2})", 1), (List{1, 0, 0, 2}));
  EXPECT_EQ(values(two + R"("op": "topk", "k": 1, "largest": false})", 1), (List{2, 1}));
  EXPECT_EQ(values(two + R"("op": "split", "split_size": 2})"), (List{4, 9, 8, -1}));
  EXPECT_EQ(values(two + R"("op": "split", "split_size": 2})", 1), (List{2, 6}));
}

TEST(Reference, ComparesAndChooses) {
  const std::string x = listed("x", "[4]", "float32", R"([-1, -0.0, 1, "nan"])");
  for (const auto& [name, truths] : std::map<std::string, List>{{"eq", {0, 1, 0, 0}},
                                                                {"ne", {1, 0, 1, 1}},
                                                                {"lt", {1, 0, 0, 0}},
                                                                {"le", {1, 1, 0, 0}},
                                                                {"gt", {0, 0, 1, 0}},
                                                                {"ge", {0, 1, 1, 0}}})
    EXPECT_EQ(values(x + op(name, R"("scalar": 0)")), truths) << name;
  const std::string mask =
      listed("x", "[2]", "float32", "[1, 0]") + listed("w", "[2]", "float32", "[3, 4]");
  EXPECT_EQ(values(mask + op("where", R"("true_value": 7)", kBoth)), (List{7, 4}));
  EXPECT_EQ(values(mask + op("where", R"("false_value": 7)", kBoth)), (List{3, 7}));
  EXPECT_EQ(values(mask + op("where", R"("true_value": 7, "false_value": 8)")), (List{7, 8}));
}

TEST(Reference, AddsUpInEveryForm) {
  const std::string cube = input("x", "[2, 2, 2]", "int32", R"({"fill": "iota"})");
  EXPECT_EQ(values(cube + op("sum", R"("dim": [0, -1])")), (List{10, 18}));
  EXPECT_EQ(values(cube + op("sum")), (List{28}));
  EXPECT_EQ(values(cube + op("cumsum", R"("dim": 1)")), (List{0, 1, 2, 4, 4, 5, 10, 12}));
  const std::string x =
      listed("x", "[2, 2]", "float32", "[1, 3, -2, 6]") + listed("w", "[2]", "float32", "[10, 20]");
  EXPECT_EQ(values(x + op("matmul", R"("transpose_a": true)", R"(["x", "x"])")),
            (List{5, -9, -9, 45}));
  EXPECT_EQ(values(x + op("matmul", R"("transpose_b": true)", R"(["x", "x", "w"])")),
            (List{20, 36, 26, 60}));
  EXPECT_EQ(values(x + op("layer_norm", R"("epsilon": 0)", kBoth)), (List{-10, 20, -10, 20}));
  EXPECT_EQ(
      values(listed("x", "[4]", "float32", "[0, 0, 0, -6]") + op("rms_norm", R"("epsilon": 0)")),
      (List{0, 0, 0, -2}));
}

TEST(Reference, IntegersWrapAndKeepAllTheirBits) {
  EXPECT_EQ(values(listed("x", "[2]", "uint8", "[200, 3]") + op("add", R"("scalar": 100)")),
            (List{44, 103}));
  EXPECT_EQ(values(listed("x", "[2]", "int8", "[100, -128]") + op("add", R"("scalar": 100)")),
            (List{-56, -28}));
  EXPECT_EQ(values(listed("x", "[2]", "int8", "[-3, 2]") + op("max")), (List{2}));
  EXPECT_EQ(
      values(listed("x", "[2]", "int32", "[2147483647, 0]") + op("add", R"("scalar": 16777217)")),
      (List{-2130706432, 16777217}));
  EXPECT_EQ(values(listed("x", "[1]", "int32", "[-2147483648]") + op("abs")),
            (List{-2147483648.0}));
  EXPECT_EQ(
      values(listed("x", "[2]", "float32", "[-2.9, 2.9]") + op("typecast", R"("dtype": "int32")")),
      (List{-2, 2}));
}

TEST(Reference, RegroupedBlockFloatsAreRoundedAgain) {
  const std::string x = listed("x", "[2, 1]", "bfloat8_b", "[64, 0.25]");
  EXPECT_EQ(values(x + op("reshape", R"("shape": [2, 1, 1])")), (List{64, 0.25}));
  EXPECT_EQ(values(x + op("reshape", R"("shape": [2])")), (List{64, 0}));
}

size_t rejected(const ref::Expected& expected, const std::function<double(double, size_t)>& spoil) {
  HostTensor result = expected.nearest;
  for (size_t i = 0; i < result.words.size(); ++i)
    result.words[i] = as_word(static_cast<float>(spoil(result.value(i), i)));
  result = ref::stored(result);
  size_t count = 0;
  for (size_t i = 0; i < result.words.size(); ++i)
    count += expected.accepts(i, result.words[i]) ? 0 : 1;
  return count;
}

TEST(Bounds, RejectWhatCorrelationAccepts) {
  for (const std::string dtype : {"bfloat16", "float32", "bfloat8_b"}) {
    const std::string inputs = input("x", "[1, 1, 40, 40]", dtype, R"({"low": 0.1, "high": 2})") +
                               input("w", "[40, 40]", dtype, R"({"seed": 1})");
    for (const std::string& step :
         {op("add", "", kBoth), op("divide", R"("scalar": 3)"), op("exp"), op("gelu"), op("log"),
          op("sum", R"("dim": 3)"), op("mean", R"("dim": 2)"), op("softmax", R"("dim": 3)"),
          op("cumsum", R"("dim": 2)"), op("rms_norm"), op("layer_norm"),
          op("group_norm", R"("num_groups": 4)"), op("matmul", "", kBoth),
          op("upsample", R"("scale": [1, 2], "mode": "bilinear")")}) {
      SCOPED_TRACE(step + dtype);
      const ref::Expected expected = expect(inputs + step);
      const size_t count = expected.nearest.words.size();
      EXPECT_EQ(rejected(expected, [](double x, size_t) { return x; }), 0U);
      EXPECT_GT(rejected(expected, [](double x, size_t) { return 2 * x; }), count * 9 / 10);
      EXPECT_GT(rejected(expected, [](double x, size_t) { return x + 1; }), count * 9 / 10);
      EXPECT_GE(rejected(expected, [](double x, size_t i) { return i == 7 ? x * 1.05 + 0.05 : x; }),
                1U);
    }
  }
}

TEST(Bounds, RejectStatisticsTakenOverPadding) {
  // 31 values, against the same with the zero that pads them to a tile.
  std::string list = "[1";
  for (int i = 2; i <= 31; ++i) list += ", " + std::to_string(1 + i / 16.0);
  for (const std::string& step :
       {op("mean", R"("dim": 0)"), op("layer_norm"), op("softmax", R"("dim": 0)")}) {
    const HostTensor padded = expect(listed("x", "[32]", "bfloat16", list + ", 0]") + step).nearest;
    EXPECT_GT(rejected(expect(listed("x", "[31]", "bfloat16", list + "]") + step),
                       [&](double, size_t i) { return padded.value(i); }),
              0U)
        << step;
  }
}

TEST(Bounds, RejectTruncationInPlaceOfRounding) {
  const ref::Expected sum =
      expect(listed("x", "[1]", "bfloat16", "[1]") + op("add", R"("scalar": 0.005)"));
  EXPECT_TRUE(sum.accepts(0, as_word(1.0078125F)));
  EXPECT_FALSE(sum.accepts(0, as_word(1.0F)));
}

TEST(Bounds, TreatSpecialValuesByClass) {
  const std::string x = listed("x", "[4]", "float32", R"(["nan", "inf", -0.0, 1e-40])");
  const ref::Expected doubled = expect(x + op("multiply", R"("scalar": 2)"));
  EXPECT_TRUE(doubled.accepts(0, 0xffc12345));
  EXPECT_FALSE(doubled.accepts(0, as_word(INFINITY)));
  EXPECT_FALSE(doubled.accepts(1, as_word(NAN)));
  EXPECT_FALSE(doubled.accepts(1, 0x7f7fffff));
  EXPECT_TRUE(doubled.accepts(2, as_word(0.0F)));
  EXPECT_FALSE(doubled.accepts(3, as_word(0.0F)));
  EXPECT_FALSE(expect(x + op("reshape", R"("shape": [2, 2])")).accepts(2, as_word(0.0F)));
}

}  // namespace
}  // namespace tilecheck
