#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

Finding about(Id statement, const LoopKernel& kernel, FindingKind kind, std::string detail,
              std::string message) {
  return finding_at(kernel.statements[statement].source, kernel, kind, std::move(detail),
                    std::move(message));
}

std::string describe(const Dependence& it, const LoopKernel& kernel) {
  return fmt::format("a {} dependence on {} from {} to {}, carried by {}", name_of(it.kind),
                     kernel.buffers[it.buffer].name, statement_name(it.earlier, kernel),
                     statement_name(it.later, kernel),
                     it.carrier == kNone ? "no loop" : loop_name(it.carrier, kernel));
}

std::optional<Finding> check_demand(const LoopKernel& kernel, const Demand& expected,
                                    const Demand& actual) {
  const auto mismatch = [](const std::string& what, int64_t right, int64_t claimed) {
    return Finding{.kind = FindingKind::size_mismatch,
                   .detail = "on_chip",
                   .message = fmt::format("{}: the backend counts {}, and the reference {}", what,
                                          claimed, right)};
  };
  for (size_t id = 0; id < kernel.buffers.size(); ++id) {
    const auto& [right, claimed] = std::tie(expected.buffers[id], actual.buffers.at(id));
    const std::string& name = kernel.buffers[id].name;
    if (right.tile_bytes != claimed.tile_bytes)
      return mismatch("bytes in a tile of " + name, right.tile_bytes, claimed.tile_bytes);
    if (right.most_live != claimed.most_live)
      return mismatch("live tiles of " + name, right.most_live, claimed.most_live);
  }
  for (size_t space = 0; space < expected.peak.size(); ++space) {
    if (expected.peak.at(space) == actual.peak.at(space)) continue;
    return mismatch(fmt::format("live bytes in a partition of {}", kSpaceNames.at(space)),
                    expected.peak.at(space), actual.peak.at(space));
  }
  return std::nullopt;
}

std::optional<Finding> check_each_once(const LoopKernel& kernel, const KernelRun& run) {
  std::vector<std::vector<int32_t>> counts;
  counts.reserve(kernel.statements.size());
  for (const Statement& statement : kernel.statements)
    counts.emplace_back(kernel.trips(statement.loop));
  for (const Issued& issued : run.program)
    ++counts.at(issued.instance.statement).at(issued.instance.iteration);
  for (Id id = 0; id < std::ssize(counts); ++id) {
    const auto odd = std::ranges::find_if(counts[id], [](int32_t count) { return count != 1; });
    if (odd == counts[id].end()) continue;
    const Instance instance{id, static_cast<int32_t>(odd - counts[id].begin())};
    return about(
        id, kernel, FindingKind::bad_schedule, "coverage",
        fmt::format("the schedule runs {} {} times", instance_name(instance, kernel), *odd));
  }
  return std::nullopt;
}

std::set<Dependence> flows_of(const ref::Accesses& accesses) {
  std::set<Dependence> flows = accesses.dependences();
  std::erase_if(flows, [](const Dependence& it) { return !carries_value(it.kind); });
  return flows;
}

std::optional<Finding> check_order(const LoopKernel& kernel, const ref::Accesses& accesses,
                                   const KernelRun& run) {
  const std::optional<InstancePair> pair = accesses.first_reversed(issue_order(run));
  if (!pair) return std::nullopt;
  return about(
      pair->second.statement, kernel, FindingKind::bad_schedule, "reversed",
      fmt::format("the schedule runs {} before {}, on which it depends",
                  instance_name(pair->second, kernel), instance_name(pair->first, kernel)));
}

std::optional<Finding> check_rejections(const LoopKernel& kernel, const ref::Accesses& accesses,
                                        const KernelRun& run) {
  for (const auto& [transform, pair] : run.rejections) {
    // A hoist makes dependences that the kernel as written does not have.
    const auto earlier =
        std::span(kernel.transforms).first(std::min(transform, kernel.transforms.size()));
    if (!pair || std::ranges::count(earlier, TransformKind::hoist, &Transform::kind) > 0 ||
        accesses.conflict(*pair))
      continue;
    return about(pair->second.statement, kernel, FindingKind::bad_schedule, "needless_rejection",
                 fmt::format("transforms[{}] is rejected for the sake of {} and {}, which commute",
                             transform, instance_name(pair->first, kernel),
                             instance_name(pair->second, kernel)));
  }
  return std::nullopt;
}

/// [first, second), with the space and the partition in the high bits.
using ByteRange = std::pair<int64_t, int64_t>;

/// Sorted.
struct Footprint {
  std::vector<ByteRange> read;
  std::vector<ByteRange> written;
};

void add_bytes(const LoopKernel& kernel, const Issued& issued, Id id, const Ints& elements,
               std::vector<ByteRange>& ranges) {
  const Buffer& buffer = kernel.buffers[id];
  for (const int64_t element : elements) {
    const ref::TileCoordinates at = ref::tile_coordinates(buffer, element);
    const auto tile = std::ranges::find_if(issued.tiles, [&](const PlacedTile& it) {
      return it.buffer == id && it.block == at.block;
    });
    if (tile == issued.tiles.end()) continue;
    const int64_t row = static_cast<int64_t>(buffer.space) << 56 | (tile->partition + at.partition)
                                                                       << 40;
    const ByteRange range{row + tile->offset + at.first_byte, row + tile->offset + at.end_byte};
    if (!ranges.empty() && ranges.back().second == range.first) {
      ranges.back().second = range.second;
    } else {
      ranges.push_back(range);
    }
  }
}

