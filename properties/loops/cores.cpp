// Races between the cores of one launch. They take turns in program order, and only a barrier or an
// exchange orders them, so two accesses race if they are of one phase and of different cores.
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

class CoreWatcher : public ValueWatcher {
 public:
  explicit CoreWatcher(const LoopKernel& kernel) : kernel_(kernel) {
    for (const Statement& statement : kernel.statements) {
      const Buffer& buffer = kernel.buffers[statement.dst.buffer];
      if (!buffer.on_chip() && !buffer.is_scratch) touches_[statement.dst.buffer];
    }
  }

  void reads(Instance instance, Id buffer, const Ints& places,
             std::span<const double> cells) override {
    const auto entry = touches_.find(buffer);
    if (entry == touches_.end()) return;
    entry->second.resize(cells.size());
    for (const int64_t place : places) {
      Touches& last = entry->second[place];
      if (races(last.write, instance.statement))
        report(Clash::flow, last.write, instance, buffer, place);
      if (!is_of_one_phase(last.first_read, instance.statement))
        last.first_read = instance.statement;
    }
  }

  void writes(Instance instance, Id buffer, const Ints& places, std::span<const double> cells,
              std::span<const double> values) override {
    const auto entry = touches_.find(buffer);
    if (entry == touches_.end()) return;
    entry->second.resize(cells.size());
    for (size_t i = 0; i < values.size(); ++i) {
      Touches& last = entry->second[places[i]];
      const double old = cells[places[i]];
      const bool changes = old != values[i] && !(std::isnan(old) && std::isnan(values[i]));
      if (races(last.write, instance.statement)) {
        report(changes ? Clash::output : Clash::same_values, last.write, instance, buffer,
               places[i]);
      } else if (changes && races(last.first_read, instance.statement)) {
        report(Clash::anti, last.first_read, instance, buffer, places[i]);
      }
      last.write = instance.statement;
    }
  }

 private:
  enum class Clash : uint8_t { flow, anti, output, same_values };

  struct Touches {
    Id write = kNone;
    Id first_read = kNone;
  };

  bool is_of_one_phase(Id earlier, Id later) const {
    return earlier != kNone && kernel_.statements[earlier].phase == kernel_.statements[later].phase;
  }

  bool races(Id earlier, Id later) const {
    return is_of_one_phase(earlier, later) &&
           kernel_.statements[earlier].core != kernel_.statements[later].core;
  }

  std::string name(Id statement) const {
    return fmt::format("{} on core {}", statement_name(statement, kernel_),
                       kernel_.statements[statement].core);
  }

  void report(Clash clash, Id earlier, Instance later, Id id, int64_t place) {
    if (!reported_.emplace(clash, id).second) return;
    const Buffer& buffer = kernel_.buffers[id];
    const int64_t element = place / (std::ssize(touches_[id]) / element_count(buffer.shape));
    const std::string where = buffer.name + to_text(coordinates_of(element, buffer.shape));
    const auto add = [&](std::vector<Finding>& list, FindingKind kind, const char* detail,
                         std::string_view verb, std::string_view other_verb, std::string_view end) {
      list.emplace_back(finding_at(kernel_.statements[later.statement].source, kernel_, kind,
                                   detail,
                                   fmt::format("{} {} {}, which {} {}{}", name(later.statement),
                                               verb, where, name(earlier), other_verb, end)))
          .buffer = buffer.name;
    };
    constexpr std::string_view kNeedsBarrier =
        ", and nothing orders the two\nfix: call nisa.core_barrier between them, on both cores";
    switch (clash) {
      case Clash::flow:
        return add(findings, FindingKind::race, "between_cores", "reads", "writes", kNeedsBarrier);
      case Clash::anti:
        return add(findings, FindingKind::race, "between_cores", "changes", "reads", kNeedsBarrier);
      case Clash::output:
        return add(findings, FindingKind::broken_promise, "output", "writes", "writes too",
                   ", with another value\nfix: give each program elements of its own");
      default:
        add(warnings, FindingKind::race, "same_values", "writes", "writes too",
            ", with the same value\nthat is harmless, but one of them does needless work");
    }
  }

  const LoopKernel& kernel_;
  /// For each cell of the buffers that the cores can share and that are written.
  std::map<Id, std::vector<Touches>> touches_;
  std::set<std::pair<Clash, Id>> reported_;
};

}  // namespace

std::unique_ptr<ValueWatcher> watch_cores(const LoopKernel& kernel) {
  return std::make_unique<CoreWatcher>(kernel);
}

}  // namespace tilecheck
