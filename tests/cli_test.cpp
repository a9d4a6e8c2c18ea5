// The command as a user runs it.

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "core/host_tensor.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

struct Result {
  int status;
  std::string out;
  std::string err;

  json parsed() const { return json::parse(out); }
};

/// Each test has an empty folder to work in.
class Cli : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder); }

  Result shell(const std::string& command) const {
    const int status = std::system(
        ("cd " + folder + " && unset TILECHECK_COMMAND && (" + command + ") >.out 2>.err").c_str());
    return {WEXITSTATUS(status), text_of(".out"), text_of(".err")};
  }
  Result tilecheck(const std::string& arguments) const { return shell(binary + " " + arguments); }
  std::string program(const std::string& name) const { return shell_word((build / name).string()); }
  std::string text_of(const std::string& name) const {
    return read_file(folder + "/" + name, 1 << 30);
  }
  void write(const std::string& name, const std::string& text) const {
    std::ofstream(folder + "/" + name) << text;
  }
  static std::string problem(const std::string& name) {
    return shell_word(fs::absolute("corpus/problems/" + name + ".json").string());
  }

  std::string folder = fs::temp_directory_path() / "tilecheck-test-XXXXXX";
  fs::path build = fs::read_symlink("/proc/self/exe").parent_path();
  std::string binary = program("tilecheck");
  bool sanitized = build.filename() == "fuzz";
  bool has_fuzzers = fs::exists(build / "../fuzz/tilecheck-fuzz-cases");
};

TEST_F(Cli, FindsShrinksSavesAndPrintsACommandThatReplays) {
  const Result found = tilecheck(
      "check --seed 1 --cases 400 --op reshard --fault reshard-dram-stride --out \"it's \\$here\"");
  ASSERT_EQ(found.status, 1);
  const size_t start = found.out.find("replay: ") + 8;
  const Result replayed = shell(found.out.substr(start, found.out.find('\n', start) - start));
  EXPECT_EQ(replayed.status, 1) << replayed.err;
  EXPECT_THAT(replayed.out, HasSubstr("step 1 (reshard)"));
  EXPECT_EQ(tilecheck("replay \"it's \\$here\"").status, 0);
}

TEST_F(Cli, CheckReportsItsTotalsAndLeavesNothingBehind) {
  const Result result = tilecheck("check --seed 2 --cases 150 --jobs 2 --json");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.parsed()["cases"], 150);
  EXPECT_EQ(result.parsed()["findings"], json::array());
  EXPECT_TRUE(result.parsed().contains("cpu_seconds"));
  EXPECT_FALSE(fs::exists(folder + "/tilecheck-out"));
}

TEST_F(Cli, GeneratedCasesReplay) {
  ASSERT_EQ(tilecheck("generate --seed 3 --cases 25 --op matmul,pad --out cases").status, 0);
  EXPECT_THAT(tilecheck("replay cases").out, HasSubstr("25 pass, 0 fail"));
}

TEST_F(Cli, BadUsageExitsWith2AndSaysWhy) {
  write("bad.json",
        "{\"steps\": [\n{\"op\": \"input\", \"out\": \"x\", \"shape\": [1], \"dtype\": "
        "\"bfloat61\"}]}");
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"replay bad.json",
            R"(bad.json:2: steps[0].dtype: unknown dtype "bfloat61"; did you mean "bfloat16"?)"},
           {"replay absent.json", "absent.json: cannot be read"},
           {"explain .", "cannot be read"},
           {"chekc", R"(did you mean "check"?)"},
           {"check --op rehsard", R"(did you mean "reshard"?)"},
           {"check --cases -1", "--cases"},
           {"check --fault x", "unknown fault"},
           {"check --op exp --dtype int32", "no property can run"},
           {"check --out bad.json/x", "not a folder"}}) {
    const Result result = tilecheck(arguments);
    EXPECT_EQ(result.status, 2) << arguments;
    EXPECT_THAT(result.err, HasSubstr(cause));
  }
  EXPECT_EQ(tilecheck("replay --json bad.json").parsed()["verdict"], "invalid");
}

