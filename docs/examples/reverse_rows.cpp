// An op that tilecheck does not have: it reverses each row of a row-major, interleaved tensor.

#include <algorithm>
#include <tilecheck/custom_op.hpp>

using namespace tilecheck;

namespace {

constexpr CbIndex kRows = 0;
constexpr CbIndex kReversed = 1;

// `split_work` gives each core its first row as argument 0, and its count as argument 1.
Task reader(Kernel& kernel, const TensorSpec& spec) {
  const Accessor input{spec, kernel.common_args()[0]};
  for (int64_t row = kernel.arg(0); row < kernel.arg(0) + kernel.arg(1); ++row) {
    const int64_t page = co_await kernel.reserve_back(kRows);
    kernel.noc_read(input.at(spec.locate_page(row, 0)), page, spec.sizes().page_bytes);
    kernel.read_barrier();
    kernel.push_back(kRows);
  }
}

Task compute(Kernel& kernel, int64_t width) {
  for (int64_t left = kernel.arg(1); left > 0; --left) {
    const int64_t from = co_await kernel.wait_front(kRows);
    const int64_t to = co_await kernel.reserve_back(kReversed);
    const auto row = kernel.read_l1(from, 4 * width).get_array<uint32_t>(0, width);
    const auto reversed = kernel.write_l1(to, 4 * width).put_array<uint32_t>(0, width);
    std::reverse_copy(row.begin(), row.end(), reversed.begin());
    kernel.pop_front(kRows);
    kernel.push_back(kReversed);
  }
}

Task writer(Kernel& kernel, const TensorSpec& spec) {
  const Accessor output{spec, kernel.common_args()[1]};
  for (int64_t row = kernel.arg(0); row < kernel.arg(0) + kernel.arg(1); ++row) {
    const int64_t page = co_await kernel.wait_front(kReversed);
    kernel.noc_write(page, output.at(spec.locate_page(row, 0)), spec.sizes().page_bytes);
    kernel.write_barrier();
    kernel.pop_front(kReversed);
  }
}

/// Generated chips may align L1 more coarsely than DRAM. No real one does, and the writer relies
/// on that.
bool accepts(const Call& call) { return call.chip.l1_alignment <= call.chip.dram_alignment; }

Program program(const Call& call) {
  // A transfer's two ends must be aligned alike, so each page starts where both memories allow.
  const int64_t alignment = address_alignment(call.chip);
  const int64_t page = (call.output.sizes().page_bytes + alignment - 1) / alignment * alignment;
  return {.circular_buffers = {{"rows", page, 2}, {"reversed", page, 2}},
          .kernels = {{"reader", [call](Kernel& k) { return reader(k, call.inputs[0]); }},
                      {"compute", [call](Kernel& k) { return compute(k, call.output.cols()); }},
                      {"writer", [call](Kernel& k) { return writer(k, call.output); }}},
          .cores = split_work(call.output.rows(), call.chip.grid)};
}

Element reference(const Step& /*step*/, const std::vector<Values>& inputs, const Ints& index) {
  Ints mirrored = index;
  mirrored.back() = inputs[0].shape().back() - 1 - index.back();
  return {inputs[0].at(mirrored)};
}

}  // namespace

int main(int argc, char** argv) {
  return run_command({.dtypes = {DType::float32, DType::int32},
                      .layouts = {Layout::row_major},
                      .memory_layouts = {MemoryLayout::interleaved},
                      .accepts = accepts,
                      .program = program,
                      .reference = reference,
                      .signature = {.name = "reverse_rows", .inputs = {"... W"}}},
                     argc, argv);
}
