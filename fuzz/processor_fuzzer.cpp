// Inputs are a seed and then RV32 instructions, which start with telling values in their registers.

#include "fuzz/chip_harness.hpp"

using namespace tilecheck;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 5) return -1;
  fuzz::Code code;
  for (uint32_t i = 0; i < fuzz::kTellingValues.size(); ++i)
    fuzz::add_constant(code, 5 + i, fuzz::kTellingValues[i]);
  const size_t start = code.size();
  code.resize(start + (size - 1) / 4);
  std::memcpy(&code[start], data + 1, 4 * (code.size() - start));
  std::array<fuzz::Code, metal::kThreadsPerCore> codes;
  codes[data[0] / 2 % codes.size()] = std::move(code);
  fuzz::run_on_a_chip(std::move(codes), data[0]);
  return 0;
}
