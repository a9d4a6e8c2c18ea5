#include <algorithm>
#include <set>

#include "properties/loops/generate.hpp"

namespace tilecheck {
namespace {

using namespace loops;

Replacement fixing(Term::Kind kind, Id id, int64_t value) {
  return [=](const Term& term) {
    return term.kind == kind && term.id == id ? std::optional(Index::of(value)) : std::nullopt;
  };
}

/// Leaves the body as it runs in one iteration.
void peel(LoopKernel& kernel, Id loop, int64_t iteration) {
  const Id parent = kernel.loops[loop].parent;
  const Replacement fixed = fixing(Term::Kind::loop, loop, iteration);
  for (Statement& statement : kernel.statements) {
    substitute(statement, fixed);
    if (statement.loop == loop) statement.loop = parent;
    if (std::erase(statement.over, loop) > 0 && statement.over.empty())
      statement.accumulate.reset();
  }
  for (Loop& inner : kernel.loops) inner.parent = inner.parent == loop ? parent : inner.parent;
  for (Buffer& buffer : kernel.buffers) {
    if (buffer.scope == loop) buffer.scope = parent;
    if (auto& it = buffer.address)
      it = {substituted(it->offset, fixed), substituted(it->partition, fixed)};
  }
}

/// Drops the statement, and points its readers at the first element of each row that it read.
void bypass(LoopKernel& kernel, size_t at, const Access& source) {
  const Id result = kernel.statements[at].dst.buffer;
  const Buffer& buffer = kernel.buffers[source.buffer];
  Access first{source.buffer, std::vector<Index>(buffer.shape.size())};
  kernel.statements.erase(kernel.statements.begin() + static_cast<std::ptrdiff_t>(at));
  for (Statement& statement : kernel.statements) {
    for_each_access(statement, [&](Access& access) {
      if (access.buffer != result || &access == &statement.dst) return;
      first.indices[buffer.partition_dim] = access.mentions(0) ? Index::lane(0) : Index{};
      access = first;
    });
  }
}

/// A statement that writes the same elements from this one value, without the lanes that it folded.
void reduce_to(Statement& statement, Opcode op, Value value) {
  statement = {.op = op,
               .grid = statement.grid,
               .dst = statement.dst,
               .src = {std::move(value)},
               .mask = statement.mask,
               .loop = statement.loop,
               .source = statement.source};
  for (auto lane = static_cast<Id>(statement.grid.size());
       lane-- > 0 && statement.grid.size() > 1;) {
    if (statement.dst.mentions(lane)) continue;
    statement.grid.erase(statement.grid.begin() + lane);
    substitute(statement, [=](const Term& term) -> std::optional<Index> {
      if (term.kind != Term::Kind::lane || term.id < lane) return std::nullopt;
      return term.id == lane ? Index{} : Index::lane(term.id - 1);
    });
  }
}

/// Declares the buffer where the hoist would, so that the transform can go.
void hoist_by_hand(LoopKernel& kernel, const std::string& name) {
  Id& scope = std::ranges::find(kernel.buffers, name, &Buffer::name)->scope;
  if (scope == kNone) return;
  kernel.loops[scope].kind = LoopKind::sequential;
  scope = kernel.loops[scope].parent;
}

/// Each grid that has the extent gets another, so that writers and readers still match.
void replace_extent(LoopKernel& kernel, int64_t from, int64_t to) {
  for (Statement& statement : kernel.statements) std::ranges::replace(statement.grid, from, to);
}

/// Drops a dim of extent 1 that is not the partitions'.
void squeeze(LoopKernel& kernel, Id id, int64_t dim) {
  Buffer& buffer = kernel.buffers[id];
  buffer.shape.erase(buffer.shape.begin() + dim);
  if (dim < buffer.partition_dim) --buffer.partition_dim;
  for (Statement& statement : kernel.statements) {
    for_each_access(statement, [&](Access& access) {
      if (access.buffer == id && access.view.empty())
        access.indices.erase(access.indices.begin() + dim);
    });
  }
}

std::set<int64_t> lower_values(int64_t value, int64_t least) {
  std::set<int64_t> values{least, least + 1, value / 2, value - 1};
  std::erase_if(values, [&](int64_t it) { return it < least || it >= value; });
  return values;
}

class EditList {
 public:
  explicit EditList(const LoopKernel& kernel) : kernel_(kernel) {
    remove_parts();
    for (Id id = 0; id < std::ssize(kernel.loops); ++id) shorten_loop(id);
    for (size_t at = 0; at < kernel.statements.size(); ++at) simplify_statement(at);
    shrink_grids();
    for (size_t at = 0; at < kernel.statements.size(); ++at) simplify_indices(at);
    for (Id id = 0; id < std::ssize(kernel.buffers); ++id) simplify_buffer(id);
    for (size_t at = 0; at < kernel.transforms.size(); ++at) {
      for (const int64_t amount : lower_values(kernel.transforms[at].amount, 1))
        add([=](LoopKernel& it) { it.transforms[at].amount = amount; });
    }
  }

  std::vector<KernelEdit> edits;

 private:
  void add(KernelEdit edit) {
    edits.emplace_back([edit = std::move(edit)](LoopKernel& kernel) {
      edit(kernel);
      trim(kernel);
    });
  }

  /// Also with a pipeline's cut moved up, for when the statements stood before it.
  void add_removal(const KernelEdit& edit) {
    add(edit);
    if (std::ranges::none_of(kernel_.transforms, [](const Transform& it) { return it.stage > 1; }))
      return;
    add([edit](LoopKernel& kernel) {
      edit(kernel);
      for (Transform& it : kernel.transforms) it.stage = std::max<int64_t>(it.stage - 1, 1);
    });
  }

