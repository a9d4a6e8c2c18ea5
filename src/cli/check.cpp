// `check`, and `generate`, which takes the same options.

#include <fmt/ranges.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>

#include "case/case_file.hpp"
#include "cli/coverage_report.hpp"
#include "cli/findings.hpp"
#include "cli/known.hpp"
#include "cli/table.hpp"
#include "core/files.hpp"
#include "properties/rapid.hpp"

namespace tilecheck::cli {
namespace {

constexpr double kDefaultSeconds = 10;
constexpr int64_t kDefaultGenerated = 100;

std::atomic<bool> interrupted = false;

void on_interrupt(int signal) {
  interrupted = true;
  // A second one ends the process at once.
  std::signal(signal, SIG_DFL);
}

CampaignOptions campaign_options(const Arguments& arguments) {
  CampaignOptions options{
      .seed = arguments.seed ? *arguments.seed : std::random_device{}() % 1'000'000,
      .properties = arguments.properties,
      .cases = arguments.cases,
      .seconds = arguments.seconds,
      .jobs = arguments.jobs,
      .shrink_seconds = arguments.shrink_seconds.value_or(kDefaultShrinkSeconds)};
  Scope& scope = options.scope;
  for (const std::string& name : arguments.ops)
    scope.ops.push_back(parse_name<Op>(name, "op", "--op"));
  if (!arguments.dtypes.empty()) scope.dtypes = {};
  for (const std::string& name : arguments.dtypes)
    scope.dtypes.add(parse_name<DType>(name, "dtype", "--dtype"));
  if (arguments.arch.starts_with("neuron")) {
    scope.neuron_core = parse_name<loops::NeuronCore>(arguments.arch, "arch", "--arch");
  } else if (!arguments.arch.empty()) {
    scope.arch = parse_name<Arch>(arguments.arch, "arch", "--arch");
  }
  scope.max_steps = arguments.max_steps.value_or(scope.max_steps);
  scope.max_elements = arguments.max_elements.value_or(scope.max_elements);
  return options;
}

std::string status(const CampaignTotals& totals) {
  return fmt::format(
      "{} in {:.1f} s ({} a second), {} refused, {}", counted(totals.cases, "case"), totals.seconds,
      grouped(
          static_cast<int64_t>(static_cast<double>(totals.cases) / std::max(totals.seconds, 1e-3))),
      grouped(totals.refused), counted(std::ssize(totals.failures), "distinct failure"));
}

/// One live line on a terminal, and a line now and then in a log.
class Progress {
 public:
  void show(const CampaignTotals& totals) {
    if (live_) {
      fmt::print(stderr, "\r\033[K{}", status(totals));
    } else if (totals.seconds >= next_line_) {
      fmt::print(stderr, "{}\n", status(totals));
      next_line_ += std::min(next_line_, 600.0);
    }
  }
  void clear() const {
    if (live_) fmt::print(stderr, "\r\033[K");
  }

