#include <fmt/format.h>

#include "properties/ops/declared.hpp"
#include "properties/ops/declared_oracles.hpp"
#include "ref/ops/measured.hpp"

namespace tilecheck {
namespace {

/// A few samples may understate an element's scatter, so a result fails only after many.
constexpr int64_t kFewSamples = 2;
constexpr int64_t kManySamples = 24;

HostTensor as_dtype(const HostTensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  HostTensor converted{tensor.shape, dtype, tensor.words};
  for (size_t i = 0; i < converted.words.size(); ++i)
    converted.words[i] = as_word(static_cast<float>(tensor.value(i)));
  return converted;
}

std::optional<size_t> first_unmet(const ref::Expected& expected, const HostTensor& got) {
  if (got.shape != expected.nearest.shape) return 0;
  for (size_t i = 0; i < got.words.size(); ++i) {
    if (!expected.accepts(i, got.words[i])) return i;
  }
  return std::nullopt;
}

bool are_met(const std::vector<ref::Expected>& expected, const std::vector<HostTensor>& got) {
  for (size_t i = 0; i < got.size(); ++i) {
    if (first_unmet(expected[i], got[i]) || expected[i].overall_objection(got[i])) return false;
  }
  return true;
}

std::vector<const HostTensor*> pointers_to(const std::vector<HostTensor>& tensors) {
  std::vector<const HostTensor*> pointers;
  pointers.reserve(tensors.size());
  for (const HostTensor& tensor : tensors) pointers.push_back(&tensor);
  return pointers;
}

class DeclaredJudge {
 public:
  DeclaredJudge(const Step& step, HostTensors inputs, Arithmetic arithmetic)
      : step_(step),
        declaration_(*declaration_of(step.op)),
        inputs_(inputs),
        arithmetic_(arithmetic) {}

  DeclaredExpectation judge(HostTensors results) {
    if (!declaration_.has_reference) return {.doubt = "it has no reference, and no twin of it ran"};
    if (const DeclaredInput* stray = input_out_of_range())
      return {.doubt = stray->name + " holds values that its declaration rules out"};
    for (const HostTensor* result : results) dtypes_.push_back(result->dtype);
    DeclaredExpectation outcome{bounds(kFewSamples)};
    if (outcome.expected.empty())
      return {.doubt = "`accepts` turns the call down, or its reference would take too long"};
    if (outcome.expected.size() != results.size()) {
      throw DeclarationMistake(fmt::format("{}: `reference` gives {} results, and the call has {}",
                                           declaration_.place, outcome.expected.size(),
                                           results.size()));
    }
    for (size_t i = 0; i < results.size(); ++i)
      outcome.got.push_back(as_dtype(*results[i], outcome.expected[i].nearest.dtype));
    const bool is_right = passes(outcome.expected, outcome.got);
    if (declaration_.is_in_catalogue) hear_the_golden(outcome, is_right);
    return outcome;
  }

  /// A result whose dtype is not known is taken to have the inputs' own.
  std::vector<ref::Expected> bounds(int64_t samples) const {
    std::optional<Measurement> measurement = declaration_.declarer->measure(
        step_, inputs_, {ref::rounding_unit(inputs_, arithmetic_), samples});
    std::vector<ref::Expected> expected;
    for (size_t i = 0; measurement && i < measurement->results.size(); ++i) {
      MeasuredResult& result = measurement->results[i];
      // Integers are first held to the one answer.
      if (result.is_integer && samples == kFewSamples) result.scatter.clear();
      const DType dtype = i < dtypes_.size()  ? dtypes_[i]
                          : result.is_integer ? DType::int32
                                              : main_dtype();
      expected.push_back(
          ref::expected_of({*measurement, inputs_, arithmetic_, declaration_.is_exact}, i, dtype));
    }
    return expected;
  }

 private:
  DType main_dtype() const {
    const auto found = std::ranges::find_if(inputs_, is_float, &HostTensor::dtype);
    return found == inputs_.end() ? DType::float32 : (*found)->dtype;
  }

