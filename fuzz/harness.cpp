#include "fuzz/harness.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <set>

#include "backend/choice.hpp"
#include "case/case_file.hpp"
#include "case/declaration.hpp"
#include "properties/loops/oracles.hpp"
#include "properties/ops/oracles.hpp"

namespace tilecheck::fuzz {
namespace {

/// libFuzzer counts each non-zero byte of this section as coverage, and clears it for each input.
__attribute__((used, section("__libfuzzer_extra_counters"))) std::array<uint8_t, 1 << 14> features;

struct Settings {
  std::unique_ptr<Backend> backend;
  std::set<std::string> known;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  int64_t refused = 0;
};

Settings& settings() {
  static Settings instance;
  return instance;
}

/// A mutation can make a case misuse addresses, and the finding is then rightly about the case.
bool blames_the_case(const Finding& finding) {
  return finding.kind == FindingKind::trace_misuse || finding.kind == FindingKind::trace_overwrite;
}

void print_refused() { fmt::print(stderr, "tilecheck refused: {}\n", settings().refused); }

}  // namespace

std::optional<Case> case_in(const uint8_t* data, size_t size) {
  try {
    Case test_case = parse_case({reinterpret_cast<const char*>(data), size});
    // The simulator has no declared op.
    if (test_case.world() == WorldKind::ops && has_declared_call(test_case.ops()))
      return std::nullopt;
    return test_case;
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

size_t put_case(const Case& test_case, uint8_t* data, size_t room) {
  const std::string text = to_json(test_case);
  if (text.size() > room) return 0;
  std::memcpy(data, text.data(), text.size());  // NOLINT: the input is not a C string.
  return text.size();
}

void run_case(const Case& test_case, std::span<const Twin> twins) {
  const Verdict verdict = judge(test_case, *settings().backend, {.twins = twins});
  const bool is_kernel = test_case.world() == WorldKind::loops;
  for (const uint64_t feature :
       is_kernel ? std::vector<uint64_t>{} : features_of(test_case, verdict))
    features[feature % features.size()] = 1;
  if (verdict.refusal) ++settings().refused;
  if (!verdict.finding || blames_the_case(*verdict.finding) ||
      (is_kernel && blames_the_kernel(*verdict.finding)) ||
      settings().known.contains(verdict.finding->signature()))
    return;
  print_refused();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - settings().start;
  fmt::print(stderr, "tilecheck seconds: {}\ntilecheck finding: {}\n", taken.count(),
             verdict.finding->signature());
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
