#include "tensix/device/allocator.hpp"

#include <algorithm>
#include <ranges>

#include "core/error.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {

BankAllocator::BankAllocator(int64_t base, int64_t end, int64_t alignment) : alignment_(alignment) {
  const int64_t first = round_up(base, alignment);
  gaps_[first] = round_down(end, alignment) - first;
}

int64_t BankAllocator::reservation(int64_t pages, int64_t page_bytes, int64_t page_alignment,
                                   int64_t banks) const {
  return round_up(ceil_div(pages, banks) * round_up(page_bytes, page_alignment), alignment_);
}

std::optional<int64_t> BankAllocator::allocate(int64_t bytes, bool bottom_up, int64_t floor) {
  invariant(bytes > 0 && bytes % alignment_ == 0, "a request is a reservation");
  const auto first_fit = [&](auto gaps) {
    const auto gap = std::ranges::find_if(gaps, [&](const auto& it) { return it.second >= bytes; });
    return gap == gaps.end() ? std::nullopt : std::optional(*gap);
  };
  const auto gap =
      bottom_up ? first_fit(std::views::all(gaps_)) : first_fit(std::views::reverse(gaps_));
  if (!gap) return std::nullopt;
  const auto [begin, size] = *gap;
  const int64_t address = bottom_up ? begin : begin + size - bytes;
  if (address < floor) return std::nullopt;
  gaps_.erase(begin);
  if (size > bytes) gaps_[bottom_up ? begin + bytes : begin] = size - bytes;
  blocks_[address] = bytes;
  used_ += bytes;
  return address;
}

void BankAllocator::free(int64_t address) {
  auto block = blocks_.extract(address);
  invariant(!block.empty(), "only an allocated block is freed");
  used_ -= block.mapped();
  if (const auto after = gaps_.extract(address + block.mapped())) block.mapped() += after.mapped();
  const auto gap = gaps_.insert(std::move(block)).position;
  if (gap == gaps_.begin()) return;
  if (auto& [begin, size] = *std::prev(gap); begin + size == address) {
    size += gap->second;
    gaps_.erase(gap);
  }
}

int64_t BankAllocator::largest_free() const {
  int64_t largest = 0;
  for (const auto& [address, size] : gaps_) largest = std::max(largest, size);
  return largest;
}

std::optional<int64_t> BankAllocator::lowest_occupied() const {
  if (blocks_.empty()) return std::nullopt;
  return blocks_.begin()->first;
}

}  // namespace tilecheck
