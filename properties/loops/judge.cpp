#include <fmt/format.h>

#include <algorithm>

#include "core/random.hpp"
#include "neuron/kernel/text.hpp"
#include "properties/engine/judge.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

constexpr int64_t kMostReruns = 8;
constexpr size_t kLoopsShuffledAtOnce = 8;

std::optional<Refusal> check_workload(const KernelWorkload& work) {
  return refusal_over({{"instructions and iterations", work.instances, limit::kInstances},
                       {"elements in one operand", work.largest_operand, limit::kOperandElements},
                       {"elements in its buffers", work.stored_elements, limit::kStoredElements},
                       {"elements declared", work.declared_elements, limit::kAccessedElements},
                       {"elements accessed", work.accessed_elements, limit::kAccessedElements},
                       {"products", work.products, limit::kProducts}});
}

/// As many as fit in a fixed amount of work, so that the count does not depend on the machine.
int64_t rerun_count(const KernelWorkload& work) {
  constexpr int64_t kBudget = 100'000'000;
  return std::min(kMostReruns, kBudget / (1 + work.accessed_elements + work.products / 32 +
                                          500 * work.instances));
}

std::vector<Transform> with_affine_loops_shuffled(const LoopKernel& kernel, Random& random) {
  std::vector<Transform> shuffles;
  for (const Loop& loop : kernel.loops) {
    if (!promises_independence(loop.kind) || loop.extent < 2 || kernel.has_addresses()) continue;
    shuffles.push_back(
        {TransformKind::permute, loop.name, "", static_cast<int64_t>(random.below(1000))});
  }
  for (; shuffles.size() > kLoopsShuffledAtOnce; shuffles.pop_back())
    std::swap(shuffles[random.below(shuffles.size())], shuffles.back());
  shuffles.insert(shuffles.begin(), kernel.transforms.begin(), kernel.transforms.end());
  return shuffles;
}

void append(std::vector<Finding>& findings, const std::vector<Finding>& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

class KernelJudge {
 public:
  /// Throws ref::OutOfBounds and ref::BadIndex.
  KernelJudge(const LoopKernel& kernel, Backend& backend, bool by_brute_force, KernelReport& report)
      : kernel_(kernel), backend_(backend), report_(report) {
    ref::Interpretation how{.indices = &indices_};
    watchers_.push_back(watch_ranges(kernel));
    if (kernel.has_several_cores()) watchers_.push_back(watch_cores(kernel));
    for (const auto& watcher : watchers_) how.watchers.push_back(watcher.get());
    expected_ = ref::interpret(kernel, ref::program_order(kernel), how);
    for (const auto& watcher : watchers_) watcher->conclude(expected_);
    if (by_brute_force) accesses_.emplace(kernel);
  }

  std::optional<Refusal> run_as_written(uint64_t seed) {
    const auto run = start(kernel_.transforms, seed);
    if (!run) return Refusal{std::nullopt, "this backend runs no loop kernels"};
    if (run->refusal) return Refusal{std::nullopt, *run->refusal};
    report_.run = run;
    append(report_.findings, broken_promises(kernel_, run->dependences, expected_));
    for (const auto& watcher : watchers_) {
      append(report_.findings, watcher->findings);
      append(report_.warnings, watcher->warnings);
    }
    check_definedness(kernel_, expected_, report_);
    append(report_.findings, check(*run));
    if (auto finding = accesses_ ? check_analysis(kernel_, *accesses_, *run) : std::nullopt)
      report_.findings.push_back(std::move(*finding));
    append(report_.warnings, advice(kernel_, *run));
    append(report_.warnings, run->warnings);
    return std::nullopt;
  }

  void rerun(uint64_t seed, bool shuffles) {
    Random random(seed);
    const auto run =
        start(shuffles ? with_affine_loops_shuffled(kernel_, random) : kernel_.transforms, seed);
    if (run->refusal) return;
    report_.findings = check(*run);
    for (Finding& finding : report_.findings) {
      finding.message += fmt::format("\nthis showed in a further run, under the seed {}{}", seed,
                                     shuffles ? " and with the affine loops shuffled" : "");
    }
  }

 private:
  std::shared_ptr<const KernelRun> start(std::span<const Transform> transforms, uint64_t seed) {
    ++report_.runs;
    return backend_.run_kernel(kernel_, {transforms, seed, accesses_.has_value(), &indices_});
  }

  std::vector<Finding> check(const KernelRun& run) const {
    std::vector<Finding> findings = run.findings;
    if (!run.was_simulated) return findings;
    // What the schedule got wrong explains whatever the engines then met.
    if (auto finding = check_schedule(kernel_, accesses_, run)) return {std::move(*finding)};
    const std::optional<Finding> values = check_values(kernel_, expected_, run);
    if (values && findings.empty()) return {*values};
    if (values) findings.back().message += "\n" + values->message;
    if (auto finding =
            findings.empty() && accesses_ ? check_waits(kernel_, *accesses_, run) : std::nullopt)
      findings.push_back(std::move(*finding));
    return findings;
  }

  const LoopKernel& kernel_;
  Backend& backend_;
  KernelReport& report_;
  IndexValues indices_;
  std::vector<std::unique_ptr<ValueWatcher>> watchers_;
  ref::KernelValues expected_;
  std::optional<ref::Accesses> accesses_;
};

Finding out_of_bounds(const LoopKernel& kernel, const ref::OutOfBounds& error) {
  Finding finding = finding_at(
      kernel.statements[error.instance.statement].source, kernel, FindingKind::out_of_bounds,
      "index",
      fmt::format("{} reaches index {} in dim {} of {}, whose shape is {}; mask it or shorten it",
                  instance_name(error.instance, kernel), error.index, error.dim,
                  kernel.buffers[error.access->buffer].name,
                  tilecheck::to_text(kernel.shape_of(*error.access))));
  finding.buffer = kernel.buffers[error.access->buffer].name;
  return finding;
}

Finding bad_index(const LoopKernel& kernel, const ref::BadIndex& error) {
  const Statement& statement = kernel.statements[error.instance.statement];
  const Access& moved = statement.op == Opcode::gather ? statement.src[0].access : statement.dst;
  const std::string& name = kernel.buffers[moved.buffer].name;
  const std::string whose = instance_name(error.instance, kernel);
  Finding finding =
      ref::is_undefined(error.index)
          ? finding_at(
                statement.source, kernel, FindingKind::uninitialised, "index",
                fmt::format("{} takes an index into {} that comes from unwritten elements of {}",
                            whose, name,
                            kernel.buffers[ref::BlindRead::of(error.index).buffer].name))
          : finding_at(statement.source, kernel, FindingKind::out_of_bounds, "indirect",
                       fmt::format("{} takes the index {} into {}, where it must be from 0 to {}",
                                   whose, error.index, name, statement.indirection.limit - 1));
  finding.buffer = name;
  return finding;
}

}  // namespace

