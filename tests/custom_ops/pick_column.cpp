// An op with attributes and a result shape of its own. It takes column `at` of a row-major matrix.
// The kernel wrongly takes column 0 if `odd` is set and `at` is 3.

#include <tilecheck/custom_op.hpp>

using namespace tilecheck;

namespace {

Task copy(Kernel& kernel, const Call& call) {
  const Accessor input{call.inputs[0], kernel.common_args()[0]};
  const Accessor output{call.output, kernel.common_args()[1]};
  const auto at = static_cast<int64_t>(call.step.attributes.at("at"));
  const int64_t column = at == 3 && call.step.attributes.at("odd") != 0 ? 0 : at;
  const int64_t page = co_await kernel.reserve_back(0);
  for (int64_t row = 0; row < call.output.rows(); ++row) {
    kernel.noc_read(input.at(call.inputs[0].locate_page(row, 0)), page, 32);
    kernel.read_barrier();
    if (column > 0) kernel.copy_l1(page + 4 * column, page, 4);
    kernel.noc_write(page, output.at(call.output.locate_page(row, 0)), 4);
    kernel.write_barrier();
  }
  kernel.push_back(0);
  co_await kernel.wait_front(0);
  kernel.pop_front(0);
}

}  // namespace

int main(int argc, char** argv) {
  using Attribute = CustomOp::Attribute;
  return run_command(
      {.dtypes = {DType::int32},
       .layouts = {Layout::row_major},
       .memory_layouts = {MemoryLayout::interleaved},
       .accepts =
           [](const Call& call) { return call.chip.l1_alignment <= call.chip.dram_alignment; },
       .program =
           [](const Call& call) {
             return Program{
                 .circular_buffers = {{"row", std::max<int64_t>(address_alignment(call.chip), 32),
                                       1}},
                 .kernels = {{"copy", [call](Kernel& k) { return copy(k, call); }}},
                 .cores = split_work(1, call.chip.grid)};
           },
       .reference =
           [](const Step& step, const std::vector<Values>& inputs, const Ints& index) {
             return Element{
                 inputs[0].at({index[0], static_cast<int64_t>(step.attributes.at("at"))})};
           },
       .signature = {.name = "pick_column",
                     .inputs = {"H 8"},
                     .attributes = {{"at", Attribute::count, 0, 7}, {"odd", Attribute::flag}},
                     .result_shape =
                         [](const Step&, const std::vector<Shape>& inputs) {
                           return Shape{inputs[0][0], 1};
                         }}},
      argc, argv);
}
