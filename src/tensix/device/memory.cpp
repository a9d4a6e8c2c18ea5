#include "tensix/device/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <tuple>
#include <utility>

#include "core/random.hpp"
#include "tensix/tensor/arithmetic.hpp"

namespace tilecheck {
namespace {

constexpr int64_t kGrowthStep = 256 << 10;
constexpr int64_t kKeptBankBytes = 4 << 20;
constexpr int64_t kTrimsBetweenFreshStarts = 1 << 15;

/// Any half of it is a run of garbage. With a size that it knows, GCC would copy by `rep movs`.
const std::vector<std::byte>& garbage() {
  static const auto table = [] {
    std::vector<std::byte> bytes(8192);
    Random random(0);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.next());
    return bytes;
  }();
  return table;
}

}  // namespace

void Memory::Unmap::operator()(std::byte* pages) const { munmap(pages, size); }

void Memory::Bank::grow(size_t bytes) {
  shadow.resize(bytes / 64 + 2);
  void* pages =
      data ? mremap(data.get(), size(), bytes, MREMAP_MAYMOVE)
           : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  std::ignore = data.release();
  data = {static_cast<std::byte*>(pages), Unmap{bytes}};
}

void Memory::scramble(BufferType type, int64_t bank, int64_t address, int64_t count,
                      uint64_t seed) {
  if (count == 0) return;
  std::vector<Bank>& banks = banks_[static_cast<size_t>(type)];
  if (bank >= std::ssize(banks)) banks.resize(bank + 1);
  Bank& found = banks[bank];
  found.reached = std::max(found.reached, address + count);
  if (found.reached > found.size()) found.grow(round_up(found.reached, kGrowthStep));
  const Bytes range = at(type, bank, address);
  range.undefine(count);
  Random random(seed + kGoldenGamma * (bank << 32 | address));
  const std::vector<std::byte>& table = garbage();
  const int64_t run = std::ssize(table) / 2;
  for (int64_t done = 0; done < count; done += run)
    std::memcpy(range.data + done, &table[random.below(run)], std::min(run, count - done));
}

void Memory::trim() {
  // Rare cases reach deep into L1, so over millions of them every bank would come to be backed.
  if (++trims_ % kTrimsBetweenFreshStarts == 0) banks_ = {};
  for (std::vector<Bank>& banks : banks_) {
    for (Bank& bank : banks) {
      if (bank.size() > std::exchange(bank.reached, 0) + kKeptBankBytes) bank = {};
    }
  }
}

}  // namespace tilecheck