  const DeclaredInput* input_out_of_range() const {
    std::vector<Shape> shapes;
    for (const HostTensor* input : inputs_) shapes.push_back(input->shape);
    const DeclaredCall call = nearest_call(step_, shapes);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!keeps_to_its_range(*inputs_[i], *call.inputs[i], call.numbers)) return call.inputs[i];
    }
    return nullptr;
  }

  /// Leaves in `expected` what the results were finally held to.
  bool passes(std::vector<ref::Expected>& expected, const std::vector<HostTensor>& got) const {
    if (are_met(expected, got)) return true;
    for (size_t i = 0; i < got.size(); ++i) {
      if (got[i].shape != expected[i].nearest.shape) return false;
    }
    const std::vector<bool> allowed =
        declaration_.declarer->allows(step_, inputs_, pointers_to(got));
    const auto is_met_with_others = [&] {
      for (size_t i = 0; i < got.size(); ++i) {
        if (allowed.at(i)) expected[i] = {got[i]};
      }
      return are_met(expected, got);
    };
    if (is_met_with_others()) return true;
    if (!declaration_.is_exact) expected = bounds(kManySamples);
    return is_met_with_others();
  }

  /// Empty unless it gives as many values as the reference.
  std::vector<HostTensor> golden_results(const std::vector<ref::Expected>& expected) const {
    Measurement golden{declaration_.declarer->golden(step_, inputs_)};
    if (golden.results.size() != expected.size()) return {};
    std::vector<HostTensor> results;
    for (size_t i = 0; i < expected.size(); ++i) {
      const HostTensor& like = expected[i].nearest;
      MeasuredResult& result = golden.results[i];
      if (result.values.size() != like.words.size() || is_block_float(like.dtype)) return {};
      result.shape = like.shape;
      result.is_integer = !is_float(like.dtype);
      results.push_back(
          ref::expected_of({golden, inputs_, arithmetic_, true}, i, like.dtype).nearest);
    }
    return results;
  }

  void hear_the_golden(DeclaredExpectation& outcome, bool is_right) const {
    // It works in float32, so only a coarser op's bounds are fair to it.
    if (is_right && main_dtype() != DType::bfloat16) return;
    const std::vector<HostTensor> golden = golden_results(outcome.expected);
    if (golden.empty()) return;
    std::vector<ref::Expected> expected = is_right ? outcome.expected : bounds(kFewSamples);
    for (ref::Expected& each : expected) each.zero_has_either_sign = true;
    const bool agrees = passes(expected, golden);
    if (!is_right) {
      outcome.golden_says =
          agrees ? "TT-NN's golden function agrees with the reference, so the op is wrong"
                 : "TT-NN's golden function differs from the reference too";
    }
    for (size_t i = 0; is_right && !agrees && i < golden.size() && !outcome.wrong_golden; ++i) {
      const std::optional<size_t> at = first_unmet(expected[i], golden[i]);
      if (!at) continue;
      outcome.wrong_golden = {
          .kind = FindingKind::wrong_golden,
          .message =
              fmt::format("TT-NN's golden function gives {:g} for {}{}. The op gives {:g} and the "
                          "reference {:g}, so the golden function is wrong",
                          golden[i].value(*at), step_.out[i],
                          to_text(coordinates_of(static_cast<int64_t>(*at), golden[i].shape)),
                          outcome.got[i].value(*at), expected[i].nearest.value(*at))};
    }
  }

  const Step& step_;
  const Declaration& declaration_;
  HostTensors inputs_;
  Arithmetic arithmetic_;
  std::vector<DType> dtypes_;
};

}  // namespace

DeclaredExpectation expect_declared(const Step& step, HostTensors inputs, HostTensors results,
                                    Arithmetic arithmetic) {
  return DeclaredJudge(step, inputs, arithmetic).judge(results);
}

std::vector<ref::Expected> declared_bounds(const Step& step, HostTensors inputs,
                                           Arithmetic arithmetic) {
  if (!declaration_of(step.op)->has_reference) return {};
  return DeclaredJudge(step, inputs, arithmetic).bounds(kManySamples);
}

}  // namespace tilecheck
