#include "device/program.hpp"

#include "tensor/arithmetic.hpp"

namespace tilecheck {

std::vector<int64_t> circular_buffer_addresses(const Program& program, const Chip& chip) {
  // Lanes are read in place, whatever small alignment the case asks for.
  const int64_t alignment = std::max<int64_t>(address_alignment(chip), 16);
  std::vector<int64_t> addresses;
  addresses.reserve(program.circular_buffers.size() + 1);
  int64_t end = chip.l1_unreserved_base;
  for (const CircularBufferSpec& buffer : program.circular_buffers) {
    addresses.push_back(round_up(end, alignment));
    end = addresses.back() + buffer.page_bytes * buffer.pages;
  }
  addresses.push_back(end);
  return addresses;
}

}  // namespace tilecheck