bool blames_the_kernel(const Finding& finding) {
  using enum FindingKind;
  if (finding.kind == uninitialised) return finding.detail == "output";
  return std::ranges::count(std::array{out_of_bounds, broken_promise, unwritten_output,
                                       undefined_accumulation, tile_limit, capacity},
                            finding.kind) > 0;
}

Verdict judge_kernel(const LoopCase& test_case, Backend& backend, const JudgeOptions& options) {
  const LoopKernel& kernel = test_case.kernel;
  const KernelWorkload work = workload_of(kernel);
  const auto report = std::make_shared<KernelReport>();
  Verdict verdict;
  verdict.kernel = report;
  verdict.refusal = check_workload(work);
  if (verdict.refusal) return verdict;
  for (const auto& [kind, detail, message, is_warning, source] : kernel.remarks)
    (is_warning ? report->warnings : report->findings)
        .push_back(finding_at(source, kernel, kind, detail, message));
  // Brute force tests the backend. A search of a user's kernel has better uses for its time.
  const bool is_thorough = !test_case.call || !options.twins.empty();
  try {
    KernelJudge judge(kernel, backend, is_thorough && work.suits_brute_force(), *report);
    verdict.refusal = judge.run_as_written(test_case.timing_seed);
    const int64_t reruns = verdict.refusal || options.twins.empty() ? 0 : rerun_count(work);
    for (int64_t i = 0; i < reruns && report->findings.empty(); ++i)
      judge.rerun(random_word(test_case.timing_seed, i) % 1'000'000, i % 2 == 0);
  } catch (const ref::OutOfBounds& error) {
    report->findings.push_back(out_of_bounds(kernel, error));
  } catch (const ref::BadIndex& error) {
    report->findings.push_back(bad_index(kernel, error));
  }
  if (!report->findings.empty()) verdict.finding = report->findings[0];
  return verdict;
}

}  // namespace tilecheck
