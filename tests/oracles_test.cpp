// Each oracle must fire when a run is spoiled in the way that it is there for.

#include "case/limits.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

using Spoil = std::function<void(Run&, const Case&, RunOptions)>;

class SpoiledBackend : public Backend {
 public:
  explicit SpoiledBackend(Spoil spoil) : spoil_(std::move(spoil)) {}

  Run run(const Case& test_case, RunOptions options) override {
    Run result = simulator_->run(test_case, options);
    spoil_(result, test_case, options);
    return result;
  }

 private:
  std::unique_ptr<Backend> simulator_ = make_simulator();
  Spoil spoil_;
};

void flip(SharedTensor& tensor, size_t position, uint32_t bits = 0x400000) {
  HostTensor changed = *tensor;
  changed.words[position] ^= bits;
  tensor = std::make_shared<HostTensor>(changed);
}

/// The outcome of a topk over [5, 7, 7, 1, 7] whose backend gives these indices.
std::string outcome_of_top_two(const std::vector<uint32_t>& indices) {
  SpoiledBackend backend([&](Run& run, const Case&, RunOptions) {
    run.snapshots.at({1, 1, 1}) = run.final_values.at(2) =
        std::make_shared<HostTensor>(HostTensor{{2}, DType::uint32, indices});
  });
  return outcome(judge(case_of(R"(
    {"op": "input", "out": "x", "shape": [5], "data": {"values": [5, 7, 7, 1, 7]}},
    {"op": "topk", "in": ["x"], "out": ["values", "indices"], "dim": 0, "k": 2})"),
                       backend));
}

TEST(Oracles, TakeAnyOfEqualValuesButEachOnlyOnce) {
  EXPECT_EQ(outcome_of_top_two({1, 2}), "pass");
  EXPECT_EQ(outcome_of_top_two({4, 1}), "pass");
  EXPECT_EQ(outcome_of_top_two({2, 2}), "wrong_value:topk");
  EXPECT_EQ(outcome_of_top_two({1, 0}), "wrong_value:topk");
  EXPECT_EQ(outcome_of_top_two({1, 5}), "wrong_value:topk");
}

Verdict spoiled(const Spoil& spoil) {
  const Case test_case = case_of(R"(
    {"op": "input", "out": "x", "shape": [128, 128], "dtype": "float32", "memory": {"buffer_type": "l1"}},
    {"op": "exp", "in": ["x"], "out": "y"},
    {"op": "exp", "in": ["y"], "out": "z", "memory": {"buffer_type": "l1"}})");
  SpoiledBackend backend(spoil);
  return judge(test_case, backend);
}

std::string outcome_of(const std::function<void(Run&)>& spoil) {
  return outcome(spoiled([&](Run& run, const Case&, RunOptions) { spoil(run); }));
}

TEST(Oracles, BlameTheFirstWrongStepAndPlaceItsElement) {
  const Finding finding = spoiled([](tilecheck::Run& run, const Case&, RunOptions) {
                            flip(run.snapshots[{1, 1}], 130);
                          }).finding.value_or(Finding{});
  EXPECT_EQ(finding.signature(), "wrong_value:exp");
  EXPECT_EQ(finding.step, 1U);
  EXPECT_THAT(finding.message, HasSubstr("y[1, 2] is "));
  EXPECT_THAT(finding.message, HasSubstr("page 1, core ("));
}

