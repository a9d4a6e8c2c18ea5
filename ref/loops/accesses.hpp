#pragma once

#include <optional>
#include <set>
#include <vector>

#include "neuron/kernel/run.hpp"
#include "ref/loops/points.hpp"

namespace tilecheck::ref {

/// Brute force: every access to every element of a small kernel, listed. Throws OutOfBounds.
class Accesses {
 public:
  explicit Accesses(const loops::LoopKernel& kernel);

  std::set<loops::Dependence> dependences() const;
  /// Whether the two touch an element in ways that do not commute.
  bool conflict(loops::InstancePair pair) const;
  /// Any such pair that `order` turns round. It holds each instance once.
  std::optional<loops::InstancePair> first_reversed(
      const std::vector<loops::Instance>& order) const;
  loops::Demand demand() const;

  /// In program order.
  const std::vector<loops::Instance>& instances() const { return order_; }
  const Footprint& footprint(loops::Instance instance) const {
    return footprints_[position(instance)];
  }

 private:
  /// Accumulations have one way for each function, and one for matmuls.
  enum Way : uint8_t { kRead, kWrite, kMatmul, kFirstFunction, kWays = kFirstFunction + 4 };

  struct Event {
    int32_t position;
    Way way;
    bool operator==(const Event&) const = default;
  };

  /// What happens to one element, and to any after it that fare the same.
  struct Life {
    loops::Id buffer;
    std::vector<Event> events;
  };

  template <class Visitor>
  void for_each_access(const Visitor& visit) const;
  void list_lives();
  size_t position(loops::Instance instance) const {
    return positions_[instance.statement][instance.iteration];
  }
  loops::Id carrier(int32_t earlier, int32_t later) const;
  void add_dependences(const Life& life, std::set<loops::Dependence>& found) const;

  const loops::LoopKernel& kernel_;
  std::vector<loops::Instance> order_;
  std::vector<std::vector<size_t>> positions_;
  std::vector<Footprint> footprints_;
  std::vector<Life> lives_;
};

/// Where an element of a buffer lies in its tile. A buffer in HBM is one row.
struct TileCoordinates {
  int64_t block;
  int64_t partition;
  int64_t first_byte;
  int64_t end_byte;
};
TileCoordinates tile_coordinates(const loops::Buffer& buffer, int64_t element);

}  // namespace tilecheck::ref
