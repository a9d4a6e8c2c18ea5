#include "fuzz/harness.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstring>
#include <set>
#include <unordered_map>

#include "backend/choice.hpp"
#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "properties/engine/world.hpp"

namespace tilecheck::fuzz {
namespace {

/// libFuzzer counts each non-zero byte of this section as coverage, and clears it for each input.
__attribute__((used, section("__libfuzzer_extra_counters"))) std::array<uint8_t, 1 << 14> features;

struct Settings {
  std::unique_ptr<Backend> backend;
  std::set<std::string> known;
  int64_t refused = 0;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

/// The cases whose text has lately been read or written, so that a mutant is never parsed.
std::unordered_map<std::string, Case>& recent_cases() {
  constexpr size_t kMostKept = 1 << 14;
  static std::unordered_map<std::string, Case> cases;
  if (cases.size() >= kMostKept) cases.clear();
  return cases;
}

void print_refused() { fmt::print(stderr, "tilecheck refused: {}\n", settings().refused); }

}  // namespace

std::optional<Case> case_in(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  auto& recent = recent_cases();
  if (const auto known = recent.find(text); known != recent.end()) return known->second;
  try {
    Case test_case = parse_case(text);
    // The simulator has no declared op.
    if (test_case.world() == WorldKind::ops && has_declared_call(test_case.ops()))
      return std::nullopt;
    return recent[text] = std::move(test_case);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

size_t put_case(const Case& test_case, uint8_t* data, size_t room, bool is_valid) {
  const std::string text = to_json(test_case);
  if (text.size() > room) return 0;
  if (is_valid) recent_cases()[text] = test_case;
  std::memcpy(data, text.data(), text.size());  // NOLINT: the input is not a C string.
  return text.size();
}

void run_case(const Case& test_case, std::span<const Twin> twins) {
  const Verdict verdict = judge(test_case, *settings().backend, {.twins = twins});
  const World& world = world_of(test_case);
  // libFuzzer would keep an input for each pair of facts too, and those are far too many.
  for (const Observation& part : world.observe(test_case, verdict)) {
    for (const uint64_t fact : part.facts)
      features[scramble(part.subject + fact) % features.size()] = 1;
  }
  if (verdict.refusal) ++settings().refused;
  if (!verdict.finding || world.blames_the_case(*verdict.finding) ||
      settings().known.contains(verdict.finding->signature()))
    return;
  print_refused();
  fmt::print(stderr, "tilecheck finding: {}\n", verdict.finding->signature());
  std::abort();
}

}  // namespace tilecheck::fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace tilecheck;
  Faults faults;
  for (const std::string_view word : std::span(*argv, *argc)) {
    const std::string value(word.substr(word.find('=') + 1));
    if (word.starts_with("--fault=")) faults.add(parse_name<Fault>(value, "fault", "--fault"));
    if (word.starts_with("--known=")) fuzz::settings().known.insert(value);
    if (word == "--ends-with-parent") prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
  fuzz::settings().backend = make_simulator(faults);
  std::atexit(fuzz::print_refused);
  return 0;
}