  void remove_parts() {
    const int64_t count = std::ssize(kernel_.statements);
    for (int64_t size = count / 2; size > 0; size = size > 4 ? size / 2 : size - 1) {
      for (int64_t end = count; end >= size; end -= size > 4 ? size : 1) {
        add_removal([=](LoopKernel& it) {
          it.statements.erase(it.statements.begin() + end - size, it.statements.begin() + end);
        });
      }
    }
    for (int64_t at = 0; at < std::ssize(kernel_.transforms); ++at) {
      add([=](LoopKernel& it) { it.transforms.erase(it.transforms.begin() + at); });
      if (kernel_.transforms[at].kind != TransformKind::hoist) continue;
      add([=](LoopKernel& it) {
        hoist_by_hand(it, it.transforms[at].target);
        it.transforms.erase(it.transforms.begin() + at);
      });
    }
    add([](LoopKernel& it) {
      for (Buffer& buffer : it.buffers) buffer.address.reset();
    });
  }

  void shorten_loop(Id id) {
    const int64_t extent = kernel_.loops[id].extent;
    add_removal([=](LoopKernel& it) { peel(it, id, 0); });
    if (extent > 1) add([=](LoopKernel& it) { peel(it, id, extent - 1); });
    for (const int64_t shorter : lower_values(extent, 2))
      add([=](LoopKernel& it) { it.loops[id].extent = shorter; });
  }

  void simplify_statement(size_t at) {
    const Statement& statement = kernel_.statements[at];
    const auto change = [&](const auto& edit) {
      add([=](LoopKernel& it) { edit(it.statements[at]); });
    };
    for (const Access* read : statement.reads()) {
      if (!kernel_.buffers[read->buffer].on_chip()) continue;
      add_removal([at, source = *read](LoopKernel& it) { bypass(it, at, source); });
      if (!only_moves(statement.op))
        change([source = *read](Statement& it) { reduce_to(it, Opcode::copy, Value::of(source)); });
    }
    if (statement.op != Opcode::memset)
      change([](Statement& it) { reduce_to(it, Opcode::memset, Value::of(1.0)); });
    for (size_t i = 0; i < statement.src.size(); ++i) {
      for (size_t j = 0; j < statement.src[i].arguments.size(); ++j)
        change([=](Statement& it) { it.src[i].arguments[j] = Value::of(2.0); });
    }
    if (!statement.mask.empty()) change([](Statement& it) { it.mask.clear(); });
    if (statement.engine) change([](Statement& it) { it.engine.reset(); });
    if (!statement.accumulate) return;
    change([](Statement& it) {
      it.accumulate.reset();
      it.over.clear();
    });
  }

  void shrink_grids() {
    add([](LoopKernel& kernel) {
      for (Statement& statement : kernel.statements) std::ranges::fill(statement.grid, 1);
    });
    std::set<int64_t> extents;
    for (const Statement& statement : kernel_.statements)
      extents.insert(statement.grid.begin(), statement.grid.end());
    for (const int64_t from : extents) {
      for (const int64_t to : lower_values(from, 1))
        add([=](LoopKernel& it) { replace_extent(it, from, to); });
    }
    for (size_t at = 0; at < kernel_.statements.size(); ++at) {
      const Shape& grid = kernel_.statements[at].grid;
      for (size_t lane = 0; lane < grid.size(); ++lane) {
        for (const int64_t to : lower_values(grid[lane], 1))
          add([=](LoopKernel& it) { it.statements[at].grid[lane] = to; });
      }
    }
  }

  /// Each index loses all but its lanes, its constant, or one term, or has its strides made 1.
  void simplify_indices(size_t at) {
    const auto indices_of = [](Statement& statement) {
      std::vector<Index*> indices;
      for_each_access(statement, [&](Access& access) {
        for (Index& index : access.indices) indices.push_back(&index);
      });
      return indices;
    };
    Statement statement = kernel_.statements[at];
    const std::vector<Index*> indices = indices_of(statement);
    for (size_t i = 0; i < indices.size(); ++i) {
      const Index& index = *indices[i];
      std::vector<Index> options{{0, index.terms}, {0, index.terms}};
      for (Term& term : options[0].terms) term.scale = 1;
      for (const Term& term : index.terms) {
        if (term.kind != Term::Kind::lane) options.push_back(index - Index{0, {term}});
      }
      std::erase(options, index);
      for (const Index& option : options)
        add([=](LoopKernel& it) { *indices_of(it.statements[at])[i] = option; });
    }
  }

  void simplify_buffer(Id id) {
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.type != Type::float32)
      add([=](LoopKernel& it) { it.buffers[id].type = Type::float32; });
    if (buffer.data && buffer.output) add([=](LoopKernel& it) { it.buffers[id].data.reset(); });
    if (buffer.data && buffer.data != Data{Fill::iota})
      add([=](LoopKernel& it) { it.buffers[id].data = Data{Fill::iota}; });
    for (int64_t dim = 0; dim < rank_of(buffer.shape) && buffer.shape.size() > 2; ++dim) {
      if (buffer.shape[dim] == 1 && (dim != buffer.partition_dim || !buffer.on_chip()))
        add([=](LoopKernel& it) { squeeze(it, id, dim); });
    }
  }

  const LoopKernel& kernel_;
};

}  // namespace

std::vector<KernelEdit> simplifying_edits(const LoopKernel& kernel) {
  return EditList(kernel).edits;
}

}  // namespace tilecheck
