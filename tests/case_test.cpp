#include <algorithm>

#include "case/step.hpp"
#include "core/host_tensor.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

const std::string kInputs = R"(
  {"op": "input", "out": "x", "shape": [2, 3]},
  {"op": "input", "out": "n", "shape": [2, 3], "dtype": "int32"},
  {"op": "input", "out": "v", "shape": [4]},
)";

std::string error_of(const std::string& text) {
  try {
    parse_case(text, "f.json");
  } catch (const InvalidInput& error) {
    return error.what();
  }
  return "accepted";
}

TEST(CaseReader, NamesThePlaceAndTheCauseOfABadStep) {
  const std::vector<std::pair<std::string, std::string>> steps{
      {R"("op": "rleu")", R"(steps[3].op: unknown op "rleu"; did you mean "relu"?)"},
      {R"("op": "input", "shpe": [1])", R"(unknown key "shpe"; did you mean "shape"?)"},
      {R"("op": "input")", R"("shape" is missing)"},
      {R"("op": "input", "shape": [1.5])", "steps[3].shape[0]: expected a 64-bit integer, not 1.5"},
      {R"("op": "input", "shape": [-1])", "negative extent"},
      {R"("op": "input", "shape": [1, 1, 1, 1, 1, 1, 1, 1, 1])", "rank 9 is above the limit"},
      {R"("op": "input", "shape": [4294967296, 4294967296, 4294967296])", "above the limit"},
      {R"("op": "input", "shape": [0, 9223372036854775807])", "above the limit"},
      {R"("op": "input", "shape": [2], "data": {"values": [1]})",
       "1 values, but the shape [2] has 2"},
      {R"("op": "input", "shape": [1], "dtype": "uint8", "data": {"values": [256]})",
       "range of uint8"},
      {R"("op": "input", "shape": [1], "data": {"low": 2, "high": 1})", "must be below high"},
      {R"("op": "input", "shape": [1], "memory": {"grid": []})", "need a sharded"},
      {R"("op": "input", "shape": [1], "shape": [2])", "given twice"},
      {R"("op": "input", "shape": [2, 2], "memory": {"memory_layout": "height_sharded", "shard_shape": [1, 2], "grid": [[0, 0, 0, 1]]})",
       "which lie along x"},
      {R"("op": "input", "shape": [2, 2], "memory": {"memory_layout": "height_sharded", "shard_shape": [1, 2], "grid": [[0, 0, 1, 0], [1, 0, 2, 0]]})",
       "overlap"},
      {R"("op": "input", "shape": [2, 2], "memory": {"memory_layout": "nd_sharded", "shard_shape": [1, 1, 2], "grid": [[0, 0, 0, 0]]})",
       "[1, 1, 2] has more dims than the tensor"},
      {R"("op": "input", "shape": [2, 2, 2], "memory": {"memory_layout": "nd_sharded", "shard_shape": [0, 1, 2], "grid": [[0, 0, 0, 0]]})",
       "0 is outside"},
      {R"("op": "input", "shape": [2, 2, 2], "memory": {"memory_layout": "height_sharded", "shard_shape": [2, 2, 2], "grid": [[0, 0, 0, 0]]})",
       "expected [height, width]"},
      {R"("op": "input", "shape": [1], "dtype": "int8", "data": {"values": [128]})",
       "range of int8"},
      {R"("op": "relu", "in": ["xx"])", R"(unknown tensor "xx"; did you mean "x"?)"},
      {R"("op": "relu", "in": ["x", "x"])", "relu takes 1 input, not 2"},
      {R"("op": "relu", "in": ["x"], "queue": 2)", "neither 0 nor 1"},
      {R"("op": "exp", "in": ["n"])", "not int32"},
      {R"("op": "add", "in": ["x"])", "two inputs, or one input and"},
      {R"("op": "add", "in": ["x", "v"])", "[2, 3] and [4] do not broadcast"},
      {R"("op": "add", "in": ["x", "n"])", "not int32"},
      {R"("op": "add", "in": ["n"], "scalar": 0.5)", "needs an integer"},
      {R"("op": "add", "in": ["x", "x"], "activations": ["sum"])", "not a unary op"},
      {R"("op": "reshape", "in": ["x"], "shape": [4, -1])", "cannot hold the 6 elements"},
      {R"("op": "permute", "in": ["x"], "dims": [0, -2])", "listed twice"},
      {R"("op": "sum", "in": ["x"], "dim": 2)", "[2, 3] has no dim 2"},
      {R"("op": "sum", "in": ["x"], "dim": [1, -1])", "listed twice"},
      {R"("op": "cumsum", "in": ["x"], "dim": [0, 1])", "expected a 64-bit integer"},
      {R"("op": "topk", "in": ["x"], "dim": 0, "k": 1)", "list"},
      {R"("op": "gather", "in": ["x", "x"], "dim": 0)", "not bfloat16"},
      {R"("op": "where", "in": ["x"], "true_value": 1)", "a condition and two values"},
      {R"("op": "matmul", "in": ["v", "v"], "transpose_a": true)", "a vector cannot be transposed"},
      {R"("op": "concat", "in": ["x", "v"], "dim": 0)", "may differ only along dim 0"},
      {R"("op": "slice", "in": ["x"], "begins": [0, 0], "ends": [1, 1], "step": [1, 0])",
       "step: 0 is outside"},
      {R"("op": "pad", "in": ["x"], "padding": [[1, 1]])", "one entry for each dim"},
      {R"("op": "repeat", "in": ["x"], "repeats": [4294967296, 4294967296])", "above the limit"},
      {R"("op": "matmul", "in": ["x", "x"])", "inner extents"},
      {R"("op": "group_norm", "in": ["x"], "num_groups": 1)", "needs [N, 1, HW, C]"},
      {R"("op": "layer_norm", "in": ["x", "v", "v"])", "one row of 3"},
      {R"("op": "reshard", "in": ["x"], "memory": {})", "to_memory_config takes any pair"},
      {R"("op": "typecast", "in": ["x"], "dtype": "bfloat8_b")", "only in tile layout"}};
  for (const auto& [step, cause] : steps) {
    const std::string error =
        error_of(R"({"steps": [)" + kInputs + R"({"out": "y", )" + step + "}]}");
    EXPECT_THAT(error, testing::StartsWith("f.json:5: ")) << step;
    EXPECT_THAT(error, HasSubstr(cause));
  }
}