Footprint bytes_of(const LoopKernel& kernel, const ref::Accesses& accesses, const Issued& issued) {
  const Statement& statement = kernel.statements[issued.instance.statement];
  const ref::Footprint& footprint = accesses.footprint(issued.instance);
  const std::vector<const Access*> reads = statement.reads();
  Footprint bytes;
  for (size_t i = 0; i < reads.size(); ++i)
    add_bytes(kernel, issued, reads[i]->buffer, footprint.reads[i], bytes.read);
  add_bytes(kernel, issued, statement.dst.buffer, footprint.writes, bytes.written);
  std::ranges::sort(bytes.read);
  std::ranges::sort(bytes.written);
  return bytes;
}

bool intersect(const std::vector<ByteRange>& a, const std::vector<ByteRange>& b) {
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    if (x->first < y->second && y->first < x->second) return true;
    ++(x->second <= y->first ? x : y);
  }
  return false;
}

bool is_on_its_engine(const Statement& statement, Engine engine) {
  if (statement.engine) return engine == *statement.engine;
  switch (statement.op) {
    case Opcode::load:
    case Opcode::store: return engine == Engine::dma;
    case Opcode::matmul: return engine == Engine::tensor;
    case Opcode::elementwise:
    case Opcode::reduce:
    case Opcode::scan: return engine == Engine::vector || engine == Engine::scalar;
    default: return true;
  }
}

}  // namespace

std::optional<Finding> check_analysis(const LoopKernel& kernel, const ref::Accesses& accesses,
                                      const KernelRun& run) {
  const std::set<Dependence> expected = accesses.dependences();
  for (const Dependence& it : expected) {
    if (run.dependences.contains(it)) continue;
    return about(it.later, kernel, FindingKind::wrong_dependence, "missed",
                 "the analysis misses " + describe(it, kernel));
  }
  for (const auto& [it, witness] : run.dependences) {
    if (expected.contains(it)) continue;
    return about(it.later, kernel, FindingKind::wrong_dependence, "invented",
                 "the analysis invents " + describe(it, kernel));
  }
  return check_demand(kernel, accesses.demand(), run.demand);
}

std::optional<Finding> check_schedule(const LoopKernel& kernel,
                                      const std::optional<ref::Accesses>& accesses,
                                      const KernelRun& run) {
  if (auto finding = check_each_once(kernel, run); finding || !accesses) return finding;
  if (auto finding = check_rejections(kernel, *accesses, run)) return finding;
  const std::optional<LoopKernel> moved = redeclared(kernel, run);
  if (!moved) return check_order(kernel, *accesses, run);
  const ref::Accesses moved_accesses(*moved);
  if (flows_of(moved_accesses) == flows_of(*accesses))
    return check_order(kernel, moved_accesses, run);
  return Finding{.kind = FindingKind::bad_schedule,
                 .detail = "scope",
                 .message = "the schedule moves a buffer so that its values reach other readers"};
}

std::optional<Finding> check_waits(const LoopKernel& kernel, const ref::Accesses& accesses,
                                   const KernelRun& run) {
  std::vector<std::optional<Footprint>> known(run.program.size());
  const auto bytes = [&](size_t at) -> const Footprint& {
    if (!known.at(at)) known[at] = bytes_of(kernel, accesses, run.program[at]);
    return *known[at];
  };
  for (size_t at = 0; at < run.program.size(); ++at) {
    const auto& [instance, engine, waits, tiles] = run.program[at];
    if (!is_on_its_engine(kernel.statements[instance.statement], engine)) {
      return about(instance.statement, kernel, FindingKind::needless_wait, "engine",
                   fmt::format("{} is queued on the {} engine, behind work that is not its kind",
                               instance_name(instance, kernel), name_of(engine)));
    }
    for (const int32_t earlier : waits) {
      const Footprint& mine = bytes(at);
      const Footprint& theirs = bytes(earlier);
      if (intersect(mine.read, theirs.written) || intersect(mine.written, theirs.read) ||
          intersect(mine.written, theirs.written))
        continue;
      return about(instance.statement, kernel, FindingKind::needless_wait, "semaphore",
                   fmt::format("{} waits for {}, but neither writes a byte that the other touches",
                               instance_name(instance, kernel),
                               instance_name(run.program[earlier].instance, kernel)));
    }
  }
  return std::nullopt;
}

std::vector<Instance> issue_order(const KernelRun& run) {
  std::vector<Instance> order;
  order.reserve(run.program.size());
  for (const Issued& issued : run.program) order.push_back(issued.instance);
  return order;
}

std::optional<LoopKernel> redeclared(const LoopKernel& kernel, const KernelRun& run) {
  if (std::ranges::equal(kernel.buffers, run.scopes, {}, &Buffer::scope)) return std::nullopt;
  LoopKernel moved = kernel;
  for (size_t id = 0; id < moved.buffers.size(); ++id) moved.buffers[id].scope = run.scopes.at(id);
  return moved;
}

}  // namespace tilecheck
