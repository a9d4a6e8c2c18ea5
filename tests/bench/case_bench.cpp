// The stages of a generated case, over the same 2,000 cases of the `values` property.

#include <benchmark/benchmark.h>

#include "backend/simulator.hpp"
#include "properties/rapid.hpp"

namespace tilecheck {
namespace {

constexpr size_t kCases = 2000;

Case drawn(uint64_t seed) {
  static const Scope scope;
  return draw_case(all_properties()[0], scope, seed % kCases);
}

template <class Stage>
void over_cases(benchmark::State& state, const Stage& stage) {
  std::vector<std::pair<Case, Plan>> cases;
  cases.reserve(kCases);
  for (uint64_t seed = 0; seed < kCases; ++seed)
    cases.emplace_back(drawn(seed), validate(drawn(seed)));
  const std::unique_ptr<Backend> simulator = make_simulator();
  while (state.KeepRunningBatch(kCases)) {
    for (const auto& [test_case, plan] : cases)
      benchmark::DoNotOptimize(stage(test_case, plan, *simulator));
  }
}

void case_generate(benchmark::State& state) {
  uint64_t seed = 0;
  while (state.KeepRunning()) benchmark::DoNotOptimize(drawn(seed++));
}

void case_validate(benchmark::State& state) {
  over_cases(state,
             [](const Case& test_case, const Plan&, Backend&) { return validate(test_case); });
}

void case_simulate(benchmark::State& state) {
  over_cases(state, [](const Case& test_case, const Plan& plan, Backend& simulator) {
    return simulator.run(test_case, plan, {});
  });
}

void case_simulate_and_judge(benchmark::State& state) {
  over_cases(state, [](const Case& test_case, const Plan& plan, Backend& simulator) {
    return judge(test_case, plan, simulator, {.twins = {}});
  });
}

/// All that a case pays for a fresh device.
void device_reset(benchmark::State& state) {
  const Case empty;
  const Plan plan = validate(empty);
  const std::unique_ptr<Backend> simulator = make_simulator();
  while (state.KeepRunning()) benchmark::DoNotOptimize(simulator->run(empty, plan, {}));
}

BENCHMARK(case_generate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_validate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_simulate)->Unit(benchmark::kMicrosecond);
BENCHMARK(case_simulate_and_judge)->Unit(benchmark::kMicrosecond);
BENCHMARK(device_reset)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace tilecheck
