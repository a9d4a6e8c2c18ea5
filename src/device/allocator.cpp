#include "device/allocator.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "tensor/arithmetic.hpp"

namespace tilecheck {

BankAllocator::BankAllocator(int64_t base, int64_t end, int64_t alignment)
    : base_(round_up(base, alignment)), end_(round_down(end, alignment)), alignment_(alignment) {}

template <class Visitor>
void BankAllocator::for_each_gap(const Visitor& visit) const {
  int64_t begin = base_;
  for (const auto& [address, size] : blocks_) {
    visit(begin, address);
    begin = address + size;
  }
  visit(begin, end_);
}

int64_t BankAllocator::reservation(int64_t pages, int64_t page_bytes, int64_t page_alignment,
                                   int64_t banks) const {
  return round_up(ceil_div(pages, banks) * round_up(page_bytes, page_alignment), alignment_);
}

std::optional<int64_t> BankAllocator::allocate(int64_t bytes, bool bottom_up, int64_t floor) {
  invariant(bytes > 0 && bytes % alignment_ == 0, "a request is a reservation");
  std::optional<int64_t> address;
  for_each_gap([&](int64_t begin, int64_t end) {
    if (end - begin >= bytes && !(bottom_up && address)) address = bottom_up ? begin : end - bytes;
  });
  if (!address || *address < floor) return std::nullopt;
  blocks_[*address] = bytes;
  return address;
}

void BankAllocator::free(int64_t address) {
  invariant(blocks_.erase(address) == 1, "only an allocated block is freed");
}

int64_t BankAllocator::used() const {
  int64_t total = 0;
  for (const auto& block : blocks_) total += block.second;
  return total;
}

int64_t BankAllocator::largest_free() const {
  int64_t largest = 0;
  for_each_gap([&](int64_t begin, int64_t end) { largest = std::max(largest, end - begin); });
  return largest;
}

std::optional<int64_t> BankAllocator::lowest_occupied() const {
  if (blocks_.empty()) return std::nullopt;
  return blocks_.begin()->first;
}

}  // namespace tilecheck
