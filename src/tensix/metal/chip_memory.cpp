#include "tensix/metal/chip_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <new>
#include <utility>

namespace tilecheck::metal {

Bank::Bank(uint32_t position, BufferType kind, uint64_t size, std::string title)
    : index(position), type(kind), bytes(size), name(std::move(title)) {
  void* pages = mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  data = static_cast<uint8_t*>(pages);
  marks = data + bytes;
}

Bank::~Bank() { munmap(data, 2 * bytes); }

uint32_t Bank::word_at(uint32_t address) const {
  uint32_t word = 0;
  if (address + uint64_t{4} <= bytes) std::memcpy(&word, data + address, 4);
  return word;
}

ChipMemory::ChipMemory(Arch arch) : geometry_(geometry_of(arch)) {
  for (uint32_t i = 0; i < geometry_.dram_channels * geometry_.banks_per_channel; ++i)
    banks_.emplace_back(i, BufferType::dram, geometry_.dram_bank_bytes,
                        fmt::format("DRAM bank {}", i));
  for (uint32_t y = 0; y < geometry_.size.y; ++y) {
    for (uint32_t x = 0; x < geometry_.size.x; ++x) {
      const Core core = geometry_.logical({x, y});
      l1_.push_back(geometry_.is_worker({x, y})
                        ? &banks_.emplace_back(banks_.size(), BufferType::l1, geometry_.l1_bytes,
                                               fmt::format("core ({},{})", core.x, core.y))
                        : nullptr);
    }
  }
}

Bank* ChipMemory::bank_at(Node node, uint64_t& address) {
  if (Bank* l1 = l1_of(node)) return l1;
  const auto channel = geometry_.dram_channel(node);
  if (!channel) return nullptr;
  const uint64_t half =
      std::min<uint64_t>(address / geometry_.dram_bank_bytes, geometry_.banks_per_channel - 1);
  address -= half * geometry_.dram_bank_bytes;
  return &banks_[*channel * geometry_.banks_per_channel + half];
}

void ChipMemory::set_turns(const std::vector<Bank*>& banks) {
  if (banks.empty()) return;
  const BufferType type = banks[0]->type;
  for (Bank& bank : banks_) {
    if (bank.type == type) bank.turn.reset();
  }
  for (size_t turn = 0; turn < banks.size(); ++turn) banks[turn]->turn = turn;
  turns_[static_cast<size_t>(type)] = banks.size();
}

void ChipMemory::allocate(const Allocation& allocation) {
  knows_allocations_ = true;
  if (allocation.bytes_per_bank == 0) return;
  const auto freed = std::exchange(just_freed_, std::nullopt);
  if (freed && freed->type == allocation.type && freed->pages == allocation.pages &&
      freed->page_bytes == allocation.page_bytes)
    moved_ = freed;
  allocations(allocation.type)[allocation.address] = allocation;
}

void ChipMemory::deallocate(BufferType type, uint32_t address) {
  if (auto freed = allocations(type).extract(address)) just_freed_ = freed.mapped();
}

void ChipMemory::deallocate_all() {
  allocations_ = {};
  forget_moved();
}

void ChipMemory::forget_moved() {
  moved_.reset();
  just_freed_.reset();
}

Allocation* ChipMemory::allocation_at(BufferType type, uint32_t address) {
  auto after = allocations(type).upper_bound(address);
  if (after == allocations(type).begin()) return nullptr;
  Allocation& found = (--after)->second;
  return address - found.address < found.bytes_per_bank ? &found : nullptr;
}

uint32_t ChipMemory::bytes_in(const Allocation& allocation, const Bank& bank) const {
  const uint32_t turns = turns_[static_cast<size_t>(bank.type)];
  if (allocation.is_sharded || turns == 0) return allocation.bytes_per_bank;
  if (!bank.turn) return 0;
  return (allocation.pages + turns - 1 - *bank.turn) / turns * allocation.aligned_page_bytes;
}

void ChipMemory::settle(Allocation& allocation) {
  if (!std::exchange(allocation.is_new, false)) return;
  const bool holds_moved = moved_ && moved_->type == allocation.type &&
                           moved_->address < allocation.address + allocation.bytes_per_bank &&
                           allocation.address < moved_->address + moved_->bytes_per_bank;
  if (holds_moved) return;
  for (Bank& bank : banks_) {
    if (bank.type == allocation.type)
      std::memset(bank.marks + allocation.address, kUnwritten, bytes_in(allocation, bank));
  }
}

void ChipMemory::mark_unknown(const Allocation& allocation) {
  for (Bank& bank : banks_) {
    if (bank.type == allocation.type)
      std::memset(bank.marks + allocation.address, kUnknown, bytes_in(allocation, bank));
  }
}

void ChipMemory::forget_unwritten() {
  for (Bank& bank : banks_) {
    for (auto& [address, allocation] : allocations(bank.type)) {
      settle(allocation);
      std::ranges::replace(std::span(bank.marks + address, bytes_in(allocation, bank)), kUnwritten,
                           kUnknown);
    }
  }
}

Mark ChipMemory::origin_for(const Finding& finding) {
  const auto known = std::ranges::find_if(origins_, [&](const Finding& origin) {
    return origin.kind == finding.kind && origin.source == finding.source;
  });
  // There are few marks, so the oldest is given out again.
  const size_t slot =
      known != origins_.end() ? known - origins_.begin() : origins_given_++ % (256 - kFirstOrigin);
  origins_.resize(std::max(origins_.size(), slot + 1));
  origins_[slot] = finding;
  return kFirstOrigin + slot;
}

}  // namespace tilecheck::metal
