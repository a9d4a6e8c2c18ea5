#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "properties/loops/generate.hpp"

namespace tilecheck {

/// A kernel as it grows. It draws buffers and accesses that keep in bounds, and knows which buffers
/// are wholly written and so safe to read.
class KernelDraft {
 public:
  KernelDraft(Choices& choices, const Scope& scope, loops::LoopKernel& kernel);

  /// Of every tile.
  int64_t partitions() const { return partitions_; }
  /// The innermost open loop.
  loops::Id here() const { return here_; }
  int64_t trips() const { return kernel_.trips(here_); }
  const loops::Buffer& buffer(loops::Id id) const { return kernel_.buffers[id]; }

  loops::Id open_loop(int64_t extent);
  void close_loop();
  void add(loops::Statement statement);

  /// Unwritten, and declared in `scope`.
  loops::Id declare(loops::Space space, Shape shape, loops::Id scope, int64_t partition_dim = 0);
  /// Mostly the innermost open loop, and otherwise one further out.
  loops::Id draw_scope();
  /// With data, and at least this wide.
  loops::Id new_input(int64_t columns);
  /// A new output that has a place of its own for each iteration of the open loops.
  loops::Access new_output(int64_t columns);
  void make_output(loops::Id id) { kernel_.buffers[id].output = true; }
  void copy_type(loops::Id from, loops::Id to) { kernel_.buffers[to].type = buffer(from).type; }

  /// From now on it may be read.
  void define(loops::Id id) { defined_.push_back(id); }
  /// One that is defined and in scope, leaning to the latest. kNone if there is none.
  loops::Id pick(const std::function<bool(const loops::Buffer&)>& suits);

  /// An access for a grid of all partitions by `columns`. It broadcasts if the buffer is narrower.
  /// Given a mask, it may run past the end and add the condition that stops it.
  loops::Access window(loops::Id id, int64_t columns, loops::Id column_lane = 1,
                       std::vector<loops::Index>* mask = nullptr);
  /// An index over the open loops that lies in [0, most]. It likes to move by `step`.
  loops::Index offset(int64_t most, int64_t step);
  /// A condition on the open loops, and perhaps on a lane of this extent.
  loops::Index condition(loops::Id lane, int64_t extent);

 private:
  loops::Index strided(int64_t size, loops::Id lane, int64_t count);
  std::string free_name(std::string_view stem) const;

  Choices& choices_;
  loops::LoopKernel& kernel_;
  std::vector<loops::Type> types_;
  loops::Type usual_type_;
  int64_t partitions_;
  loops::Id here_ = loops::kNone;
  std::vector<loops::Id> defined_;
};

/// `buffer[leading..., _0, _1]`
loops::Access whole_tile(loops::Id buffer, std::vector<loops::Index> leading = {});

std::vector<loops::Type> kernel_types(const Scope& scope);

}  // namespace tilecheck