 private:
  bool live_ = isatty(STDERR_FILENO) != 0;
  double next_line_ = 4;
};

int64_t sum_of(const std::map<std::string, int64_t>& counts) {
  int64_t sum = 0;
  for (const auto& [name, count] : counts) sum += count;
  return sum;
}

JsonObject counts_json(const std::map<std::string, int64_t>& counts) {
  JsonObject object;
  for (const auto& [name, count] : counts) object.add(name, count);
  return object;
}

void print_json(const CampaignOptions& options, const CampaignTotals& totals, const FindingLog& log,
                const KnownFailures& known) {
  JsonObject()
      .add("seed", options.seed)
      .add("cases", totals.cases)
      .add("refused", totals.refused)
      .add("seconds", totals.seconds)
      .add("cpu_seconds", cpu_seconds())
      .add("findings", log.json())
      .add("known", known.json(totals))
      .add("unconfirmed", counts_json(totals.unconfirmed))
      .add("setup_errors", counts_json(totals.setup_errors))
      .add("coverage", coverage_json(totals, totals.scope))
      .print();
}

void print_text(const CampaignOptions& options, const CampaignTotals& totals, const FindingLog& log,
                const KnownFailures& known) {
  fmt::print("{}\nseed {}: {}{}\n", coverage_text(totals, totals.scope), options.seed,
             status(totals), interrupted ? " (interrupted)" : "");
  for (const auto& [label, count] : totals.failures) {
    const auto others = totals.also_in.find(label);
    const std::string also = others == totals.also_in.end()
                                 ? ""
                                 : fmt::format(", also of {}", fmt::join(others->second, ", "));
    fmt::print("  FAIL {}, seen in {}{}\n{}", label, counted(count, "case"), also,
               log.advice(label, "    "));
  }
  fmt::print("{}", known.text(totals));
  for (const auto& [signature, count] : totals.unconfirmed)
    fmt::print("  unconfirmed {}, in {}: a fresh process did not show it\n", signature,
               counted(count, "case"));
  for (const auto& [reason, count] : totals.setup_errors)
    fmt::print("  set-up error in {}: {}\n", counted(count, "case"), reason);
}

}  // namespace

ExitStatus check(const Arguments& arguments) {
  CampaignOptions options = campaign_options(arguments);
  if (!options.cases && !options.seconds) options.seconds = kDefaultSeconds;
  options.interrupted = &interrupted;
  std::signal(SIGINT, on_interrupt);
  std::signal(SIGTERM, on_interrupt);

  FindingLog log(arguments);
  KnownFailures known(arguments.known);
  const BackendFactory make_backend = backend_factory(arguments);
  known.replay(make_backend);
  options.known = known.unfixed();
  Progress progress;
  const auto discovered = [&](const Discovery& discovery) {
    progress.clear();
    log.add(discovery.failure,
            fmt::format("found by {} in case {} of seed {}", discovery.property, discovery.index,
                        options.seed),
            discovery.trigger, discovery.label);
  };
  const CampaignTotals totals =
      run_campaign(options, make_backend,
                   {discovered, [&](const CampaignTotals& so_far) { progress.show(so_far); }});
  progress.clear();

  if (arguments.json) {
    print_json(options, totals, log, known);
  } else {
    print_text(options, totals, log, known);
  }
  if (!totals.failures.empty() || (arguments.strict && totals.refused > 0)) return kFinding;
  const int64_t errors = sum_of(totals.setup_errors);
  return errors > 0 && errors + totals.refused == totals.cases ? kCouldNotRun : kNothingFound;
}

ExitStatus generate(const Arguments& arguments) {
  const CampaignOptions options = campaign_options(arguments);
  const std::vector<const Property*> rotation =
      property_rotation(options.properties, options.scope);
  if (std::ranges::all_of(rotation,
                          [](const Property* property) { return property->generate == nullptr; })) {
    throw InvalidInput("--property", "the allocator's model makes no cases");
  }
  const std::string folder =
      arguments.out.empty() ? fmt::format("{}/generated", kDefaultOut) : arguments.out;
  const int64_t wanted = options.cases.value_or(options.seconds ? INT64_MAX : kDefaultGenerated);
  const auto deadline = std::chrono::steady_clock::now() +
                        std::chrono::duration<double>(options.seconds.value_or(1e9));
  int64_t written = 0;
  for (int64_t index = 0; written < wanted && std::chrono::steady_clock::now() < deadline;
       ++index) {
    const Property& property = *rotation[index % std::ssize(rotation)];
    if (property.generate == nullptr) continue;
    const Case test_case = draw_case(property, options.scope, seed_of_case(options, index));
    write_under_free_name(
        fmt::format("{}/seed{}-{:06}-{}", folder, options.seed, index, property.name), ".json",
        to_json(test_case));
    ++written;
  }
  if (arguments.json) {
    JsonObject().add("seed", options.seed).add("cases", written).add("out", folder).print();
  } else {
    fmt::print("seed {}: wrote {} to {}\n", options.seed, counted(written, "case"), folder);
  }
  return kNothingFound;
}

}  // namespace tilecheck::cli
