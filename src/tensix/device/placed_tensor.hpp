#pragma once

#include <bitset>
#include <memory>
#include <string>

#include "case/limits.hpp"
#include "tensix/tensor/tensor_spec.hpp"

namespace tilecheck {

/// A tensor on the device. The record outlives the allocation, so a finding can name a freed one.
struct PlacedTensor {
  std::string name;
  /// Counts allocations, in order.
  int64_t serial;
  std::shared_ptr<const TensorSpec> spec;
  int64_t address;
  /// What the allocator took from each bank.
  int64_t reserved;
  /// The banks that hold its pages.
  std::bitset<limits::kGridSide * limits::kGridSide> banks;

  BufferType type() const { return spec->buffer_type(); }
  int64_t end() const { return address + spec->sizes().bytes_per_bank; }
  bool lies_below(int64_t l1_floor) const {
    return type() == BufferType::l1 && reserved > 0 && address < l1_floor;
  }
  bool overlaps(const PlacedTensor& other) const {
    return type() == other.type() && address < other.end() && other.address < end() &&
           (banks & other.banks).any();
  }
};

using DeviceTensor = std::shared_ptr<const PlacedTensor>;

}  // namespace tilecheck