TEST_F(Cli, ARefusalFailsOnlyWhenStrict) {
  write(
      "big.json",
      R"({"steps": [{"op": "input", "out": "x", "shape": [1000000], "memory": {"buffer_type": "l1"}}]})");
  EXPECT_EQ(tilecheck("replay big.json").status, 0);
  EXPECT_EQ(tilecheck("replay big.json --json").parsed()["verdict"], "refused");
  EXPECT_EQ(tilecheck("replay big.json --strict").status, 1);
}

TEST_F(Cli, ReadsNpyAndDumpsEachTensorInsideTheFolder) {
  write("x.npy", to_npy({{2}, DType::uint16, {300, 7}}));
  write(
      "case.json",
      R"({"steps": [{"op": "input", "out": "x", "shape": [2], "dtype": "int32", "data": {"npy": "x.npy"}},
                                   {"op": "neg", "in": ["x"], "out": "../y"}]})");
  const Result result = tilecheck("replay case.json --dump out --json");
  EXPECT_EQ(result.parsed()["steps"][1]["programs"], 1);
  EXPECT_EQ(parse_npy(text_of("out/%2E.%2Fy.npy"), "").values, (std::vector<double>{-300, -7}));
}

TEST_F(Cli, NeverOverwritesAUsersFile) {
  write("mine.json", "mine");
  write("x.npy", "mine");
  const std::string failing = problem("reshard_80_bytes_to_dram") + " --fault reshard-dram-stride";
  EXPECT_EQ(tilecheck("shrink " + failing + " -o mine.json").status, 2);
  EXPECT_EQ(tilecheck("replay --dump . " + problem("reshard_80_bytes_to_dram")).status, 2);
  EXPECT_EQ(text_of("mine.json") + text_of("x.npy"), "minemine");
  EXPECT_EQ(tilecheck("shrink " + failing + " -o small.json").status, 1);
  EXPECT_EQ(tilecheck("replay small.json --fault reshard-dram-stride").status, 1);
}

TEST_F(Cli, ExplainShowsWhereThePaddingComesFrom) {
  EXPECT_EQ(tilecheck("explain --json " + problem("shard_80_bytes_align16"))
                .parsed()["tensors"]["x"]["aligned_page_bytes"],
            80);
  EXPECT_EQ(tilecheck("explain --json " + problem("shard_80_bytes_align32"))
                .parsed()["tensors"]["x"]["aligned_page_bytes"],
            96);
  EXPECT_THAT(tilecheck("explain " + problem("shard_80_bytes_align32")).out,
              HasSubstr("80 to 96 bytes a page: l1 aligns to 32"));
}

TEST_F(Cli, ASmallCaseRunsIn2GiBOfAddressSpace) {
  if (sanitized) GTEST_SKIP() << "ASan reserves terabytes";
  EXPECT_EQ(
      shell("ulimit -v 2097152 && " + binary + " replay " + problem("reshard_width_l1_dram_l1"))
          .status,
      0);
}

TEST_F(Cli, TheKernelAuthorsExamplePasses) {
  const Result result = shell(program("reverse-rows") + " check --seed 1 --cases 200 --json");
  EXPECT_EQ(result.status, 0) << result.out;
  EXPECT_EQ(result.parsed()["refused"], 0);
  EXPECT_GT(result.parsed()["coverage"]["cache_hits"], 0);
  EXPECT_EQ(shell(program("reverse-rows") + " replay --json " + problem("sgd_two_steps"))
                .parsed()["verdict"],
            "refused");
}

TEST_F(Cli, ACustomOpCanBeFuzzed) {
  const Result sound = shell(program("reverse-rows") + " fuzz --seed 1 --cases 2000 --json");
  EXPECT_EQ(sound.status, 0) << sound.out << sound.err;
  EXPECT_GT(sound.parsed()["coverage"]["properties"]["mutations"], 100);
  EXPECT_EQ(shell(program("reverse-rows-plain-copy") + " fuzz --seed 1 --cases 500").status, 1);
}

