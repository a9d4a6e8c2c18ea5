// The stored form of loop kernels: what is rejected, and what each statement means.

#include <cmath>

#include "tests/loop_support.hpp"

namespace tilecheck {
namespace {

using Values = std::vector<double>;

std::string complaint(const Texts& buffers, const Texts& body, const std::string& transforms = "") {
  try {
    kernel_case(buffers, body, transforms);
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "";
}

std::string complaint_about(const std::string& statement) {
  return complaint(x_and_y({2, 4}, {2, 4}, {tile("t")}), {loop("i", "affine", 2, {statement})});
}

TEST(KernelForm, BadExpressionsNameTheirPlaceAndCause) {
  const std::vector<std::pair<std::string, std::string>> sources{
      {"x[_0, k]", "kernel.body[0].body[0].src[0]: no loop named \"k\" is in scope, at column 8"},
      {"z[_0, _1]", "no buffer named \"z\""},
      {"x[_0]", "x needs 2 indices, not 1"},
      {"x[_0, _2]", "there is no lane _2"},
      {"x[_0, _1 // 2]", "a lane may only be scaled"},
      {"x[_0, _1 * i]", "a lane may only be scaled"},
      {"x[_0, 4 % i]", "a divisor must be a positive constant"},
      {"x[_0, i // 0]", "a divisor must be a positive constant"},
      {"x[_0, 65536*65536*i]", "beyond the limit"},
      {"x[_0, 99999999999999999999]", "expected an integer"},
      {"x[_0, 2000000000*_1]", "can pass the limit"},
      {"x[_0, " + std::string(200, '(') + "1]", "nested deeper"},
      {"x.reshape(3, 3)[_0, _1]", "cannot be viewed as [3, 3]"},
      {"x[_0, _1] + 1", "expected the end"},
      {"exq(1)", "did you mean \"exp\"?"},
      {"add(1)", "add takes 2 arguments, not 1"}};
  for (const auto& [source, cause] : sources)
    EXPECT_THAT(complaint_about(op("elementwise", {2, 4}, "t[_0, _1]", {source})),
                HasSubstr(cause));
}

TEST(KernelForm, BadStatementsAreRejected) {
  const Texts one{"t[_0, _1]"};
  const Texts two{"t[_0, _1]", "t[_0, _2]"};
  const std::vector<std::pair<std::string, std::string>> statements{
      {op("copy", {2, 0}, "t[_0, _1]", one, "'line': 9"), "statement 0, a copy (line 9): grid"},
      {op("copy", {2, 4}, "t[_0, _1]", {"1"}), "only plain accesses"},
      {op("reduce", {2, 4}, "t[_0, 0]", one, "'combine': 'subtract'"), "combine: expected add"},
      {op("copy", {2, 4}, "t[_0, _1]", one, "'over': ['i']"), "it needs \"accumulate\""},
      {op("copy", {2, 4}, "t[_0, _1]", one, "'mask': ['i']"), "expected <"},
      {op("matmul", {2, 2, 4}, "t[_0, _2]", two), "lane 0 is summed over"},
      {op("matmul", {2, 2, 4}, "t[_1, _2]", two, "'mask': ['_0 < _1']"),
       "keep to K, to M or to N"}};
  for (const auto& [statement, cause] : statements)
    EXPECT_THAT(complaint_about(statement), HasSubstr(cause));
}

TEST(KernelForm, BadNamesScopesAndTransformsAreRejected) {
  const std::string fill = op("memset", {2, 4}, "t[_0, _1]", {"0"});
  const std::string nest = loop("i", "affine", 2, {fill}, {tile("t")});
  EXPECT_THAT(complaint({}, {nest, fill}), HasSubstr("no buffer named \"t\" is in scope"));
  EXPECT_THAT(complaint({}, {nest, nest}), HasSubstr("used twice"));
  EXPECT_THAT(complaint({tile("a; import os")}, {}), HasSubstr("a name is a letter"));
  EXPECT_THAT(complaint({tile("t", {1 << 20, 1 << 20})}, {}), HasSubstr("more than the limit"));
  EXPECT_THAT(complaint({buffer("t", "sbuf", {2}, "'output': true")}, {}),
              HasSubstr("only a buffer in HBM"));
  EXPECT_THAT(
      complaint({buffer("x", "hbm", {1}, "'dtype': 'int8', 'data': {'values': [128]}")}, {}),
      HasSubstr("outside the range of int8"));
  EXPECT_THAT(complaint({}, {nest}, "{'transform': 'reverse', 'loop': 'j'}"),
              HasSubstr("did you mean \"i\""));
  EXPECT_THAT(complaint({}, {nest}, "{'transform': 'split', 'loop': 'i', 'factor': 0}"),
              HasSubstr("out of range"));
}

TEST(KernelForm, AnEndlessNestIsRefusedAtOnce) {
  const std::string fill = op("memset", {2, 4}, "t[_0, _1]", {"0"});
  const Case huge =
      kernel_case({tile("t")}, {loop("i", "affine", 1 << 30, {loop("j", "affine", 0, {fill})})});
  EXPECT_EQ(outcome(simulate(huge)), "refused");
}

TEST(KernelForm, ExpressionsSurviveWritingAndReading) {
  const Case first =
      kernel_case(x_and_y({2, 4}, {2, 4},
                          {buffer("t", "sbuf", {3, 2, 4},
                                  "'partition_dim': 1, 'address': {'offset': 'pick(_0, 64, 0, "
                                  "32)', 'partition': 32}")}),
                  {loop("i", "static", 3,
                        {op("elementwise", {2, 4},
                            "t[-(i // 2) + 2*((1 - i) % 3), _0, min(i * i, max(0, -i)) + _1]",
                            {"where(index(_0 - i), nan, add(-inf, x.reshape(8)[_1]))"},
                            "'mask': ['i == 1', '3 > _1 - i'], 'file': 'other.py', 'line': 3")})});
  EXPECT_EQ(parse_case(to_json(first)), first) << to_json(first);
}

/// Loads t = [[0, 1, 2, 3], [4, 5, 6, 7]], runs the statements, and gives the tile r.
Values result_of(const Texts& statements, const Shape& shape = {2, 4},
                 const std::string& dtype = "float32", const std::string& space = "sbuf") {
  Texts body{op("load", {2, 4}, "t[_0, _1]", {"x[_0, _1]"})};
  body.insert(body.end(), statements.begin(), statements.end());
  body.push_back(op("store", shape, "y[_0, _1]", {"r[_0, _1]"}));
  const Verdict verdict = simulate(kernel_case(
      x_and_y({2, 4}, shape, {tile("t"), buffer("r", space, shape, "'dtype': '" + dtype + "'")}),
      body));
  EXPECT_EQ(outcome(verdict), "pass") << (verdict.finding ? verdict.finding->message : "");
  return values_of(verdict);
}

Values elementwise(const std::string& value, const std::string& dtype = "float32") {
  return result_of({op("elementwise", {2, 4}, "r[_0, _1]", {value})}, {2, 4}, dtype);
}

TEST(KernelMeaning, OperandsBroadcastReverseAndWrap) {
  EXPECT_EQ(elementwise("add(t[_0, 3 - _1], t[_0, 0])"), (Values{3, 2, 1, 0, 11, 10, 9, 8}));
  EXPECT_EQ(elementwise("t[_0, -1 % 4]"), (Values{3, 3, 3, 3, 7, 7, 7, 7}));
  EXPECT_EQ(elementwise("where(greater_equal(index(_0 - _1), 0), t[_0, _1], -9)"),
            (Values{0, -9, -9, -9, 4, 5, -9, -9}));
  EXPECT_EQ(result_of({op("transpose", {4, 2}, "r[_0, _1]", {"t[_1, _0]"})}, {4, 2}),
            (Values{0, 4, 1, 5, 2, 6, 3, 7}));
}

TEST(KernelMeaning, FunctionsHaveTheirUsualValues) {
  const std::vector<std::pair<std::string, double>> known{{"sigmoid(0.5)", 0.6224593},
                                                          {"silu(0.5)", 0.3112297},
                                                          {"softplus(0.5)", 0.9740770},
                                                          {"gelu(0.5)", 0.3457312},
                                                          {"gelu_tanh(0.5)", 0.3457140},
                                                          {"rsqrt(0.5)", 1.4142136},
                                                          {"erf(0.5)", 0.5204999},
                                                          {"mod(-0.5, 2)", 1.5},
                                                          {"sign(-0.5)", -1},
                                                          {"power(0.5, 3)", 0.125},
                                                          {"relu(-0.5)", 0},
                                                          {"minimum(0.5, 2)", 0.5}};
  for (const auto& [call, value] : known) EXPECT_NEAR(elementwise(call)[0], value, 2e-7) << call;
  EXPECT_TRUE(std::isnan(elementwise("maximum(1, nan)")[0]));
}

TEST(KernelMeaning, WritingRoundsToEvenAndSaturates) {
  EXPECT_EQ(elementwise("add(t[_0, _1], 256)", "bfloat16"),
            (Values{256, 256, 258, 260, 260, 260, 262, 264}));
  EXPECT_EQ(elementwise("add(t[_0, _1], 2048)", "float16"),
            (Values{2048, 2048, 2050, 2052, 2052, 2052, 2054, 2056}));
  EXPECT_EQ(elementwise("65520", "float16")[0], INFINITY);
  EXPECT_EQ(elementwise("4e-8", "float16")[0], 0x1p-24);
  EXPECT_EQ(elementwise("add(t[_0, _1], 122.5)", "int8"),
            (Values{122, 124, 124, 126, 126, 127, 127, 127}));
}

TEST(KernelMeaning, FoldsFollowTheirLanes) {
  EXPECT_EQ(
      result_of({op("reduce", {2, 3, 2}, "r[_0, _1]", {"t[_0, _1 + _2]"}, "'combine': 'add'")},
                {2, 3}),
      (Values{1, 3, 5, 9, 11, 13}));
  EXPECT_EQ(result_of({op("scan", {2, 4}, "r[_0, _1]", {"2", "t[_0, _1]", "1"},
                          "'combine': ['multiply', 'add']")}),
            (Values{2, 5, 12, 27, 6, 17, 40, 87}));
  EXPECT_EQ(result_of({op("memset", {2, 1}, "r[_0, _1]", {"100"}),
                       loop("k", "affine", 4,
                            {op("copy", {2, 1}, "r[_0, _1]", {"t[_0, k]"},
                                "'accumulate': 'add', 'over': ['k']")})},
                      {2, 1}),
            (Values{6, 22}));
}

TEST(KernelMeaning, AMatmulOverwritesFirstAndThenAdds) {
  const auto product = [](const std::string& more) {
    return op("matmul", {2, 2, 3}, "r[_1, _2]", {"t[_0, _1]", "t[_0, _2 + 1]"},
              "'accumulate': 'add'" + more);
  };
  EXPECT_EQ(result_of({product("")}, {2, 3}, "float32", "psum"), (Values{20, 24, 28, 26, 32, 38}));
  EXPECT_EQ(result_of({product(", 'mask': ['_0 < 1', '_2 >= 1']"), product("")}, {2, 3}, "float32",
                      "psum"),
            (Values{20, 24, 28, 26, 34, 41}));
}

}  // namespace
}  // namespace tilecheck
