// The stages of a generated case, over the same 2,000 cases of the `values` property.

#include <benchmark/benchmark.h>

#include "backend/choice.hpp"
#include "properties/engine/property.hpp"

namespace tilecheck {
namespace {

constexpr size_t kCases = 2000;

Case drawn(uint64_t seed) {
  static const Scope scope;
  return draw_case(all_properties()[0], scope, seed % kCases);
}

template <class Stage>
void over_cases(benchmark::State& state, const Stage& stage) {
  std::vector<Case> cases;
  cases.reserve(kCases);
  for (uint64_t seed = 0; seed < kCases; ++seed) cases.push_back(drawn(seed));
  const std::unique_ptr<Backend> simulator = make_simulator();
  while (state.KeepRunningBatch(kCases)) {
    for (const Case& test_case : cases) benchmark::DoNotOptimize(stage(test_case, *simulator));
  }
}

void case_generate(benchmark::State& state) {
  uint64_t seed = 0;
  while (state.KeepRunning()) benchmark::DoNotOptimize(drawn(seed++));
}

void case_validate(benchmark::State& state) {
  over_cases(state, [](const Case& test_case, Backend&) { return validate(test_case.ops()); });
}

void case_simulate(benchmark::State& state) {
  over_cases(state, [](const Case& test_case, Backend& simulator) {
    return simulator.run(test_case, {});
  });
}

void case_simulate_and_judge(benchmark::State& state) {
  over_cases(state, [](const Case& test_case, Backend& simulator) {
    return judge(test_case, simulator, {.twins = {}});
  });
}

/// All that a case pays for a fresh device.
void device_reset(benchmark::State& state) {
  const Case empty;
  const std::unique_ptr<Backend> simulator = make_simulator();
  while (state.KeepRunning()) benchmark::DoNotOptimize(simulator->run(empty, {}));
}

BENCHMARK(case_generate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_validate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_simulate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_simulate_and_judge)->Unit(benchmark::kMicrosecond);
BENCHMARK(device_reset)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace tilecheck