TEST(Oracles, EachCatchesItsOwn) {
  using R = tilecheck::Run;
  const auto counters = [](R& run, size_t step) -> Counters& {
    return run.steps[step].counters.value();
  };
  EXPECT_EQ(outcome_of([](R&) {}), "pass");
  EXPECT_EQ(outcome_of([](R& run) { flip(run.final_values[0], 5, 1); }), "clobbered");
  EXPECT_EQ(outcome_of([](R& run) { run.snapshots[{1, 1}] = std::make_shared<HostTensor>(); }),
            "wrong_shape:exp");
  EXPECT_EQ(outcome_of([](R& run) {
              run.snapshots[{1, 1}] = std::make_shared<HostTensor>();
              run.tensors[1].allocation.value().reserved += 32;
            }),
            "wrong_shape:exp");
  EXPECT_EQ(outcome_of([](R& run) { run.leaked_bytes = 32; }), "leak");
  EXPECT_EQ(outcome_of([](R& run) { run.tensors[1].allocation.value().reserved += 32; }),
            "size_mismatch:allocator_reservation");
  EXPECT_EQ(
      outcome_of([](R& run) { run.tensors[0].allocation.value().sizes.aligned_page_bytes = 1; }),
      "size_mismatch:aligned_page_bytes");
  EXPECT_EQ(outcome_of([](R& run) { run.refusal = {2, "no"}; }), "needless_refusal:exp");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).host_bytes = 4; }), "host_fallback:exp");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).programs = 2; }), "over_budget:exp:programs");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).allocations = 2; }),
            "over_budget:exp:allocations");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).dram_bytes_read = 1 << 18; }),
            "over_budget:exp:dram_bytes_read");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).dram_bytes_written = 1 << 17; }),
            "over_budget:exp:dram_bytes_written");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).working_l1_bytes = 1 << 19; }),
            "over_budget:exp:working_l1_bytes");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 1).cores = 1; }), "over_budget:exp:cores");
  EXPECT_EQ(outcome_of([&](R& run) { counters(run, 2).cache_hits = 0; }),
            "over_budget:exp:cache_miss");
}

TEST(Oracles, TwinsCatchALastBitThatTheBoundsAllow) {
  const auto when = [](const std::function<bool(const Case&, RunOptions)>& applies) {
    return outcome(spoiled([&](tilecheck::Run& run, const Case& test_case, RunOptions options) {
      if (applies(test_case, options)) flip(run.snapshots[{2, 2}], 0, 1);
    }));
  };
  EXPECT_EQ(when([](const Case&, RunOptions options) { return !options.program_cache; }),
            "unstable:exp:program_cache");
  EXPECT_EQ(
      when([](const Case& test_case, RunOptions) { return test_case.ops().timing_seed != 0; }),
      "unstable:exp:schedule");
  EXPECT_EQ(when([](const Case& test_case, RunOptions) {
              return test_case.ops().steps[0].memory == MemoryConfig{};
            }),
            "unstable:exp:placement");
}

std::string outcome_after_input(const std::string& steps) {
  return outcome(simulate(case_of(R"({"op": "input", "out": "x", "shape": [4, 8]},)" + steps)));
}

TEST(Usage, EveryEventOfTheTraceExampleIsNeeded) {
  const Case whole = load_case("corpus/problems/trace_two_queues.json");
  EXPECT_EQ(outcome(simulate(whole)), "pass");
  for (const std::string event : {"consumed", "done", "written", "drained"}) {
    OpCase test_case = whole.ops();
    std::erase_if(test_case.steps, [&](const Step& step) {
      return step.op == Op::wait_for_event && step.text("event") == event;
    });
    EXPECT_EQ(outcome(simulate(Case(test_case))), "missing_event") << event;
  }
  EXPECT_EQ(outcome_after_input(R"({"op": "wait_for_event", "event": "e"})"),
            "missing_event:never_recorded");
}

TEST(Usage, FreedTensorsStayFreed) {
  const std::string release = R"({"op": "deallocate", "in": ["x"]})";
  EXPECT_EQ(outcome_after_input(release + R"(, {"op": "relu", "in": ["x"], "out": "y"})"),
            "use_after_free");
  EXPECT_EQ(outcome_after_input(release + "," + release), "use_after_free");
  // The other queue is handed memory that the first still reads.
  EXPECT_EQ(outcome_after_input(R"({"op": "relu", "in": ["x"], "out": "y"},)" + release +
                                R"(, {"op": "input", "out": "z", "shape": [4, 8], "queue": 1})"),
            "race:input:queues");
}

TEST(Usage, AnIndexOutOfRangeIsTheCasesOwnFault) {
  const auto gathering = [](const std::string& index) {
    return outcome_after_input(
        R"({"op": "input", "out": "i", "shape": [1, 1], "dtype": "uint32", "data": {"values": [)" +
        index + R"(]}}, {"op": "gather", "in": ["x", "i"], "out": "y", "dim": 1})");
  };
  EXPECT_EQ(gathering("7"), "pass");
  EXPECT_THAT(gathering("8"), testing::StartsWith("out_of_bounds"));
}

