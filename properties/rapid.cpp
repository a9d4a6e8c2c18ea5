#include "properties/rapid.hpp"

#include <cmath>

#include "case/case_file.hpp"
#include "properties/engine/shrink.hpp"

namespace tilecheck {
namespace {

/// Enough for most cases. The rest go on with a stream that follows from the first word.
constexpr size_t kWordsOfATape = 512;

}  // namespace

Scope at_size(Scope scope, int size) {
  const double part = std::min(size, rc::kNominalSize) / double{rc::kNominalSize};
  const auto least = static_cast<double>(std::max<int64_t>(scope.min_elements, 1));
  scope.max_elements =
      std::llround(least * std::pow(static_cast<double>(scope.max_elements) / least, part));
  scope.max_steps = std::min<int64_t>(
      scope.max_steps, 2 + std::llround(part * static_cast<double>(scope.max_steps)));
  return scope;
}

rc::Gen<Case> cases_from(std::function<Case(Choices&, int size)> generate,
                         std::function<bool(const Case&)> keeps) {
  // Edits of a case make it far smaller than edits of its tape would.
  const auto tapes = rc::gen::noShrink(rc::gen::container<Tape>(
      kWordsOfATape, rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>())));
  const auto drawn = rc::gen::withSize([tapes, generate = std::move(generate)](int size) {
    return rc::gen::map(tapes, [=](Tape tape) {
      const uint64_t seed = tape[0];
      Choices choices(seed, std::move(tape));
      return generate(choices, size);
    });
  });
  return rc::gen::shrink(drawn, [keeps = std::move(keeps)](const Case& test_case) {
    return rc::seq::filter(rc::seq::fromContainer(simpler_cases(test_case)), keeps);
  });
}

rc::Gen<Case> cases_of(const Property& property, const Scope& scope) {
  return cases_from(
      [&property, scope](Choices& choices, int size) {
        return generate_within(property, choices, at_size(scope, size));
      },
      [scope](const Case& test_case) { return world_of(test_case).is_within(test_case, scope); });
}

Case draw_case(const Property& property, const Scope& scope, uint64_t seed) {
  // This step keeps the cases that a seed has always given.
  Choices choices(rc::Random(seed).next());
  return generate_within(property, choices, scope);
}

std::optional<std::string> falsify(const Property& property, const Scope& scope, Backend& backend,
                                   uint64_t seed, int count) {
  if (property.generate == nullptr) return falsify_allocator(seed, count);
  std::optional<std::string> signature;
  const auto problem_with = [&](const Case& test_case) -> std::optional<std::string> {
    const std::optional<Finding> finding =
        judge(test_case, backend, {.twins = property.twins}).finding;
    if (!finding) return std::nullopt;
    // Once shrinking has begun, another bug does not count.
    if (!signature) signature = finding->signature();
    if (signature != finding->signature()) return std::nullopt;
    return *signature + ": " + finding->message + "\n" + to_json(test_case);
  };
  return failure_report(cases_of(property, scope), problem_with, seed, count);
}

}  // namespace tilecheck
