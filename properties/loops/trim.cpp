#include <algorithm>
#include <set>

#include "properties/loops/generate.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// At least the highest value that the index takes.
int64_t highest(const Index& index, const LoopKernel& kernel, const Shape& grid) {
  int64_t total = index.constant;
  for (const Term& term : index.terms) {
    int64_t most = 0;
    if (term.kind == Term::Kind::loop) {
      most = kernel.loops[term.id].extent - 1;
    } else if (term.kind == Term::Kind::lane && term.id < rank_of(grid)) {
      most = grid[term.id] - 1;
    } else if (term.kind == Term::Kind::remainder) {
      most = term.arguments[1].constant - 1;
    } else {
      return kSaturated;
    }
    total += std::max<int64_t>(term.scale * most, 0);
  }
  return total;
}

void for_each_access(LoopKernel& kernel,
                     const std::function<void(Access&, const Statement&)>& visit) {
  for (Statement& statement : kernel.statements)
    for_each_access(statement, [&](Access& access) { visit(access, statement); });
}

/// Empty for a buffer that is not used.
std::vector<Shape> reaches(LoopKernel& kernel) {
  std::vector<Shape> reach(kernel.buffers.size());
  for_each_access(kernel, [&](const Access& access, const Statement& statement) {
    const Buffer& buffer = kernel.buffers[access.buffer];
    Shape& shape = reach[access.buffer];
    shape.resize(buffer.shape.size(), 1);
    if (!access.view.empty() || access.indices.size() != shape.size() || buffer.address ||
        (buffer.data && buffer.data->values)) {
      shape = buffer.shape;
      return;
    }
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      const int64_t needed = highest(access.indices[dim], kernel, statement.grid) + 1;
      shape[dim] = std::clamp(needed, shape[dim], buffer.shape[dim]);
    }
  });
  return reach;
}

void drop_orphaned_transforms(LoopKernel& kernel) {
  std::set<std::string> loops{""};
  for (const Loop& loop : kernel.loops) loops.insert(loop.name);
  std::vector<Transform> kept;
  for (const Transform& it : kernel.transforms) {
    if (acts_on_buffer(it.kind) ? std::ranges::count(kernel.buffers, it.target, &Buffer::name) == 0
                                : !loops.contains(it.target) || !loops.contains(it.with))
      continue;
    if (it.kind == TransformKind::split) loops.insert(it.target + "_inner");
    kept.push_back(it);
  }
  kernel.transforms = std::move(kept);
}

}  // namespace

void trim(LoopKernel& kernel) {
  const std::vector<Shape> reach = reaches(kernel);
  std::vector<Id> new_ids;
  std::vector<Buffer> used;
  for (size_t id = 0; id < reach.size(); ++id) {
    new_ids.push_back(static_cast<Id>(used.size()));
    if (!reach[id].empty()) used.emplace_back(std::move(kernel.buffers[id])).shape = reach[id];
  }
  kernel.buffers = std::move(used);
  for_each_access(
      kernel, [&](Access& access, const Statement&) { access.buffer = new_ids[access.buffer]; });
  tidy(kernel);
  drop_orphaned_transforms(kernel);
}

}  // namespace tilecheck
