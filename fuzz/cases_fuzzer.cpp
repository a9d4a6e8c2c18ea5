// Inputs are case files. The mutator edits the case and not its text, so every readable corpus
// file is a seed and nearly every input runs.

#include "fuzz/harness.hpp"
#include "properties/ops/generate.hpp"
#include "properties/ops/oracles.hpp"

using namespace tilecheck;

namespace {

std::optional<Case> program_in(const uint8_t* data, size_t size) {
  std::optional<Case> test_case = fuzz::case_in(data, size);
  return test_case && test_case->world() == WorldKind::ops && !test_case->is_empty() ? test_case
                                                                                     : std::nullopt;
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Choices choices(seed);
  return fuzz::put_case(mutate(choices, program_in(data, size).value_or(Case{})), data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size, uint8_t* out,
                                            size_t room, unsigned seed) {
  Choices choices(seed);
  return fuzz::put_case(cross(choices, program_in(first, first_size).value_or(Case{}),
                              program_in(second, second_size).value_or(Case{})),
                        out, room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::optional<Case> test_case = program_in(data, size);
  if (!test_case) return -1;
  // A large seed is run as the mutator will see it, so that it earns its place in the corpus.
  test_case = scaled_to_fit(std::move(*test_case));

  if (!is_fuzzable(*test_case) || check_usage(*test_case)) return -1;
  const auto twin = std::span(kAllTwins).subspan(test_case->ops().timing_seed % kAllTwins.size(),
                                                 test_case->ops().timing_seed % 4 == 0 ? 1 : 0);
  fuzz::run_case(*test_case, twin);
  return 0;
}
