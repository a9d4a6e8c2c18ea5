#include <fmt/format.h>

#include "core/random.hpp"
#include "core/vectorised.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck {
namespace {

constexpr std::array<const char*, 3> kTwinNames{"placement", "schedule", "program_cache"};
constexpr std::array<const char*, 3> kTwinConditions{
    "with every tensor interleaved in DRAM under other alignments", "with the next schedule seed",
    "with the program cache off"};

OpCase twin_of(Twin twin, OpCase test_case) {
  if (twin == Twin::timing) ++test_case.timing_seed;
  if (twin != Twin::placement) return test_case;
  const Chip chip = chip_of(test_case.device);
  test_case.device.l1_alignment = chip.l1_alignment == 16 ? 32 : 16;
  test_case.device.dram_alignment = chip.dram_alignment == 32 ? 64 : 32;
  for (Step& step : test_case.steps) {
    if (signature_of(step.op).only_places()) step.op = Op::to_memory_config;
    if (signature_of(step.op).takes_memory()) step.memory = MemoryConfig{};
  }
  return test_case;
}

/// NaNs count as one value. Each element is hashed with its position, so that the sum vectorises.
uint64_t fingerprint_of(const HostTensor& tensor) {
  return vectorised([words = std::span(tensor.words), floats = is_float(tensor.dtype)] {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < words.size(); ++i) {
      const bool is_nan = floats && (words[i] & 0x7fffffff) > 0x7f800000;
      const uint64_t mixed = (i << 32 | (is_nan ? 0x7fc00000 : words[i])) * kGoldenGamma;
      sum += mixed ^ mixed >> 29;
    }
    return sum;
  });
}

}  // namespace

Fingerprints fingerprints_of(const Run& run) {
  Fingerprints prints;
  for (const auto& [execution, tensor] : run.snapshots) prints[execution] = fingerprint_of(*tensor);
  return prints;
}

std::optional<Finding> check_twin(Twin twin, const Case& test_case, const Fingerprints& first,
                                  Backend& backend) {
  const std::vector<Step>& steps = test_case.ops().steps;
  const Run run =
      backend.run(twin == Twin::no_cache ? test_case : Case(twin_of(twin, test_case.ops())),
                  {.program_cache = twin != Twin::no_cache});
  const char* condition = kTwinConditions.at(static_cast<size_t>(twin));
  if (run.fault) {
    // Other addresses may well collide where the case's own do not.
    if (run.fault->kind == FindingKind::trace_overwrite || run.fault->detail == "queues")
      return std::nullopt;
    Finding finding = *run.fault;
    if (finding.op.empty() && finding.step) finding.op = name_of(steps[*finding.step].op);
    finding.message = fmt::format("{}, {}", condition, finding.message);
    return finding;
  }
  for (const auto& [execution, print] : fingerprints_of(run)) {
    const Step& step = steps[execution.step];
    const auto original = first.find(execution);
    if (original == first.end() || original->second == print) continue;
    // Its partial sums follow the shards, so its last bits do too, and so may all that follows.
    if (twin == Twin::placement && step.op == Op::group_norm) return std::nullopt;
    return Finding{
        .kind = FindingKind::unstable,
        .op = std::string(name_of(step.op)),
        .detail = kTwinNames.at(static_cast<size_t>(twin)),
        .message = fmt::format("{} has other bits {}", step.out[execution.result], condition),
        .step = execution.step,
        .buffer = step.out[execution.result]};
  }
  return std::nullopt;
}

}  // namespace tilecheck
