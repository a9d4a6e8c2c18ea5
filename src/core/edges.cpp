#include "core/edges.hpp"

#include <array>
#include <utility>

namespace tilecheck {
namespace {

/// One for every 4 bytes of code, as a call takes at least that.
constexpr size_t kEdgeSlots = 1 << 18;

struct EdgesSeen {
  std::array<bool, kEdgeSlots> is_seen;
  std::array<uint32_t, 1 << 16> slots;
  uint16_t count;
};

constinit thread_local EdgesSeen edges_seen{};

}  // namespace

std::vector<uint32_t> take_edges() {
  std::vector<uint32_t> edges(edges_seen.slots.begin(),
                              edges_seen.slots.begin() + std::exchange(edges_seen.count, 0));
  for (const uint32_t slot : edges) edges_seen.is_seen[slot] = false;
  return edges;
}

}  // namespace tilecheck

// It is weak, as libFuzzer has its own.
extern "C" [[gnu::weak]] void __sanitizer_cov_trace_pc() {
  using namespace tilecheck;
  // Counted from a function, so that it does not depend on where the program is loaded.
  const uintptr_t place = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) -
                          reinterpret_cast<uintptr_t>(&take_edges);
  const uint32_t slot = place / 4 % kEdgeSlots;
  if (edges_seen.is_seen[slot]) [[likely]]
    return;
  edges_seen.is_seen[slot] = true;
  edges_seen.slots[edges_seen.count++] = slot;
}
