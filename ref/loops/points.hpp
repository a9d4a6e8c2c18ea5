#pragma once

#include <array>
#include <vector>

#include "neuron/kernel/kernel.hpp"

namespace tilecheck::ref {

/// The value of each loop around an instance.
using LoopValues = std::vector<std::pair<loops::Id, int64_t>>;
LoopValues loop_values(const loops::LoopKernel& kernel, loops::Instance instance);

/// Counts the times that the loop's body has begun before this one.
int64_t trip_through(const loops::LoopKernel& kernel, loops::Id loop, const LoopValues& values);

/// Thrown for an index that leaves its dim.
struct OutOfBounds {
  loops::Instance instance;
  const loops::Access* access;
  size_t dim;
  int64_t index;
};

/// The points of an instance's grid that its mask leaves, each listed, in row-major order.
class Points {
 public:
  /// Keeps only these lanes, and the conditions that need no other.
  Points(const loops::LoopKernel& kernel, loops::Instance instance, const LoopValues& values,
         std::vector<loops::Id> lanes);

  size_t size() const;
  Ints values_of(const loops::Index& index) const;
  /// Row-major positions in the buffer, before any index of a gather or a scatter is added. Throws
  /// OutOfBounds.
  Ints elements_of(const loops::Access& access) const;

 private:
  /// A value where every lane is 0, and what a step along each lane adds.
  struct Plane {
    int64_t origin = 0;
    std::array<int64_t, 8> steps{};
  };

  Plane plane_of(const loops::Index& index) const;
  std::pair<int64_t, int64_t> range_of(const Plane& plane) const;
  Ints everywhere(const Plane& plane) const;
  Ints where_unmasked(const Plane& plane) const;

  const loops::LoopKernel& kernel_;
  loops::Instance instance_;
  const LoopValues& values_;
  const Shape& grid_;
  std::vector<loops::Id> lanes_;
  /// Empty if every point is kept.
  std::vector<bool> kept_;
};

/// Which elements an instance reads, in the order of `Statement::reads`, and which it writes.
struct Footprint {
  LoopValues values;
  std::vector<Ints> reads;
  Ints writes;
  bool accumulates;
  /// A matmul's count of points along lane 0.
  size_t depth = 0;
};
Footprint footprint_of(const loops::LoopKernel& kernel, loops::Instance instance);

std::vector<loops::Id> lanes_between(size_t begin, size_t end);

}  // namespace tilecheck::ref
