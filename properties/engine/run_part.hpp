#pragma once

#include "core/random.hpp"

namespace tilecheck {

/// One of `count` parts of a seed's cases. Each `count` neighbouring indices are dealt out one to a
/// shard, from a scrambled start: a fixed one would fall into step with the properties' rotation.
/// Records hold positions, so the dealing never changes.
struct RunPart {
  /// From 1.
  int64_t number = 1;
  int64_t count = 1;

  /// The index of this shard's case number `position`. It rises with the position.
  int64_t index_at(int64_t position) const {
    const auto start = static_cast<int64_t>(scramble(position) % static_cast<uint64_t>(count));
    return position * count + (start + number - 1) % count;
  }
  bool owns(int64_t index) const { return index_at(index / count) == index; }
  /// How many of the first `cases` indices it owns.
  int64_t share_of(int64_t cases) const {
    return cases / count + (index_at(cases / count) < cases ? 1 : 0);
  }
  bool operator==(const RunPart&) const = default;
};

inline constexpr int64_t kMostShards = 1'000'000;

}  // namespace tilecheck
