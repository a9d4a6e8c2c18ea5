// The simulator's parts on their own, with the sanitizer on as always.

#include <benchmark/benchmark.h>

#include <algorithm>

#include "case/case_file.hpp"
#include "case/step.hpp"
#include "case/validate.hpp"
#include "core/vectorised.hpp"
#include "tensix/device/device.hpp"
#include "tensix/device/kernel.hpp"
#include "tensix/device/program.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck {
namespace {

constexpr const char* kLargeCase = TILECHECK_LARGE_CASES "/scalar_multiply_activation.json";

DeviceTensor upload(Device& device, const TensorType& type, const Data& data = {}) {
  DeviceTensor tensor = device.allocate("x", type);
  device.write(tensor, [&] { return host_values(data, type.shape, type.dtype); });
  device.finish();
  return tensor;
}

/// Allocating the result and filling it with garbage count too. With the argument 0 it lands in
/// host memory that an earlier run has touched, and with 1 in memory that is new to the process.
void large_multiply(benchmark::State& state) {
  const Case test_case = load_case(kLargeCase);
  const Plan& plan = test_case.plan();
  Memory memory;
  bool warm = false;
  const auto multiply = [&](bool timed) {
    if (state.range(0) != 0) memory = {};
    Device device(plan.chip, memory, {}, 1);
    const DeviceTensor input = upload(device, plan.type(0), test_case.ops().steps[0].data);
    if (timed) state.ResumeTiming();
    function_of(Op::multiply)(
        {device, test_case.ops().steps[1], {input}, device.allocate("y", plan.type(1))});
    device.finish();
  };
  while (state.KeepRunning()) {
    state.PauseTiming();
    if (!std::exchange(warm, true)) multiply(false);
    multiply(true);
  }
}

/// Of the same input, with the same argument.
void large_memcpy(benchmark::State& state) {
  const Plan plan = load_case(kLargeCase).plan();
  const size_t bytes = bytes_for(plan.type(0).dtype, element_count(plan.type(0).shape));
  const std::vector<char> from(bytes, 1);
  std::vector<char> touched(bytes, 2);
  while (state.KeepRunning()) {
    const auto fresh = std::make_unique_for_overwrite<char[]>(state.range(0) != 0 ? bytes : 0);
    char* to = state.range(0) != 0 ? fresh.get() : touched.data();
    benchmark::DoNotOptimize(std::memcpy(to, from.data(), bytes));
    benchmark::ClobberMemory();
  }
}

/// Up and down again, at each vector width that the processor has.
void host_transfer(benchmark::State& state, DType dtype, Layout layout) {
  const VectorWidth widest = vector_width;
  const auto width = static_cast<VectorWidth>(state.range(0));
  if (width > widest) return state.SkipWithError("this processor lacks the width");
  Memory memory;
  Device device(chip_of({}), memory, {}, 1);
  const DeviceTensor tensor = upload(device, {{100, 100}, dtype, layout});
  HostTensor values = copy_from_device(memory, *tensor).values;
  vector_width = width;
  while (state.KeepRunning()) {
    copy_to_device(memory, values, *tensor);
    values = copy_from_device(memory, *tensor).values;
  }
  vector_width = widest;
  state.SetItemsProcessed(state.iterations() * std::ssize(values.words));
}

Task read_words(Kernel& kernel, int64_t address, int64_t reads) {
  for (int64_t i = 0; i < reads; ++i) {
    kernel.noc_read({BufferType::dram, 0, address}, kernel.scratch_address(0) + 32 * (i % 32), 32);
    if (i % 32 == 31) kernel.read_barrier();
  }
  co_return;
}

/// One kernel on each of some cores, making some checked transfers. With none, this is what
/// coroutine frames, clocks and garbage cost.
void launch(benchmark::State& state) {
  const int64_t cores = state.range(0);
  const int64_t reads = state.range(1);
  Memory memory;
  while (state.KeepRunning()) {
    Device device(chip_of({}), memory, {}, 1);
    const DeviceTensor input = upload(device, {{16}});
    const auto build = [&] {
      Program program{.name = "bench", .cores = split_work(cores, device.chip().grid)};
      program.add_scratch("words", 1024);
      program.kernels.push_back({"reader", [address = input->address, reads](Kernel& kernel) {
                                   return read_words(kernel, address, reads);
                                 }});
      return program;
    };
    device.launch({}, build, {.inputs = {input}, .output = device.allocate("y", {{16}})});
    device.finish();
  }
  state.SetItemsProcessed(state.iterations() * cores * std::max<int64_t>(reads, 1));
}

BENCHMARK(large_multiply)->Arg(0)->Arg(1)->Iterations(3)->Unit(benchmark::kMillisecond);
BENCHMARK(large_memcpy)->Arg(0)->Arg(1)->Iterations(10)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(host_transfer, bfloat16_rows, DType::bfloat16, Layout::row_major)
    ->DenseRange(0, 2);
BENCHMARK_CAPTURE(host_transfer, bfloat16_tiles, DType::bfloat16, Layout::tile)->DenseRange(0, 2);
BENCHMARK_CAPTURE(host_transfer, bfloat8_tiles, DType::bfloat8_b, Layout::tile)->DenseRange(0, 2);
BENCHMARK(launch)->ArgNames({"cores", "reads"})->Args({64, 0})->Args({1, 3200});

}  // namespace
}  // namespace tilecheck