TEST_F(Cli, TheReleasedExampleStillRunsItsCases) {
  write("neg.json", R"({"custom_op": "released-example", "steps": [
    {"op": "input", "out": "x", "shape": [3, 5], "dtype": "int32"}, {"op": "neg", "in": ["x"], "out": "y"}]})");
  EXPECT_EQ(shell(program("released-example") + " replay --strict neg.json").status, 0);
  // To tilecheck itself the case is about its own neg, which would pass.
  const Result plain = tilecheck("replay neg.json");
  EXPECT_EQ(plain.status, 3);
  EXPECT_THAT(plain.out, HasSubstr("released-example"));
  EXPECT_THAT(tilecheck("export --to ttnn neg.json").err, HasSubstr("released-example"));
  const json totals =
      shell(program("released-example") + " check --seed 1 --cases 200 --json").parsed();
  EXPECT_EQ(totals["findings"], json::array());
  EXPECT_GT(totals["coverage"]["cache_hits"], 0);
}

TEST_F(Cli, ACustomOpsOwnAttributesAreDrawnAndShrunk) {
  const json findings =
      shell(program("pick-column") + " check --seed 1 --cases 500 --json").parsed()["findings"];
  ASSERT_EQ(findings.size(), 1U) << findings;
  const std::string file = findings[0]["file"];
  EXPECT_THAT(text_of(file), HasSubstr(R"("op": "pick_column")"));
  EXPECT_THAT(text_of(file), HasSubstr(R"("shape": [1, 8])"));
  EXPECT_THAT(text_of(file), HasSubstr(R"("at": 3, "odd": true)"));
  EXPECT_EQ(shell(program("pick-column") + " replay " + file).status, 1);
  EXPECT_THAT(tilecheck("replay " + file).err, HasSubstr("pick-column"));
}

TEST_F(Cli, AKernelAuthorsMistakesAreFoundAndShrunk) {
  for (const auto& [name, kind] : {std::pair{"reverse-rows-no-barrier", "missing_barrier"},
                                   {"reverse-rows-plain-copy", "wrong_value"}}) {
    const json finding =
        shell(program(name) + " check --seed 1 --cases 20 --json").parsed()["findings"][0];
    EXPECT_EQ(finding["kind"], kind);
    const std::string file = finding["file"];
    EXPECT_LE(element_count(json::parse(text_of(file))["steps"][0]["shape"].get<Shape>()), 2);
    EXPECT_EQ(shell(program(name) + " replay " + file).status, 1);
    EXPECT_EQ(shell(program("reverse-rows") + " replay --strict " + file).status, 0);
    EXPECT_THAT(tilecheck("replay " + file).err, HasSubstr(name));
    EXPECT_THAT(tilecheck("export --to ttnn " + file).err, HasSubstr(name));
  }
}

TEST_F(Cli, TheScoreHasTheFuzzerBesideCheck) {
  const json score =
      tilecheck("faults --score --fault hidden-page-rounding --json").parsed()["faults"][0];
  EXPECT_EQ(score["found"], 10);
  EXPECT_EQ(score["oracle"], "size_mismatch");
  EXPECT_EQ(score.value("/fuzzer/found"_json_pointer, 0), 10);
}

TEST_F(Cli, EveryFuzzTargetRunsAndMergingKeepsAUsersFile) {
  if (!has_fuzzers) GTEST_SKIP() << "run `./run build-fuzzers` first";
  EXPECT_EQ(tilecheck("fuzz --merge").status, 2);
  const Result result = tilecheck("fuzz --sanitize --time 14 --seed 1 --json");
  EXPECT_EQ(result.status, 0) << result.out << result.err;
  const std::string corpus = "tilecheck-out/.corpus/replies/";
  write(corpus + "mine", "x");
  for (const char digit : {'0', '1'}) write(corpus + std::string(40, digit), "the same twice");
  const json merged = tilecheck("fuzz --merge --target replies --json").parsed()["merged"][0];
  EXPECT_LT(merged["after"], merged["before"]);
  EXPECT_GT(merged["after"], 1);
  EXPECT_EQ(text_of(corpus + "mine"), "x");
}

TEST_F(Cli, TheFuzzerHandsBackAShrunkCase) {
  if (!has_fuzzers) GTEST_SKIP() << "run `./run build-fuzzers` first";
  const Result result = tilecheck(
      "fuzz --sanitize --target cases --time 1 --seed 1 --fault hidden-page-rounding --json");
  ASSERT_EQ(result.status, 1) << result.err;
  EXPECT_EQ(load_case(folder + "/" + result.parsed()["findings"][0]["file"].get<std::string>())
                .ops()
                .steps.size(),
            1U);
}

}  // namespace
}  // namespace tilecheck
