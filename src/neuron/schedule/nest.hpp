#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "neuron/kernel/run.hpp"

namespace tilecheck::loops {

inline constexpr size_t kMostLanes = 8;
using LaneScales = std::array<int64_t, kMostLanes>;
/// One bit for each lane.
using LaneSet = uint32_t;

/// A tile takes whole units of this many bytes.
constexpr int64_t tile_unit(Space space) { return space == Space::psum ? Profile::kBankBytes : 4; }

/// A buffer as blocks × partitions × columns. One in HBM is a single row.
struct Geometry {
  int64_t element_bytes;
  int64_t blocks;
  int64_t partitions;
  int64_t columns;
  /// What a tile takes of each partition.
  int64_t tile_bytes;
  bool is_written = false;
  /// The smallest element as which it is accessed.
  int64_t least_bytes = element_bytes;
};

/// An access with its lanes worked out.
struct Operand {
  const Access* access;
  /// Elements of the buffer for a step along each lane.
  LaneScales strides;
  /// All of them, except in a matmul.
  LaneSet lanes;
  /// Of the access, which may view the buffer as another dtype.
  Type type;
  int64_t element_bytes;
  int64_t columns;
  /// In a gather or a scatter: the elements that it moves by for each unit of an index.
  int64_t index_stride = 0;
  bool holds_indices = false;
};

struct Condition {
  LaneScales scales;
  LaneSet lanes;
};

struct StatementPlan {
  Engine engine;
  std::vector<Operand> reads;
  Operand dst;
  std::vector<Condition> mask;
  /// K, M and N of a matmul.
  std::array<LaneSet, 3> groups;
  /// The number of its first instance.
  int32_t first_instance;
};

/// What can be worked out once for a kernel, whatever its schedule.
class Nest {
 public:
  Nest(const LoopKernel& source, const IndexValues* index_values);

  /// Instances are numbered statement by statement.
  int32_t number(Instance instance) const {
    return plans[instance.statement].first_instance + instance.iteration;
  }
  /// Which trip through `scope` the instance belongs to.
  int32_t trip(Instance instance, Id scope) const;
  /// The outermost loop in which the iterations differ, if there is one.
  Id carrier(Instance a, Instance b) const;
  const Statement& statement(Instance instance) const {
    return kernel.statements[instance.statement];
  }

  const LoopKernel& kernel;
  const IndexValues* indices;
  std::vector<Geometry> geometry;
  std::vector<StatementPlan> plans;
  int32_t instance_count = 0;
};

LaneScales lane_scales(const Index& index);

/// With the loops' values by id. Lanes beyond `lanes` count as 0.
int64_t evaluate(const Index& index, std::span<const int64_t> loops,
                 std::span<const int64_t> lanes = {});

}  // namespace tilecheck::loops
