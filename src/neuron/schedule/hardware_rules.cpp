#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "neuron/kernel/text.hpp"
#include "neuron/schedule/cursor.hpp"
#include "neuron/schedule/tiles.hpp"

namespace tilecheck::loops {
namespace {

struct Breach {
  FindingKind kind;
  const char* detail;
  std::string message;
};

Breach limit_breach(const char* detail, std::string message) {
  return {FindingKind::tile_limit, detail, std::move(message)};
}

void report(const Buffer& buffer, const LoopKernel& kernel, const Breach& breach,
            std::vector<Finding>& findings) {
  findings
      .emplace_back(finding_at(buffer.source, kernel, breach.kind, breach.detail,
                               buffer.name + " " + breach.message))
      .buffer = buffer.name;
}

void report(Id statement, const LoopKernel& kernel, const Breach& breach,
            std::vector<Finding>& findings) {
  findings.push_back(finding_at(kernel.statements[statement].source, kernel, breach.kind,
                                breach.detail,
                                statement_name(statement, kernel) + " " + breach.message));
}

bool touches_scratch(const Statement& statement, const LoopKernel& kernel) {
  const auto is_scratch = [&](const Access* it) { return kernel.buffers[it->buffer].is_scratch; };
  return is_scratch(&statement.dst) || std::ranges::any_of(statement.reads(), is_scratch);
}

std::optional<Breach> check_spaces(const Statement& statement, const StatementPlan& plan,
                                   const LoopKernel& kernel) {
  if (touches_scratch(statement, kernel)) return std::nullopt;
  const auto reads_from = [&](Space space) {
    return std::ranges::any_of(plan.reads, [&](const Operand& operand) {
      return kernel.buffers[operand.access->buffer].space == space;
    });
  };
  const Space to = kernel.buffers[statement.dst.buffer].space;
  const auto breach = [](const char* message) { return limit_breach("memory_space", message); };
  if (statement.op == Opcode::matmul &&
      (to != Space::psum || reads_from(Space::psum) || reads_from(Space::hbm)))
    return breach("must read SBUF and write PSUM");
  if (statement.op == Opcode::load && (!reads_from(Space::hbm) || to == Space::hbm))
    return breach("must read HBM and write to the chip");
  if (statement.op == Opcode::store && (reads_from(Space::hbm) || to != Space::hbm))
    return breach("must read from the chip and write HBM");
  if (plan.engine != Engine::dma && (reads_from(Space::hbm) || to == Space::hbm))
    return breach("touches HBM, which only DMA can reach; load and store the tiles");
  if (plan.engine == Engine::gpsimd && (reads_from(Space::psum) || to == Space::psum))
    return breach("touches PSUM, which the GpSimd engine cannot reach");
  return std::nullopt;
}

std::optional<Breach> check_matmul_shapes(const Statement& statement, const LoopKernel& kernel) {
  if (statement.op != Opcode::matmul) return std::nullopt;
  const std::span<const int64_t> grid = statement.grid;
  const Id moving = statement.first_moving_lane();
  const Profile& profile = profile_of(kernel.core);
  const int64_t widest = profile.has_wide_matmuls ? profile.capacity(Space::psum) /
                                                        size_of(kernel.type_of(statement.dst))
                                                  : Profile::kMovingFree;
  for (const auto& [what, extent, most] :
       {std::tuple{"contraction", grid[0], Profile::kPartitions},
        {"stationary free", element_count(grid.subspan(1, moving - 1)), Profile::kStationaryFree},
        {"moving free", element_count(grid.subspan(moving)), widest}}) {
    if (extent > most) {
      return limit_breach(
          "matmul",
          fmt::format("has a {} extent of {}, and the most is {}; tile it", what, extent, most));
    }
  }
  return std::nullopt;
}

/// What the operand takes of one partition.
int64_t sbuf_bytes(const Operand& operand, const Statement& statement, const Nest& nest) {
  if (nest.kernel.buffers[operand.access->buffer].space != Space::sbuf) return 0;
  int64_t columns = 1;
  for (size_t lane = 0; lane < statement.grid.size(); ++lane) {
    if (operand.strides.at(lane) % operand.columns != 0)
      columns = saturating_multiply(columns, statement.grid[lane]);
  }
  return std::min(columns, operand.columns) * operand.element_bytes;
}

std::optional<Breach> check_operands(const Statement& statement, const StatementPlan& plan,
                                     const Nest& nest) {
  const int64_t capacity = profile_of(nest.kernel.core).capacity(Space::sbuf);
  int64_t largest = sbuf_bytes(plan.dst, statement, nest);
  int64_t total = largest;
  for (const Operand& operand : plan.reads) {
    const int64_t bytes = sbuf_bytes(operand, statement, nest);
    largest = std::max(largest, bytes);
    total += bytes;
  }
  // One tile that is too large has a finding of its own.
  if (total <= capacity || largest > capacity) return std::nullopt;
  return Breach{FindingKind::capacity, "operands",
                fmt::format("has operands of {} bytes a partition in all, and SBUF has {}; work on "
                            "smaller pieces",
                            total, capacity)};
}

std::optional<Breach> check_address(const Tile& tile, const Nest& nest) {
  const Space space = nest.kernel.buffers[tile.buffer].space;
  const Geometry& shape = nest.geometry[tile.buffer];
  const int64_t capacity = profile_of(nest.kernel.core).capacity(space);
  const int64_t end = tile.offset + shape.columns * shape.element_bytes;
  if (tile.offset < 0 || end > capacity) {
    return Breach{FindingKind::capacity, "address",
                  fmt::format("has tile {} at bytes {} to {}, and a partition of {} has {}",
                              tile.block, tile.offset, end, name_of(space), capacity)};
  }
  if (tile.partition < 0 || tile.partition + shape.partitions > Profile::kPartitions) {
    return limit_breach(
        "partitions",
        fmt::format("is placed on partitions {} to {}, and there are {}", tile.partition,
                    tile.partition + shape.partitions - 1, Profile::kPartitions));
  }
  const int64_t unit = space == Space::psum ? Profile::kBankBytes : shape.element_bytes;
  if (tile.offset % unit == 0) return std::nullopt;
  return limit_breach("alignment", fmt::format("has tile {} at byte {}, which is no multiple of {}",
                                               tile.block, tile.offset, unit));
}

std::string accumulation_text(InstancePair pair, const LoopKernel& kernel) {
  if (pair.first == pair.second) {
    return "has accumulate=True, but no matmul has written there, so it adds onto stale data; let "
           "the first matmul overwrite";
  }
  return fmt::format(
      "adds onto what {} left, which PSUM does not define; let the first matmul "
      "overwrite, and add the rest afterwards",
      statement_name(pair.first.statement, kernel));
}

/// A mask trims an instruction, but does not move its start.
int64_t unmasked_start(const TileUse& use, Instance instance, const Nest& nest, Cursor& cursor) {
  int64_t start = use.first_partition;
  if (nest.statement(instance).mask.empty()) return start;
  cursor.move_to(instance);
  const Geometry& shape = nest.geometry[use.buffer];
  for (const Operand& operand :
       use.writes ? std::span(&cursor.plan().dst, 1) : cursor.plan().reads) {
    if (operand.access->buffer != use.buffer) continue;
    const int64_t line = cursor.origin(operand) / operand.columns - use.block * shape.partitions;
    start = std::min(start, std::max<int64_t>(line, 0));
  }
  return start;
}

}  // namespace

bool check_buffers(const Nest& nest, std::vector<Finding>& findings) {
  const LoopKernel& kernel = nest.kernel;
  bool can_run = true;
  for (size_t id = 0; id < kernel.buffers.size(); ++id) {
    const Buffer& buffer = kernel.buffers[id];
    const Geometry& shape = nest.geometry[id];
    if (!buffer.on_chip()) continue;
    const int64_t capacity = profile_of(kernel.core).capacity(buffer.space);
    if (shape.partitions > Profile::kPartitions) {
      can_run = false;
      report(buffer, kernel,
             limit_breach("partitions",
                          fmt::format("spans {} partitions, and there are {}; tile that dim",
                                      shape.partitions, Profile::kPartitions)),
             findings);
    } else if (shape.tile_bytes > capacity) {
      report(buffer, kernel,
             {FindingKind::capacity, "tile",
              fmt::format("takes {} bytes a partition, and {} has {}; split its free dims",
                          shape.columns * shape.element_bytes, name_of(buffer.space), capacity)},
             findings);
    }
  }
  return can_run;
}

void check_statements(const Nest& nest, const Analysis& analysis, std::vector<Finding>& findings,
                      std::vector<Finding>& warnings) {
  const LoopKernel& kernel = nest.kernel;
  for (Id id = 0; id < std::ssize(kernel.statements); ++id) {
    const Statement& statement = kernel.statements[id];
    for (const std::optional<Breach>& breach : {check_spaces(statement, nest.plans[id], kernel),
                                                check_matmul_shapes(statement, kernel)}) {
      if (breach) report(id, kernel, *breach, findings);
    }
    // AWS tests its own kernels at such sizes, so the current compiler must cope with them.
    if (const auto breach = check_operands(statement, nest.plans[id], nest))
      report(id, kernel, *breach, kernel.dialect == Dialect::current ? warnings : findings);
  }
  for (const auto& [matmul, pair] : analysis.undefined_accumulations) {
    report(matmul, kernel,
           {FindingKind::undefined_accumulation, "", accumulation_text(pair, kernel)}, findings);
  }
}

bool check_addresses(const Nest& nest, const Tiles& tiles, std::vector<Finding>& findings) {
  std::set<Id> reported;
  for (const int32_t id : tiles.used) {
    const Tile& tile = tiles.all[id];
    const Buffer& buffer = nest.kernel.buffers[tile.buffer];
    if (!buffer.address) continue;
    const std::optional<Breach> breach = check_address(tile, nest);
    if (breach && reported.insert(tile.buffer).second)
      report(buffer, nest.kernel, *breach, findings);
  }
  return reported.empty();
}

void check_start_partitions(const Nest& nest, const Schedule& schedule, const TileUses& uses,
                            const Tiles& tiles, std::vector<Finding>& findings) {
  std::set<Id> reported;
  Cursor cursor(nest);
  for (const Instance instance : schedule.order) {
    if (nest.plans[instance.statement].engine == Engine::dma) continue;
    for (const TileUse& use : uses.of(instance)) {
      const int64_t base = tiles.all[tiles.first_of(use.buffer, instance) + use.block].partition;
      if (base + use.first_partition == 0) continue;
      const int64_t start = base + unmasked_start(use, instance, nest, cursor);
      const int64_t width = base + use.last_partition - start + 1;
      const auto unit = std::max<int64_t>(32, std::bit_ceil(static_cast<uint64_t>(width)));
      const Statement& statement = nest.statement(instance);
      // That is one step of an instruction that moves data between partitions.
      if (only_moves(statement.op) && touches_scratch(statement, nest.kernel)) continue;
      if (start % unit == 0 || !reported.insert(instance.statement).second) continue;
      findings.push_back(finding_at(
          nest.statement(instance).source, nest.kernel, FindingKind::tile_limit, "start_partition",
          fmt::format("{} starts on partition {} of {}; an access {} wide must start on a multiple "
                      "of {}, unless DMA makes it",
                      instance_name(instance, nest.kernel), start,
                      nest.kernel.buffers[use.buffer].name, width, unit)));
    }
  }
}

}  // namespace tilecheck::loops
