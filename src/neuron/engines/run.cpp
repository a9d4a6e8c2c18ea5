#include <algorithm>

#include "neuron/engines/engines.hpp"
#include "neuron/schedule/tiles.hpp"

namespace tilecheck::loops {
namespace {

Issued describe(const Instruction& instruction, const Placed& placed, bool detailed) {
  const Instance instance = instruction.instance;
  Issued issued{instance, static_cast<Engine>(std::min<size_t>(instruction.stream, kFirstQueue))};
  if (!detailed) return issued;
  for (const int32_t earlier : instruction.waits) {
    if (earlier != kNone) issued.waits.push_back(earlier);
  }
  for (const TileUse& use : placed.uses.of(instance)) {
    const Tile& tile = placed.tiles.all[placed.tiles.first_of(use.buffer, instance) + use.block];
    issued.tiles.push_back({use.buffer, use.block, tile.partition, tile.offset});
  }
  return issued;
}

void run_stages(const Nest& nest, const KernelRequest& request, const Faults& faults,
                KernelRun& result, std::optional<Collision>* collision) {
  const Schedule plain = plain_schedule(nest.kernel);
  const Analysis analysis = analyse(nest, plain.order, plain.scopes);
  const TileUses uses(nest, plain.order);
  result.dependences = summarise(nest, analysis);
  result.demand = demand_of(nest, Tiles(nest, uses, plain), faults);
  const bool buffers_fit = check_buffers(nest, result.findings);
  check_statements(nest, analysis, result.findings, result.warnings);
  if (!buffers_fit) return;

  const Schedule schedule = transformed(nest, plain, analysis, request.transforms, faults, result);
  result.reorders_accumulations = schedule.reorders_accumulations;
  result.scopes = schedule.scopes;
  Tiles tiles(nest, uses, schedule);
  const std::vector<int32_t> elided = place(nest, schedule, analysis, faults, tiles);
  if (!check_addresses(nest, tiles, result.findings)) return;
  check_start_partitions(nest, schedule, uses, tiles, result.findings);

  const MemoryMap map(nest, tiles);
  const Placed placed{nest, schedule, analysis, uses, tiles, map};
  const std::vector<Instruction> program = lower(placed, elided, faults);
  result.program.reserve(program.size());
  for (const Instruction& instruction : program)
    result.program.push_back(describe(instruction, placed, request.detailed));
  result.modelled = totals(program, modelled_times(placed, program));
  std::optional<Collision> met = simulate(placed, program, request.seed, result);
  if (met && collision != nullptr) *collision = std::move(met);
  result.was_simulated = true;
}

}  // namespace

KernelRun run(const LoopKernel& kernel, const KernelRequest& request, const Faults& faults,
              std::optional<Collision>* collision) {
  KernelRun result;
  try {
    run_stages(Nest(kernel, request.indices), request, faults, result, collision);
  } catch (const TooLarge& error) {
    result.refusal = std::string("the kernel is too large: ") + error.what();
  }
  return result;
}

}  // namespace tilecheck::loops
