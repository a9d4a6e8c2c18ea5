#include <algorithm>
#include <set>

#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

struct LastWrite : ref::Watcher {
  LastWrite(Id id, int64_t position, int64_t count)
      : buffer(id), element(position), elements(count) {}

  void writes(Instance instance, Id written, const Ints& places, std::span<const double> cells,
              std::span<const double> /*values*/) override {
    if (written == buffer &&
        std::ranges::count(places, element * (std::ssize(cells) / elements)) > 0)
      statement = instance.statement;
  }

  Id buffer;
  int64_t element;
  int64_t elements;
  Id statement = kNone;
};

}  // namespace

std::vector<Id> origin_of(const LoopKernel& kernel, const Dependences& dependences, Id buffer,
                          int64_t element) {
  LastWrite last(buffer, element, element_count(kernel.buffers[buffer].shape));
  ref::interpret(kernel, ref::program_order(kernel), {.watchers = {&last}});
  if (last.statement == kNone) return {};
  std::vector<std::vector<Id>> feeders(kernel.statements.size());
  for (const auto& [it, pair] : dependences) {
    if (carries_value(it.kind)) feeders[it.later].push_back(it.earlier);
  }
  std::vector<Id> chain;
  std::vector<bool> is_seen(kernel.statements.size());
  is_seen[last.statement] = true;
  for (std::set<Id, std::greater<>> due{last.statement}; !due.empty();) {
    chain.push_back(due.extract(due.begin()).value());
    for (const Id feeder : feeders[chain.back()]) {
      if (!is_seen[feeder]) due.insert(feeder);
      is_seen[feeder] = true;
    }
  }
  return chain;
}

}  // namespace tilecheck
