// Races between the cores of one launch. They take turns in program order, and only a barrier or an
// exchange orders them, so two accesses race if they are of one phase and of different cores.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

/// What changes if, in each phase, the cores take their turns from the last to the first.
std::optional<std::string> effect_of_other_order(const LoopKernel& kernel,
                                                 const ref::KernelValues& expected) {
  std::map<std::pair<int64_t, int64_t>, std::vector<Instance>> turns;
  for (const Instance instance : ref::program_order(kernel)) {
    const Statement& statement = kernel.statements[instance.statement];
    turns[{statement.phase, -statement.core}].push_back(instance);
  }
  std::vector<Instance> order;
  for (const auto& [key, turn] : turns) order.insert(order.end(), turn.begin(), turn.end());
  try {
    const ref::KernelValues values = ref::interpret(kernel, order);
    if (auto difference = first_difference(kernel, expected, values)) return difference;
    if (first_difference(kernel, values, expected)) return "an undefined output gets a value";
    return std::nullopt;
  } catch (const ref::BadIndex&) {
    return "an index is undefined or out of bounds";
  }
}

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

  /// A value that is read in a race may go unused, as when a mask hides it. That is only a warning.
  void conclude(const ref::KernelValues& expected) override {
    const auto is_read = [](const Finding& it) { return it.kind == FindingKind::race; };
    if (std::ranges::none_of(findings, is_read)) return;
    const std::optional<std::string> effect = effect_of_other_order(kernel_, expected);
    for (Finding finding : std::exchange(findings, {})) {
      if (is_read(finding)) {
        finding.message += fmt::format(
            "\nif the last core runs first, {}\nfix: call nisa.core_barrier between them, on both "
            "cores",
            effect.value_or("the outputs are the same, at least on these values"));
      }
      const bool is_harmless = is_read(finding) && !effect;
      if (is_harmless) finding.detail = "no_effect";
      (is_harmless ? warnings : findings).push_back(std::move(finding));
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
    constexpr std::string_view kUnordered = ", and nothing orders the two";
    switch (clash) {
      case Clash::flow:
        return add(findings, FindingKind::race, "between_cores", "reads", "writes", kUnordered);
      case Clash::anti:
        return add(findings, FindingKind::race, "between_cores", "changes", "reads", kUnordered);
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
