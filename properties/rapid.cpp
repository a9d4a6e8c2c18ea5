#include "case/case_file.hpp"
#include "properties/engine/property.hpp"
#include "properties/engine/shrink.hpp"
#include "properties/rapid_report.hpp"

namespace tilecheck {

void showValue(const Case& test_case,
               std::ostream& out) {  // NOLINT: RapidCheck looks it up by this name.
  out << to_json(test_case);
}

namespace {

/// Generators keep to the filters as they draw. The few cases that stray are drawn again.
Case generate_within(const Property& property, Choices& choices, const Scope& scope) {
  constexpr int kMostDraws = 20'000;
  for (int draws = 0; draws < kMostDraws; ++draws) {
    Case test_case = property.generate(choices, scope);
    if (!scope.is_filtered() || world_of(test_case).is_within(test_case, scope)) return test_case;
  }
  throw InvalidInput("", "no case of the " + std::string(property.name) +
                             " property has the layouts, memories and sizes that were asked for");
}

rc::Gen<Case> cases_of(const Property& property, const Scope& scope) {
  // Size is ignored: each case draws its own.
  return [&](rc::Random random, int /*size*/) {
    Choices choices(random.next());
    return rc::shrinkable::shrinkRecur(
        generate_within(property, choices, scope),
        [](const Case& test_case) { return rc::seq::fromContainer(simpler_cases(test_case)); });
  };
}

}  // namespace

Case draw_case(const Property& property, const Scope& scope, uint64_t seed) {
  return cases_of(property, scope)(rc::Random(seed), rc::kNominalSize).value();
}

std::optional<std::string> falsify(const Property& property, const Scope& scope, Backend& backend,
                                   uint64_t seed, int count) {
  if (property.generate == nullptr) return falsify_allocator(seed, count);
  std::optional<std::string> signature;
  const auto holds = [&] {
    const Case test_case = *cases_of(property, scope);
    const Verdict verdict = judge(test_case, backend, {.twins = property.twins});
    if (!verdict.finding) return;
    // Once shrinking has begun, another bug does not count.
    if (!signature) signature = verdict.finding->signature();
    if (signature == verdict.finding->signature())
      RC_FAIL(*signature + ": " + verdict.finding->message);
  };
  return failure_report(holds, seed, count);
}

}  // namespace tilecheck
