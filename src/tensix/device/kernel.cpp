#include "tensix/device/kernel.hpp"

#include <fmt/format.h>

#include "tensix/device/launch_state.hpp"
#include "tensix/device/program.hpp"

namespace tilecheck {

std::string to_text(CallSite source) {
  const std::string_view path = source.file_name();
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), source.line());
}

Kernel::Kernel(LaunchState& state, size_t index)
    : state_(&state),
      index_(index),
      slot_(index / state.program.kernels.size()),
      work_(&state.program.cores[slot_]),
      reads_{decltype(reads_.transfers)(&state.arena)},
      writes_{decltype(writes_.transfers)(&state.arena)} {}

bool Kernel::has(Fault fault) const { return state_->launch.faults.has(fault); }
const Chip& Kernel::chip() const { return state_->chip; }
std::span<const uint32_t> Kernel::common_args() const { return state_->launch.common_args; }
int64_t Kernel::scratch_address(CbIndex cb) const { return state_->cb_addresses.at(cb); }
int64_t Kernel::page_bytes(CbIndex cb) const {
  return state_->program.circular_buffers.at(cb).page_bytes;
}

std::string Kernel::label() const {
  const auto& kernels = state_->program.kernels;
  return fmt::format("{} on {}", kernels[index_ % kernels.size()].name,
                     state_->bank_name(BufferType::l1, core()));
}

void Kernel::fail(FindingKind kind, std::string detail, const std::string& what, CallSite source,
                  std::optional<int64_t> address, std::string buffer) const {
  const auto& kernels = state_->program.kernels;
  // Many ops share a kernel, so its file says more of the cause than the op does.
  const std::string place = to_text(source);
  throw DeviceFault{
      {.kind = kind,
       .op = place.substr(0, place.find('.')),
       .detail = std::move(detail),
       .message = fmt::format("{}'s {} {} ({})", state_->program.name, label(), what, place),
       .core = state_->bank_name(BufferType::l1, core()),
       .kernel = kernels[index_ % kernels.size()].name,
       .buffer = std::move(buffer),
       .address = address,
       .source = place}};
}

void Window::fail(int64_t offset, int64_t count, bool is_write) const {
  const int64_t address = address_ + offset;
  if (!inside(offset, count)) {
    kernel_->fail(
        FindingKind::out_of_bounds, "window",
        fmt::format("touches {} bytes at offset {} of a {}-byte range", count, offset, size_),
        source_, address);
  }
  if (is_write) {
    kernel_->fail(FindingKind::out_of_bounds, "read_only",
                  "writes to a range that it opened for reading", source_, address);
  }
  kernel_->fail(
      FindingKind::uninitialised, "operand",
      fmt::format("uses {} bytes at {:#x}, some of them padding or never written", count, address),
      source_, address);
}

}  // namespace tilecheck
