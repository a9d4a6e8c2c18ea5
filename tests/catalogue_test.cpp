// TT-NN's ops as the catalogue declares them. It takes a Python with torch, and no TT-NN.
#include <gtest/gtest.h>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "backend/declarer.hpp"
#include "properties/ops/declared_oracles.hpp"
#include "properties/ops/edits.hpp"
#include "properties/ops/generate.hpp"
#include "support.hpp"

namespace tilecheck {
namespace {

/// Like TT-NN on a Wormhole, with the whole catalogue.
const Scope& catalogue_scope() {
  static const Scope scope = [] {
    const char* python = std::getenv("TILECHECK_TEST_PYTHON");
    load_declarations({.python = python != nullptr ? python : "/usr/bin/python3"}, true);
    Scope made{
        .max_elements = kExternalElements,
        .backend = {.external = true, .arithmetic = Arithmetic::tensix, .device = DeviceConfig{}}};
    made.backend.tiles.listed = {kDefaultTile};
    for (const Op op : device_ops()) made.backend.declared_ops.emplace(name_of(op));
    return made;
  }();
  return scope;
}

Case catalogue_call(Op op, uint64_t seed, int64_t max_elements) {
  Scope scope = catalogue_scope();
  scope.ops = {op};
  scope.max_elements = max_elements;
  Choices choices(seed);
  const Case drawn = generate_program(choices, scope);
  return isolated_call(drawn, drawn.ops().steps.size() - 1).value();
}

std::vector<ref::Expected> bounds_of_call(const Case& call) {
  std::vector<HostTensor> values;
  std::vector<const HostTensor*> inputs;
  values.reserve(call.plan().steps.back().inputs.size());
  for (const TensorId id : call.plan().steps.back().inputs) {
    const auto& [name, type, origin, on_host, is_spent] = call.plan().tensors[id];
    inputs.push_back(&values.emplace_back(
        ref::stored(host_values(call.ops().steps[origin].data, type.shape, type.dtype))));
  }
  return declared_bounds(call.ops().steps.back(), inputs, Arithmetic::tensix);
}

bool would_pass(const ref::Expected& expected, const HostTensor& got) {
  for (size_t i = 0; i < got.words.size(); ++i) {
    if (!expected.accepts(i, got.words[i])) return false;
  }
  return !expected.overall_objection(got);
}

/// One element is off by its own size and the mean size, or an integer by 1.
HostTensor with_one_wrong(HostTensor values, uint64_t seed) {
  const size_t at = Choices(seed).between(0, std::ssize(values.words) - 1);
  double mean = 0;
  for (size_t i = 0; i < values.words.size(); ++i)
    mean += std::isfinite(values.value(i))
                ? std::abs(values.value(i)) / static_cast<double>(values.words.size())
                : 0;
  const double wrong = values.value(at) + std::abs(values.value(at)) + (mean > 0 ? mean : 1);
  values.words[at] =
      is_float(values.dtype) ? as_word(static_cast<float>(wrong)) : values.words[at] + 1;
  return values;
}

bool catches_mistakes(const std::vector<ref::Expected>& results, uint64_t seed) {
  return !results.empty() && std::ranges::all_of(results, [&](const ref::Expected& expected) {
    const HostTensor& right = expected.nearest;
    const HostTensor zeros{right.shape, right.dtype, std::vector<uint32_t>(right.words.size())};
    const bool is_zero =
        std::ranges::all_of(right.words, [](uint32_t word) { return word << 1 == 0; });
    return would_pass(expected, right) && !expected.lack_of_power() &&
           (is_zero || !would_pass(expected, zeros)) &&
           !would_pass(expected, with_one_wrong(right, seed));
  });
}

void try_every_op() {
  constexpr uint64_t kDraws = 4;
  catalogue_scope();
  const auto ops = std::span(device_ops()).subspan(built_in_ops().size());
  ASSERT_GT(ops.size(), 450U);
  size_t missed = 0;
  for (size_t i = 0; i < ops.size(); ++i) {
    // Some data says little, such as a product of many zeros.
    uint64_t seed = 0;
    while (
        seed < kDraws &&
        !catches_mistakes(bounds_of_call(catalogue_call(ops[i], i + 1000 * seed, 1 << 13)), seed))
      ++seed;
    missed += seed > 0 ? 1 : 0;
    EXPECT_LT(seed, kDraws) << name_of(ops[i]);
  }
  EXPECT_LE(missed, ops.size() / 50) << "ops needed more than their first draw";
}

TEST(CatalogueDeathTest, EveryOpCatchesZerosAndOneWrongElement) {
  in_a_process_of_its_own(try_every_op);
}

void draw_each_op_on_shards() {
  Scope scope = catalogue_scope();
  scope.max_elements = 4096;
  scope.backend.memory_layouts.listed = {MemoryLayout::width_sharded};
  for (const Op op : device_ops()) {
    if (declaration_of(op) == nullptr) continue;
    ASSERT_TRUE(scope.backend.takes(op)) << name_of(op);
    scope.ops = {op};
    Choices choices(1);
    const Case drawn = generate_program(choices, scope);
    for (const TensorId id : drawn.plan().steps.back().inputs)
      EXPECT_TRUE(drawn.plan().type(id).memory.sharded()) << name_of(op);
  }
}

TEST(CatalogueDeathTest, AFilterMayAskForShardsThatAnOpIsNotKnownToTake) {
  in_a_process_of_its_own(draw_each_op_on_shards);
}

/// One call in a case.
struct Call {
  const Step& step;
  std::vector<const TensorType*> inputs;
  const TensorType& result;

