#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "neuron/kernel/kernel.hpp"

/// What a backend and the reference can say about a kernel, in terms that both speak.
namespace tilecheck::loops {

/// A `reduction` links accumulations with one function, and does not bind their order.
enum class DependenceKind : uint8_t { flow, anti, output, reduction };
inline constexpr auto kDependenceNames = spellings("flow", "anti", "output", "reduction");
constexpr Names names_of(DependenceKind /*tag*/) { return kDependenceNames; }
constexpr bool carries_value(DependenceKind kind) {
  return kind == DependenceKind::flow || kind == DependenceKind::reduction;
}

/// An element's accesses fall into phases: one write, or reads, or accumulations of one kind. A
/// dependence joins accesses of neighbouring phases, or an accumulation and what it builds on.
struct Dependence {
  DependenceKind kind = DependenceKind::flow;
  Id buffer = kNone;
  Id earlier = kNone;
  Id later = kNone;
  /// The outermost loop in which their iterations differ.
  Id carrier = kNone;
  auto operator<=>(const Dependence&) const = default;
};

/// In program order.
using InstancePair = std::pair<Instance, Instance>;

/// Each with the first pair of instances that shows it.
using Dependences = std::map<Dependence, InstancePair>;

/// On-chip bytes per partition. A tile is live from its first access to its last, in program order.
struct Demand {
  struct OfBuffer {
    int64_t tile_bytes = 0;
    int64_t most_live = 0;
    bool operator==(const OfBuffer&) const = default;
  };

  /// All 0 for a buffer in HBM.
  std::vector<OfBuffer> buffers{};
  /// SBUF and PSUM.
  std::array<int64_t, 2> peak{};
  bool operator==(const Demand&) const = default;
};

struct PlacedTile {
  Id buffer;
  int64_t block;
  int64_t partition;
  int64_t offset;
};

/// What became of one instance. The lists are filled only for a detailed run.
struct Issued {
  Instance instance;
  Engine engine;
  /// The positions in `KernelRun::program` whose semaphores it waits for.
  std::vector<int32_t> waits{};
  std::vector<PlacedTile> tiles{};
};

struct Rejection {
  size_t transform;
  /// Set if it would reverse a dependence.
  std::optional<InstancePair> reversed{};
};

/// From the cost model; nothing here is measured.
struct ModelledTime {
  double total_us = 0;
  /// While at least one DMA queue is busy; one engine; both.
  double dma_us = 0;
  double compute_us = 0;
  double overlap_us = 0;
  int64_t instructions = 0;
  int64_t semaphore_waits = 0;
};

/// The number that a gather or a scatter read at several neighbouring points of its grid.
struct IndexRun {
  static constexpr int64_t kSkipped = -1;

  int64_t index;
  int64_t points;
};
using IndexValues = std::map<Instance, std::vector<IndexRun>>;

struct KernelRequest {
  /// In place of the kernel's own.
  std::span<const Transform> transforms;
  uint64_t seed = 0;
  bool detailed = false;
  /// As the kernel finds them in program order. A schedule is made for these.
  const IndexValues* indices = nullptr;
};

/// All that a backend saw of one kernel.
struct KernelRun {
  Dependences dependences;
  Demand demand;
  std::vector<Finding> findings;
  std::vector<Finding> warnings;
  std::vector<Rejection> rejections;
  /// False if a finding or a refusal ended the run before the engines.
  bool was_simulated = false;
  /// In the order of the schedule.
  std::vector<Issued> program;
  bool reorders_accumulations = false;
  /// Where the schedule declares each buffer.
  std::vector<Id> scopes;
  /// The buffers that are arguments.
  std::map<Id, HostTensor> values;
  ModelledTime modelled;
  std::optional<std::string> refusal;
};

}  // namespace tilecheck::loops
