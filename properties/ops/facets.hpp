#pragma once

#include <array>

#include "case/case.hpp"

namespace tilecheck {

/// The ways in which two calls can differ. A library compiles some into its kernels, and passes
/// the others at run time.
enum class Facet : uint8_t {
  /// The op, its dtypes and layouts, and its activations.
  kind,
  memories,
  shards,
  /// The ranks, and which axes broadcast.
  axes,
  batch,
  height,
  width,
  attributes,
  scalar,
};
inline constexpr size_t kFacetCount = static_cast<size_t>(Facet::scalar) + 1;

/// A hash of each.
using Facets = std::array<uint64_t, kFacetCount>;

/// Of the device op at `index`.
Facets facets_of(const Case& test_case, size_t index);

/// Equal for calls that differ in nothing but their data.
uint64_t hash_of(const Facets& facets);

}  // namespace tilecheck
