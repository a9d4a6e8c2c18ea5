// Inputs are case files with a loop kernel. The mutator edits the nest and its transforms.

#include "fuzz/harness.hpp"
#include "properties/loops/generate.hpp"

using namespace tilecheck;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Choices choices(seed);
  return fuzz::put_case(mutate_kernel(choices, fuzz::case_in(data, size).value_or(Case{})), data,
                        room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::optional<Case> test_case = fuzz::case_in(data, size);
  if (!test_case || test_case->world() != WorldKind::loops ||
      !is_fuzzable(test_case->loops().kernel))
    return -1;
  fuzz::run_case(*test_case);
  return 0;
}
