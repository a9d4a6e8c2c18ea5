// Inputs say what each thread does to the NoC's registers, the buffers' counters, L1 and the
// coprocessor. They are assembled into code, so nearly every input gets that far.

#include <fuzzer/FuzzedDataProvider.h>

#include "fuzz/chip_harness.hpp"

using namespace tilecheck;
using namespace tilecheck::fuzz;

namespace {

constexpr uint32_t kAddress = 5;
constexpr uint32_t kValue = 6;
constexpr uint32_t kStore = kValue << 20 | kAddress << 15 | 0x2023;
constexpr uint32_t kLoad = kAddress << 15 | 7 << 7 | 0x2003;
constexpr uint32_t kBackIfUnequal = 0xfe63'9ee3;

uint32_t take_value(FuzzedDataProvider& input) {
  const auto kind = input.ConsumeIntegral<uint8_t>();
  if (kind < 64) return input.ConsumeIntegral<uint32_t>();
  return (kind < 160 ? kTellingValues[kind % kTellingValues.size()] : 0) +
         input.ConsumeIntegral<uint8_t>();
}

uint32_t take_address(FuzzedDataProvider& input) {
  const auto kind = input.ConsumeIntegral<uint8_t>();
  const uint32_t noc = 0xffb2'0000 + (kind % 2 << 16);
  if (kind < 128) return noc + 4 * (kind / 2 % 18);
  if (kind < 192) return noc + 0x200 + 4 * (input.ConsumeIntegral<uint8_t>() % 48);
  if (kind < 224) return kPopsRegister + 4 * (kind % 2) + 0x1000 * (kind / 2 % 3);
  return take_value(input) & ~3U;
}

void add_action(FuzzedDataProvider& input, uint8_t kind, Code& code) {
  if (kind == 0) {
    for (uint32_t argument = 10; argument < 17; ++argument)
      add_constant(code, argument, take_value(input));
    return add_service(code, static_cast<metal::Service>(input.ConsumeIntegral<uint8_t>() % 16));
  }
  add_constant(code, kAddress, take_address(input));
  add_constant(code, kValue, take_value(input));
  code.push_back(kind < 3 ? kLoad : kStore);
  if (kind == 1) code.push_back(kBackIfUnequal);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kMostActions = 200;
  FuzzedDataProvider input(data, size);
  const auto seed = input.ConsumeIntegral<uint8_t>();
  std::array<Code, metal::kThreadsPerCore> codes;
  for (size_t i = 0; i < kMostActions && input.remaining_bytes() > 0; ++i) {
    const auto choice = input.ConsumeIntegral<uint8_t>();
    add_action(input, choice % 8, codes[choice / 8 % codes.size()]);
  }
  run_on_a_chip(std::move(codes), seed);
  return 0;
}
