#include "tensix/ops/lines.hpp"

#include <algorithm>

#include "tensix/ops/transfer.hpp"

namespace tilecheck {
namespace {

// They follow the places of Line.
constexpr CbIndex kAhead = 3;
constexpr CbIndex kReadScratch = 4;
constexpr CbIndex kWriteScratch = 5;

struct LineConfig {
  CallSpecs tensors;
  LineBody body;
  /// The lines that are worth a core.
  int64_t band;
};

Task make_lines(Kernel& kernel, const LineConfig& config) {
  const int64_t end =
      std::min((kernel.arg(0) + kernel.arg(1)) * config.band, config.tensors.output->rows());
  Line line(kernel, config.tensors, kernel.arg(0) * config.band, end);
  do config.body(line);
  while (line.advance());
  co_return;
}

Program line_program(const OpCall& call, LineBody body) {
  const Chip& chip = call.device.chip();
  const TensorSpec& lines = *call.output->spec;
  const int64_t band = ceil_div(
      kLineLanes, std::max(lines.cols(), element_count(call.input_shape()) / lines.rows()));
  int64_t read_bytes = 0;
  for (const DeviceTensor& input : call.inputs)
    read_bytes = std::max(read_bytes, loader_scratch_bytes(*input->spec, chip, kLineLanes));
  Program program{.cores = split_work(ceil_div(lines.rows(), band), chip.grid)};
  program.add_scratch("operand", kLineLanes * kLaneBytes);
  program.add_scratch("result", kLineLanes * kLaneBytes);
  program.add_scratch("kept", 4 * kLineLanes * kLaneBytes);
  program.add_scratch("rows ahead", std::ssize(call.inputs) * kLineLanes * kLaneBytes);
  program.add_scratch("read scratch", read_bytes);
  program.add_scratch("write scratch", storer_scratch_bytes(lines, chip, kLineLanes));
  const auto config =
      std::make_shared<LineConfig>(LineConfig{CallSpecs(call), std::move(body), band});
  program.kernels.push_back(
      {"worker", [config](Kernel& kernel) { return make_lines(kernel, *config); }});
  return program;
}

/// The lines as the elements of a tensor of `shape`.
View lines_in_place(Shape shape, std::optional<size_t> axis) {
  if (!axis) return plain_view(0, shape);
  const auto place = static_cast<ptrdiff_t>(*axis);
  std::rotate(shape.begin() + place, shape.begin() + place + 1, shape.end());
  View view = plain_view(0, shape);
  std::rotate(view.axes.begin() + place, view.axes.end() - 1, view.axes.end());
  return view;
}

}  // namespace

void Line::load_rect(const View& view, const Rect& rect, int64_t address) const {
  tilecheck::load(kernel_, {*tensors_.inputs[view.input], kernel_.common_args()[view.input]}, view,
                  rect, address, kReadScratch);
}

void Line::load(Place place, const View& view, int64_t first, int64_t count, int64_t at) const {
  const int64_t length = view.axes.back().extent;
  const int64_t to = kernel_.scratch_address(place) + at * kLaneBytes;
  if (length > kLineLanes) return load_rect(view, {index_, 1, first, count}, to);
  const int64_t address =
      kernel_.scratch_address(kAhead) + static_cast<int64_t>(view.input) * kLineLanes * kLaneBytes;
  Rect& rows = ahead_.at(view.input);
  if (index_ >= rows.row_end()) {
    rows = {index_, std::min(kLineLanes / length, end_ - index_), 0, length};
    load_rect(view, rows, address);
  }
  kernel_.copy_l1(address + ((index_ - rows.row) * length + first) * kLaneBytes, to,
                  count * kLaneBytes);
}

void Line::load_row(Place place, const View& view, int64_t row, int64_t first,
                    int64_t count) const {
  load_rect(view, {row, 1, first, count}, kernel_.scratch_address(place));
}

ConstLanes Line::get(Place place, int64_t count) const {
  kernel_.spend(static_cast<double>(count) / kernel_.chip().lanes_per_cycle);
  return kernel_.read_l1(kernel_.scratch_address(place), count * kLaneBytes)
      .get_array<uint32_t>(0, count);
}

void Line::store(int64_t first, int64_t count) const {
  tilecheck::store(kernel_, {*tensors_.output, kernel_.common_args()[tensors_.output_arg()]},
                   {index_, 1, first, count}, kernel_.scratch_address(result), kWriteScratch);
}

void launch_lines(const OpCall& call, std::optional<size_t> axis,
                  const std::function<LineBody()>& describe) {
  const Shape& shape = call.output_shape();
  if (shape.empty()) axis.reset();
  const int64_t length = axis ? shape[*axis] : 1;
  const DType dtype = is_float(call.output->spec->dtype()) ? DType::float32 : DType::uint32;
  const DeviceTensor lines = call.device.allocate("lines of " + call.output->name,
                                                  {{element_count(shape) / length, length}, dtype});
  const OpCall first = call.with(call.inputs, lines);
  launch(first, "lines", {}, [&] { return line_program(first, describe()); });
  launch_movement(call.with({lines}, call.output), [&] { return lines_in_place(shape, axis); });
  call.device.release_temporary(lines);
}

}  // namespace tilecheck
