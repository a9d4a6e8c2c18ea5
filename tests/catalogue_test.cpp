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
    Scope made{.max_elements = kExternalElements,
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
    mean += std::isfinite(values.value(i)) ? std::abs(values.value(i)) / static_cast<double>(values.words.size()) : 0;
  const double wrong = values.value(at) + std::abs(values.value(at)) + (mean > 0 ? mean : 1);
  values.words[at] = is_float(values.dtype) ? as_word(static_cast<float>(wrong)) : values.words[at] + 1;
  return values;
}

bool catches_mistakes(const std::vector<ref::Expected>& results, uint64_t seed) {
  return !results.empty() && std::ranges::all_of(results, [&](const ref::Expected& expected) {
    const HostTensor& right = expected.nearest;
    const HostTensor zeros{right.shape, right.dtype, std::vector<uint32_t>(right.words.size())};
    const bool is_zero = std::ranges::all_of(right.words, [](uint32_t word) { return word << 1 == 0; });
    return would_pass(expected, right) && !expected.lack_of_power() &&
           (is_zero || !would_pass(expected, zeros)) && !would_pass(expected, with_one_wrong(right, seed));
  });
}

class Catalogue : public testing::TestWithParam<size_t> {};
constexpr size_t kCatalogueParts = 2;

TEST_P(Catalogue, EveryOpCatchesZerosAndOneWrongElement) {
  constexpr uint64_t kDraws = 4;
  catalogue_scope();
  ASSERT_GT(device_ops().size(), built_in_ops().size() + 450);
  for (size_t i = built_in_ops().size() + GetParam(); i < device_ops().size(); i += kCatalogueParts) {
    bool caught = false;
    for (uint64_t seed = 0; seed < kDraws && !caught; ++seed)
      caught = catches_mistakes(bounds_of_call(catalogue_call(device_ops()[i], i + 1000 * seed, 1 << 13)), seed);
    EXPECT_TRUE(caught) << name_of(device_ops()[i]);
  }
}

INSTANTIATE_TEST_SUITE_P(Parts, Catalogue, testing::Range<size_t>(0, kCatalogueParts));

}  // namespace
}  // namespace tilecheck
