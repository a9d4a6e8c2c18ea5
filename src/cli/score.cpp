#include "cli/score.hpp"

#include <algorithm>

#include "backend/simulator.hpp"
#include "case/case_file.hpp"
#include "case/kernel.hpp"
#include "cli/fuzzer_process.hpp"
#include "properties/campaign/campaign.hpp"
#include "properties/generate/mutate.hpp"

namespace tilecheck::cli {
namespace {

std::string median(std::vector<double> values, int decimals = 0) {
  if (values.empty()) return "null";
  std::ranges::sort(values);
  return fmt::format("{:.{}f}", (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2,
                     decimals);
}

}  // namespace

void Score::add(const Failure& shrunk, double seconds, int64_t cases) {
  int64_t elements = 0;
  for (const Step& step : shrunk.test_case.steps)
    elements += step.op == Op::input ? element_count(step.shape) : 0;
  int64_t ops = op_count(shrunk.test_case);
  if (const auto& kernel = shrunk.test_case.kernel) {
    ops = std::ssize(kernel->statements);
    for (const loops::Buffer& buffer : kernel->buffers)
      elements += buffer.data ? element_count(buffer.shape) : 0;
  }
  seconds_.push_back(seconds);
  cases_.push_back(static_cast<double>(cases));
  ops_.push_back(static_cast<double>(ops));
  elements_.push_back(static_cast<double>(elements));
  ++oracles_[name_of(shrunk.finding.kind)];
}

std::string_view Score::commonest_oracle() const {
  const auto count = [](const auto& entry) { return entry.second; };
  return oracles_.empty() ? "" : std::ranges::max_element(oracles_, {}, count)->first;
}

void Score::add_to(JsonObject& object) const {
  object.add("trials", kTrials)
      .add("found", seconds_.size())
      .add_raw("median_seconds", median(seconds_, 4))
      .add_raw("median_cases", median(cases_))
      .add_raw("shrunk_steps", median(ops_))
      .add_raw("shrunk_elements", median(elements_))
      .add("oracle", commonest_oracle());
}

Row Score::cells() const {
  const std::string found = fmt::format("{}/{}", seconds_.size(), kTrials);
  if (seconds_.empty()) return {found, "-", "-", "-", "-", "-"};
  return {found,        median(seconds_, 3), median(cases_),
          median(ops_), median(elements_),   std::string(commonest_oracle())};
}

Score score_properties(Fault fault, double seconds) {
  Score score;
  const auto discovered = [&](const Discovery& discovery) {
    score.add(discovery.failure, discovery.seconds, *discovery.index + 1);
  };
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    run_campaign({.seed = seed, .seconds = seconds, .stop_at_first = true},
                 [fault] { return make_simulator(Faults(fault)); }, {discovered});
  }
  return score;
}

Score score_fuzzer(const FaultInfo& info, double seconds) {
  Score score;
  FuzzerProcesses fuzzers;
  const std::unique_ptr<Backend> backend = make_simulator(Faults(info.fault));
  const std::string target = info.fault_class.starts_with("loop-") ? "loops" : "cases";
  for (uint64_t seed = 1; seed <= kTrials; ++seed) {
    std::vector<std::string> words = search_options(seed, seconds);
    // Symbols for a stack trace that nobody reads would take longer than most trials.
    words.insert(words.end(), {fmt::format("--fault={}", info.name), "-print_funcs=0"});
    fuzzers.start(target, words);
    const FuzzerEnd end = fuzzers.wait();
    if (end.succeeded) continue;
    if (!end.input || end.signature().empty()) end.fail(target);
    const Case given = parse_case(*end.input);
    const Case test_case = given.kernel ? given : scaled_to_fit(given);
    const std::optional<Finding> finding = judge(test_case, validate(test_case), *backend).finding;
    const double taken = end.number_after("tilecheck seconds:");
    if (finding && taken <= seconds)
      score.add(shrink({test_case, *finding}, *backend), taken, end.inputs_run());
  }
  return score;
}

}  // namespace tilecheck::cli
