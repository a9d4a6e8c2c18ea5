#include "properties/engine/shrink.hpp"

#include <chrono>

#include "case/case_file.hpp"

namespace tilecheck {
namespace {

/// Empties runs of earlier cases, the longest first, and then drops them. Some bugs only count
/// them.
Simplifications history_removals(const Case& test_case) {
  std::vector<std::pair<size_t, size_t>> runs;
  for (size_t length = test_case.history.size(); length > 0; length /= 2) {
    for (size_t first = 0; first + length <= test_case.history.size(); first += length)
      runs.emplace_back(first, length);
  }
  return {2 * runs.size(), [test_case, runs](size_t index) -> std::optional<Case> {
            const auto [first, length] = runs[index % runs.size()];
            Case shorter = test_case;
            const auto begin = shorter.history.begin() + static_cast<ptrdiff_t>(first);
            const auto end = begin + static_cast<ptrdiff_t>(length);
            if (index >= runs.size()) {
              shorter.history.erase(begin, end);
            } else if (std::all_of(begin, end, std::mem_fn(&Case::is_empty))) {
              return std::nullopt;
            } else {
              std::fill(begin, end, Case());
            }
            return shorter;
          }};
}

Simplifications history_changes(const Case& test_case, size_t place) {
  const Case& earlier = test_case.history[place];
  Simplifications edits = world_of(earlier).simplifications(earlier, {});
  return {edits.count,
          [test_case, place, make = std::move(edits.make)](size_t index) -> std::optional<Case> {
            std::optional<Case> simpler = make(index);
            if (!simpler) return std::nullopt;
            Case changed = test_case;
            changed.history[place] = std::move(*simpler);
            return changed;
          }};
}

Simplifications simplifications_of(const Case& test_case, const Capabilities& backend) {
  // In a longer history, the time is better spent on making it short.
  constexpr size_t kMostChanged = 32;
  std::vector<Simplifications> parts{history_removals(test_case),
                                     world_of(test_case).simplifications(test_case, backend)};
  for (size_t place = 0;
       place < test_case.history.size() && test_case.history.size() <= kMostChanged; ++place) {
    if (!test_case.history[place].is_empty()) parts.push_back(history_changes(test_case, place));
  }
  size_t count = 0;
  for (const Simplifications& part : parts) count += part.count;
  return {count, [parts = std::move(parts)](size_t index) {
            auto part = parts.begin();
            for (; index >= part->count; ++part) index -= part->count;
            return part->make(index);
          }};
}

/// One search for a smaller failure.
class Shrinker {
 public:
  Shrinker(Failure failure, Attempts& attempts, double seconds)
      : failure_(std::move(failure)),
        attempts_(attempts),
        deadline_(std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds)) {}

  Failure shrink() && {
    try_the_blamed_part_alone();
    if (attempts_.capabilities().compiles) descend(true);
    descend(false);
    return std::move(failure_);
  }

 private:
  bool is_late() const { return std::chrono::steady_clock::now() > deadline_; }

  bool still_fails(Case candidate) {
    const std::optional<Finding>& finding = attempts_.run(candidate, failure_.test_case).finding;
    if (!finding || finding->signature() != failure_.finding.signature()) return false;
    // A symptom is easy to come by, so one that appears is a slip to another bug.
    if (finding->symptom == Symptom::padding_exponent && failure_.finding.symptom == Symptom::none)
      return false;
    failure_ = {std::move(candidate), *finding};
    return true;
  }

  /// Most bugs need no more, and on a slow backend this one attempt saves many.
  void try_the_blamed_part_alone() {
    if (is_late()) return;
    if (auto alone = world_of(failure_.test_case).blamed_part(failure_))
      still_fails(std::move(*alone));
  }

  /// After a success it goes on from the same place in the new list: what failed before that mostly
  /// would again. A whole round without success ends it.
  void descend(bool without_compiling) {
    for (size_t next = 0;;) {
      const Simplifications edits =
          simplifications_of(failure_.test_case, attempts_.capabilities());
      size_t left = edits.count;
      for (; left > 0; --left, ++next) {
        if (is_late()) return;
        next %= edits.count;
        std::optional<Case> candidate = edits.make(next);
        if (!candidate ||
            (without_compiling && attempts_.is_costly(*candidate, failure_.test_case)))
          continue;
        if (still_fails(std::move(*candidate))) break;
      }
      if (left == 0) return;
    }
  }

  Failure failure_;
  Attempts& attempts_;
  std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>> deadline_;
};

}  // namespace

const Attempts::Outcome& Attempts::run(const Case& test_case, const Case& source) {
  const size_t key = std::hash<std::string>{}(to_json(test_case));
  if (const auto known = outcomes_.find(key); known != outcomes_.end()) return known->second;
  if (afresh_) backend_.start_afresh();
  Verdict verdict = judge(test_case, backend_);
  guide_.learn_cost(source, test_case, verdict);
  return outcomes_[key] = {std::move(verdict.finding), verdict.refusal.has_value()};
}

std::vector<Case> simpler_cases(const Case& test_case) {
  const Simplifications edits = simplifications_of(test_case, {});
  std::vector<Case> cases;
  for (size_t index = 0; index < edits.count; ++index) {
    if (auto candidate = edits.make(index)) cases.push_back(std::move(*candidate));
  }
  return cases;
}

Failure shrink(Failure failure, Backend& backend, double seconds) {
  const std::unique_ptr<Guide> guide = make_guide({.backend = backend.capabilities()});
  Attempts attempts(backend, *guide);
  return shrink(std::move(failure), attempts, seconds);
}

Failure shrink(Failure failure, Attempts& attempts, double seconds) {
  return Shrinker(std::move(failure), attempts, seconds).shrink();
}

}  // namespace tilecheck