  const TensorType& x() const { return *inputs[0]; }
  int64_t width() const { return extent_from_end(x().shape, 1); }
  int64_t rows() const { return element_count(x().shape) / std::max<int64_t>(width(), 1); }
  bool is_along_rows() const {
    return step.integer("dim") == -1 || step.integer("dim") == rank_of(x().shape) - 1;
  }
  std::string argument(const std::string& name) const {
    return std::ranges::find(step.arguments, name, &StepArguments::value_type::first)->second;
  }
};

struct Report {
  std::string file;
  bool (*is_trigger)(const Call&);
};

std::vector<Report> recent_reports() {
  const auto is_float32 = [](const Call& call) { return call.x().dtype == DType::float32; };
  return {
      {"31030_permute_to_rows_of_3",
       [](const Call& call) {
         return !call.x().tiled() && !call.x().memory.sharded() &&
                call.result.memory.memory_layout == MemoryLayout::height_sharded &&
                extent_from_end(call.result.shape, 1) == 3 && call.width() > 3;
       }},
      {"32274_reduce_float32_all_dims", is_float32},
      {"33304_attention_scale", [](const Call& call) { return call.argument("scale") == "1.0"; }},
      {"34137_matmul_column_major_shards",
       [](const Call& call) {
         return call.x().dtype == DType::bfloat8_b && call.argument("turned") == "true" &&
                call.x().shape[1] > 1 && call.x().shape[0] > call.x().shape[1];
       }},
      {"36090_softmax_8192_wide",
       [](const Call& call) {
         return call.width() >= 8192 && call.rows() > 32 && call.is_along_rows();
       }},
      {"42555_softmax_6800_wide",
       [](const Call& call) {
         return call.x().tiled() && call.width() >= 6800 && call.width() % 32 != 0 &&
                call.rows() > 32 && call.is_along_rows();
       }},
      {"42753_slice_every_second_column",
       [](const Call& call) {
         return call.x().tiled() && call.rows() >= 1024 &&
                extent_from_end(call.x().shape, 2) == 1 && !call.step.list("step").empty() &&
                call.step.list("step").back() == 2;
       }},
      {"43098_slice_last_column",
       [](const Call& call) {
         return call.x().tiled() && call.x().dtype == DType::float32 && call.rows() >= 250'000 &&
                call.step.list("begins").back() > 0;
       }},
      {"43270_split_heads_from_dram",
       [](const Call& call) { return call.x().memory == MemoryConfig{} && call.rows() > 1; }},
      {"45617_upload_permuted",
       [](const Call& call) {
         return call.x().dtype == DType::float32 && call.result.shape != call.x().shape &&
                call.argument("layout") == "\"ROW_MAJOR_LAYOUT\"";
       }},
      {"46776_adam_parameter", [](const Call& call) { return call.step.out.size() == 3; }},
      {"50564_decode_64_heads",
       [](const Call& call) {
         return call.x().shape[2] > 32 && call.argument("compute") == "\"HiFi4+fp32\"";
       }},
      {"53282_addcmul_fallback",
       [](const Call& call) {
         return is_block_float(call.x().dtype) && extent_from_end(call.x().shape, 2) > 1 &&
                extent_from_end(call.inputs[1]->shape, 2) == 1;
       }},
      {"53969_div_bw_to_l1",
       [](const Call& call) {
         return call.x().memory == MemoryConfig{} &&
                call.step.memory == MemoryConfig{BufferType::l1};
       }},
      {"56021_add_softplus_float32",
       [](const Call& call) {
         return call.x().dtype == DType::float32 && call.argument("activation") == "\"softplus\"";
       }},
      {"57408_square_rounding", [](const Call& call) { return call.x().dtype == DType::bfloat16; }},
  };
}

bool has_trigger(const Case& test_case, Op op, const Report& report) {
  const Plan& plan = test_case.plan();
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = test_case.ops().steps[i];
    if (step.op == op && report.is_trigger({step, plan.types(plan.steps[i].inputs),
                                            plan.type(plan.steps[i].results[0])}))
      return true;
  }
  return false;
}

void draw_each_trigger() {
  constexpr uint64_t kMostDraws = 200'000;
  Scope scope = catalogue_scope();
  for (const Report& report : recent_reports()) {
    const Case reported = load_runnable_case("corpus/reports/" + report.file + ".json");
    const Op op = reported.ops().steps.back().op;
    EXPECT_TRUE(has_trigger(reported, op, report)) << report.file;
    scope.ops = {op};
    const uint64_t most = declaration_of(op) != nullptr ? kMostDraws / 400 : kMostDraws;
    uint64_t seed = 0;
    for (; seed < most; ++seed) {
      Choices choices(seed);
      if (has_trigger(generate_program(choices, scope), op, report)) break;
    }
    EXPECT_LT(seed, most) << report.file;
  }
}

TEST(CatalogueDeathTest, TheGeneratorDrawsTheTriggerOfEachRecentReport) {
  in_a_process_of_its_own(draw_each_trigger);
}

}  // namespace
}  // namespace tilecheck