TEST(Usage, ARaceIsFoundBehindManyOtherCommands) {
  std::string steps = R"({"op": "input", "out": "other", "shape": [4, 8]},
                         {"op": "relu", "in": ["x"], "out": "y"},)";
  for (int i = 0; i < 40; ++i) steps += R"({"op": "neg", "in": ["other"], "into": "other"},)";
  const std::string upload = R"({"op": "input", "out": "z", "shape": [4, 8], "queue": 1})";
  EXPECT_EQ(outcome_after_input(steps + upload), "pass");
  EXPECT_EQ(outcome_after_input(steps + R"({"op": "deallocate", "in": ["x"]},)" + upload),
            "race:input:queues");
}

TEST(Usage, CircularBuffersAreNotSharedWithTheOtherQueue) {
  const Case refused = load_case("corpus/regressions/upload_into_circular_buffers_refused.json");
  EXPECT_THAT(simulate(refused).refusal.value().reason, HasSubstr("circular buffers that step 2"));
  OpCase upload = refused.ops();
  upload.steps.insert(upload.steps.begin() + 3,
                      {{.op = Op::record_event, .attributes = {"e"}},
                       {.op = Op::wait_for_event, .queue = 1, .attributes = {"e"}}});
  EXPECT_EQ(outcome(simulate(Case(upload))), "pass");

  // The other way round: they land on a freed tensor that is still being read.
  EXPECT_EQ(outcome(simulate(case_of(R"(
      {"op": "input", "out": "x", "shape": [4, 8]},
      {"op": "input", "out": "full", "shape": [1, 16900], "memory": {"buffer_type": "l1"}},
      {"op": "read", "in": ["full"], "out": "copy", "queue": 1},
      {"op": "deallocate", "in": ["full"]},
      {"op": "relu", "in": ["x"], "out": "y"})",
                                     R"({"l1_bytes": 131072})"))),
            "race:relu:queues");
}

TEST(Usage, TracesKeepTheirRules) {
  const std::string warm = R"({"op": "relu", "in": ["x"], "out": "warm"},)";
  const std::string begin =
      R"({"op": "begin_trace", "trace": "t"}, {"op": "relu", "in": ["x"], "out": "y"},)";
  const std::string end = R"({"op": "end_trace", "trace": "t"},)";
  const std::string execute = R"({"op": "execute_trace", "trace": "t"})";
  const std::string later = R"({"op": "input", "out": "later", "shape": [4, 8]},)";
  const auto release = [](const std::string& name) {
    return R"({"op": "deallocate", "in": [")" + name + R"("]},)";
  };
  EXPECT_EQ(outcome_after_input(warm + begin + end + later + execute), "pass");
  EXPECT_EQ(outcome_after_input(warm + begin + release("y") + end + execute), "pass");
  EXPECT_EQ(outcome_after_input(warm + begin + release("y") + end + later + execute),
            "trace_overwrite");
  EXPECT_EQ(outcome_after_input(begin + end + execute), "trace_misuse:cold_program");
  EXPECT_EQ(outcome_after_input(warm + begin + later + end + execute), "trace_misuse:host_step");
  EXPECT_EQ(
      outcome_after_input(warm + begin + end + R"({"op": "read", "in": ["y"], "out": "copy"})"),
      "trace_misuse:not_executed");
  EXPECT_EQ(outcome_after_input(warm + begin + end + release("x") + execute),
            "use_after_free:trace");
}

TEST(Refusal, IsForWhatDoesNotFit) {
  EXPECT_EQ(
      outcome(simulate(case_of(
          R"({"op": "input", "out": "x", "shape": [1000000], "memory": {"buffer_type": "l1"}})"))),
      "refused");
  EXPECT_EQ(outcome(simulate(case_of(R"({"op": "input", "out": "x", "shape": [65536, 65536]})"))),
            "refused");
}

}  // namespace
}  // namespace tilecheck
