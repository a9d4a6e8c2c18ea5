// Inputs are case files. The mutator edits the case and not its text, so every readable corpus
// file is a seed and nearly every input runs.

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "backend/simulator.hpp"
#include "case/case_file.hpp"
#include "properties/generate/mutate.hpp"
#include "properties/oracles/judge.hpp"

namespace tilecheck {
namespace {

struct Settings {
  std::unique_ptr<Backend> backend;
  /// Signatures that are reported already.
  std::set<std::string> known;
  int64_t refused = 0;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

std::optional<Case> case_in(const uint8_t* data, size_t size) {
  try {
    return parse_case({reinterpret_cast<const char*>(data), size});
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

/// Returns 0, which libFuzzer takes for no mutation, if it does not fit.
size_t put_case(const Case& test_case, uint8_t* data, size_t room) {
  const std::string text = to_json(test_case);
  if (text.size() > room) return 0;
  std::memcpy(data, text.data(), text.size());  // NOLINT: the input is not a C string.
  return text.size();
}

/// A mutation can make a case misuse addresses, and the finding is then rightly about the case.
bool blames_the_case(const Finding& finding) {
  return finding.kind == FindingKind::trace_misuse || finding.kind == FindingKind::trace_overwrite;
}

void print_refused() { fmt::print(stderr, "tilecheck refused: {}\n", settings().refused); }

}  // namespace
}  // namespace tilecheck

using namespace tilecheck;

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  Faults faults;
  for (const std::string_view word : std::span(*argv, *argc)) {
    const std::string value(word.substr(word.find('=') + 1));
    if (word.starts_with("--fault=")) faults.add(parse_name<Fault>(value, "fault", "--fault"));
    if (word.starts_with("--known=")) settings().known.insert(value);
  }
  settings().backend = make_simulator(faults);
  std::atexit(print_refused);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  Choices choices(seed);
  return put_case(mutate(choices, case_in(data, size).value_or(Case{})), data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size,
                                            const uint8_t* second, size_t second_size, uint8_t* out,
                                            size_t room, unsigned seed) {
  Choices choices(seed);
  return put_case(cross(choices, case_in(first, first_size).value_or(Case{}),
                        case_in(second, second_size).value_or(Case{})),
                  out, room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::optional<Case> test_case = case_in(data, size);
  if (!test_case) return -1;
  // A large seed is run as the mutator will see it, so that it earns its place in the corpus.
  test_case = scaled_to_fit(std::move(*test_case));
  const Plan plan = validate(*test_case);
  if (!is_fuzzable(*test_case) || check_usage(*test_case, plan)) return -1;
  const auto twin = std::span(kAllTwins).subspan(test_case->schedule % kAllTwins.size(),
                                                 test_case->schedule % 4 == 0 ? 1 : 0);
  const Verdict verdict = judge(*test_case, plan, *settings().backend, {.twins = twin});
  if (verdict.refusal) ++settings().refused;
  if (!verdict.finding || blames_the_case(*verdict.finding) ||
      settings().known.contains(verdict.finding->signature()))
    return 0;
  print_refused();
  fmt::print(stderr, "tilecheck finding: {}\n", verdict.finding->signature());
  std::abort();
}
