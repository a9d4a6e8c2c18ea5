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

bool differ(double a, double b) { return a != b && !(std::isnan(a) && std::isnan(b)); }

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
        report(Clash::flow, last.write, instance.statement, buffer, place);
      if (!is_of_one_phase(last.first_read, instance.statement))
        last.first_read = instance.statement;
      report_if_seen_unsettled(instance.statement, buffer, place);
    }
  }

  void writes(Instance instance, Id buffer, const Ints& places, std::span<const double> cells,
              std::span<const double> values) override {
    const auto entry = touches_.find(buffer);
    if (entry == touches_.end()) return;
    entry->second.resize(cells.size());
    const Id now = instance.statement;
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t place = places[i];
      Touches& last = entry->second[place];
      const bool changes = differ(cells[place], values[i]);
      last.varies = is_of_one_phase(last.write, now)
                        ? last.varies || changes
                        : changes && is_of_one_phase(last.first_read, now);
      if (races(last.write, now)) {
        overlaps_[buffer].resize(cells.size());
        settle(buffer, place);
        overlaps_[buffer][place] = {.earlier = last.write, .earlier_value = cells[place]};
      }
      if (Overlap* overlap = overlap_in_phase(now, buffer, place)) {
        overlap->later = now;
        overlap->ends_apart = differ(overlap->earlier_value, values[i]);
        report_if_seen_unsettled(now, buffer, place);
      } else if (changes && races(last.first_read, now)) {
        report(Clash::anti, last.first_read, now, buffer, place);
      }
      last.write = now;
    }
  }

  /// A value that is read in a race may go unused, as when a mask hides it. That is only a warning.
  void conclude(const ref::KernelValues& expected) override {
    for (const auto& [buffer, overlaps] : overlaps_) {
      for (int64_t place = 0; place < std::ssize(overlaps); ++place) settle(buffer, place);
    }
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
  enum class Clash : uint8_t { flow, anti, output, unsettled, same_values };

  struct Touches {
    Id write = kNone;
    Id first_read = kNone;
    /// In the phase of `write`, the cell's value changed after a read or a write.
    bool varies = false;
  };

  /// The last writes of two cores to one cell in one phase. Either may be the one that stays.
  struct Overlap {
    Id earlier = kNone;
    Id later = kNone;
    double earlier_value = 0;
    bool ends_apart = false;
  };

  Overlap* overlap_in_phase(Id statement, Id buffer, int64_t place) {
    const auto entry = overlaps_.find(buffer);
    if (entry == overlaps_.end()) return nullptr;
    Overlap& overlap = entry->second[place];
    return is_of_one_phase(overlap.earlier, statement) ? &overlap : nullptr;
  }

  /// Though both cores end on the same value, a read may meet one of the values before it.
  void report_if_seen_unsettled(Id statement, Id buffer, int64_t place) {
    const Touches& last = touches_[buffer][place];
    if (!last.varies || !is_of_one_phase(last.first_read, statement)) return;
    if (const Overlap* overlap = overlap_in_phase(statement, buffer, place))
      report(Clash::unsettled, overlap->earlier, overlap->later, buffer, place);
  }

  void settle(Id buffer, int64_t place) {
    const Overlap& overlap = overlaps_[buffer][place];
    if (overlap.earlier == kNone) return;
    report(overlap.ends_apart ? Clash::output : Clash::same_values, overlap.earlier, overlap.later,
           buffer, place);
  }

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

  void report(Clash clash, Id earlier, Id later, Id id, int64_t place) {
    if (!reported_.emplace(clash == Clash::unsettled ? Clash::output : clash, id).second) return;
    const Buffer& buffer = kernel_.buffers[id];
    const int64_t element = place / (std::ssize(touches_[id]) / element_count(buffer.shape));
    const std::string where = buffer.name + to_text(coordinates_of(element, buffer.shape));
    const auto add = [&](std::vector<Finding>& list, FindingKind kind, const char* detail,
                         std::string_view verb, std::string_view other_verb, std::string_view end) {
      list.emplace_back(finding_at(kernel_.statements[later].source, kernel_, kind, detail,
                                   fmt::format("{} {} {}, which {} {}{}", name(later), verb, where,
                                               name(earlier), other_verb, end)))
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
      case Clash::unsettled:
        return add(findings, FindingKind::broken_promise, "output", "writes", "writes too",
                   ", so a read of it may get either core's value\nfix: give each program "
                   "elements of its own");
      default:
        add(warnings, FindingKind::race, "same_values", "writes", "writes too",
            ", with the same value\nthat is harmless, but one of them does needless work");
    }
  }

  const LoopKernel& kernel_;
  /// For each cell of the buffers that the cores can share and that are written.
  std::map<Id, std::vector<Touches>> touches_;
  /// Likewise, for the buffers in which two cores have written one cell.
  std::map<Id, std::vector<Overlap>> overlaps_;
  std::set<std::pair<Clash, Id>> reported_;
};

}  // namespace

std::unique_ptr<ValueWatcher> watch_cores(const LoopKernel& kernel) {
  return std::make_unique<CoreWatcher>(kernel);
}

}  // namespace tilecheck