TEST(CaseReader, RejectsBadFiles) {
  EXPECT_THAT(error_of(""), HasSubstr("empty"));
  EXPECT_THAT(error_of("[]"), HasSubstr("expected an object"));
  EXPECT_THAT(error_of("{\n\"steps\": [\n,]}"), HasSubstr("f.json:3: not valid JSON"));
  EXPECT_THAT(error_of(std::string(100'000, '[')), HasSubstr("nested deeper"));
  EXPECT_THAT(error_of(R"({"version": 2, "novelty": 1})"), HasSubstr("reads version 1, not 2"));
  EXPECT_THAT(error_of(R"({"device": {"l1_alignment": 24}, "steps": []})"),
              HasSubstr("device.l1_alignment: 24 is not a power of two"));
  EXPECT_THAT(error_of(R"({"steps": [{"op": "begin_trace", "trace": "t"}]})"),
              HasSubstr("has no end_trace"));
  EXPECT_THAT(error_of(R"({"steps": [)" + kInputs + R"({"op": "relu", "in": ["x"], "out": "x"}]})"),
              HasSubstr("already"));
  EXPECT_THAT(
      error_of(R"({"steps": [)" + kInputs + R"({"op": "relu", "in": ["x"], "into": "v"}]})"),
      HasSubstr("the result is [2, 3]"));
}

TEST(CaseReader, ReadsOrdinaryVariantsAlike) {
  const std::string clean =
      R"({"steps": [{"op": "input", "out": "x", "shape": [2], "dtype": "float32", "layout": "tile"}]})";
  EXPECT_EQ(parse_case(clean), parse_case("\xef\xbb\xbf// c\r\n{\"steps\": [{\"op\": \"INPUT\", /* "
                                          "c */ \"out\": \"x\", \"shape\": [2.0],\r\n"
                                          "\"dtype\": \"ttnn.float32\", \"layout\": "
                                          "\"ttnn.TILE_LAYOUT\", \"memory\": null}]}\r\n"));
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  EXPECT_EQ(parse_case(clean), parse_case(utf16));
}

TEST(CaseWriter, KeepsWhatJsonMakesEasyToLose) {
  const Case test_case = case_of(R"(
    {"op": "input", "out": "a \"b\"", "shape": [4], "data": {"values": ["nan", "-inf", -0.0, 0.1]}},
    {"op": "add", "in": ["a \"b\""], "out": "y", "scalar": 2.0},
    {"op": "add", "in": ["y"], "out": "z", "scalar": 9007199254740993})");
  EXPECT_EQ(parse_case(to_json(test_case)), test_case);
  EXPECT_THAT(to_json(test_case), HasSubstr(R"(["nan", "-inf", -0.0, 0.1])"));
  EXPECT_THAT(to_json(test_case), HasSubstr("9007199254740993"));
}

// docs/case-format.md lists these vectors, which come from the NumPy lines printed there.
TEST(Fill, NeverChanges) {
  using Words = std::vector<uint32_t>;
  EXPECT_EQ(host_values({}, {3}, DType::float32).words,
            (Words{0x3f444150, 0xbe0c3b10, 0xbf727746}));
  EXPECT_EQ(host_values({Fill::random, 7, -2, 2}, {3}, DType::bfloat16).words,
            (Words{0x3dc70000, 0xbf4b0000, 0x3fe20000}));
  EXPECT_EQ(host_values({Fill::random, 1}, {3}, DType::int32).words,
            (Words{0x3fef8030, 0xdf552ce4, 0xf0335fc3}));
  EXPECT_EQ(host_values({Fill::random, 1}, {3}, DType::uint8).words, (Words{0xbf, 0x5f, 0x70}));
  EXPECT_EQ(host_values({Fill::iota}, {300}, DType::uint8).words[257], 1U);
  const auto checksum = [](DType dtype) {
    uint32_t sum = 0;
    for (const uint32_t word : host_values({Fill::edges, 3}, {4096}, dtype).words) sum += word;
    return sum;
  };
  EXPECT_EQ(checksum(DType::float32), 1777513675U);
  EXPECT_EQ(checksum(DType::uint32), 3154283235U);
}

TEST(Fill, StaysBelowHighAfterRounding) {
  const HostTensor values = host_values({}, {20'000}, DType::bfloat16);
  EXPECT_TRUE(std::ranges::all_of(
      values.words, [](uint32_t word) { return as_float(word) >= -1 && as_float(word) < 1; }));
}

TEST(Npy, ReadsWhatItWritesAndRejectsACutFile) {
  const std::string bytes = to_npy({{1, 2}, DType::int32, {7, 0xffffffff}});
  EXPECT_EQ(parse_npy(bytes, "f").shape, (Shape{1, 2}));
  EXPECT_EQ(parse_npy(bytes, "f").values, (std::vector<double>{7, -1}));
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_THROW(parse_npy(bytes.substr(0, size), "f"), InvalidInput);
}

TEST(Npy, HonoursColumnMajorOrder) {
  std::string bytes = to_npy({{2, 3}, DType::uint8, {0, 3, 1, 4, 2, 5}});
  bytes.replace(bytes.find("False"), 5, "True ");
  EXPECT_EQ(parse_npy(bytes, "f").values, (std::vector<double>{0, 1, 2, 3, 4, 5}));
}

}  // namespace
}  // namespace tilecheck
