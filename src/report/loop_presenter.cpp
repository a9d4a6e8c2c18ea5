#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "core/files.hpp"
#include "core/host_tensor.hpp"
#include "neuron/kernel/text.hpp"
#include "properties/nki/judge.hpp"
#include "report/findings.hpp"
#include "report/nki_source.hpp"
#include "report/presenter.hpp"

namespace tilecheck {
namespace {

using namespace loops;

constexpr std::array kOnChip{Space::sbuf, Space::psum};
constexpr size_t kBuffersShown = 10;

/// An unrolled loop repeats its lines, and the first report of each says it all.
std::vector<Finding> one_for_each_line(std::vector<Finding> findings) {
  std::set<std::tuple<std::string, std::string, int64_t>> seen;
  std::erase_if(findings, [&](const Finding& it) {
    return it.line && !seen.emplace(it.signature(), it.source, *it.line).second;
  });
  return findings;
}

Json list_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : one_for_each_line(findings)) list.push_back(finding_json(finding));
  return list;
}

std::string list_text(const std::vector<Finding>& findings, std::string_view label) {
  std::string text;
  for (const Finding& finding : one_for_each_line(findings)) {
    text += fmt::format("  {}{} {}\n{}", finding.source.empty() ? "" : finding.source + ": ", label,
                        finding.signature(), indented(finding.message, "    "));
  }
  return text;
}

int64_t peak_of(const Demand& demand, Space space) {
  return demand.peak.at(static_cast<size_t>(space));
}

/// The on-chip buffers that are used, by falling share.
std::vector<size_t> largest_buffers(const Demand& demand) {
  const auto share = [&](size_t id) {
    return demand.buffers[id].tile_bytes * demand.buffers[id].most_live;
  };
  std::vector<size_t> ids;
  for (size_t id = 0; id < demand.buffers.size(); ++id) {
    if (share(id) > 0) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [&](size_t id) { return std::pair(-share(id), id); });
  return ids;
}

Json memory_json(const LoopKernel& kernel, const Demand& demand) {
  Json memory;
  for (const Space space : kOnChip)
    memory[std::string(name_of(space))] = {
        {"peak_bytes", peak_of(demand, space)},
        {"capacity_bytes", profile_of(kernel.core).capacity(space)}};
  Json& buffers = memory["buffers"] = Json::array();
  for (const size_t id : largest_buffers(demand)) {
    const Buffer& buffer = kernel.buffers[id];
    buffers.push_back({{"name", buffer.name},
                       {"space", name_of(buffer.space)},
                       {"tile_bytes", demand.buffers[id].tile_bytes},
                       {"live_tiles", demand.buffers[id].most_live}});
    if (buffer.source.line > 0) buffers.back()["line"] = buffer.source.line;
  }
  return memory;
}

/// An unrolled loop declares a buffer many times over: the first of each kind, with their number.
std::vector<std::pair<size_t, int64_t>> distinct_buffers(const LoopKernel& kernel,
                                                         const Demand& demand) {
  std::vector<std::pair<size_t, int64_t>> firsts;
  std::map<std::tuple<std::string, int64_t, Space, Shape>, size_t> places;
  for (const size_t id : largest_buffers(demand)) {
    const Buffer& it = kernel.buffers[id];
    const auto [place, is_new] = places.try_emplace(
        {it.source.line > 0 ? it.source.file : it.name, it.source.line, it.space, it.shape},
        firsts.size());
    if (is_new) firsts.emplace_back(id, 0);
    ++firsts[place->second].second;
  }
  return firsts;
}

std::string memory_text(const LoopKernel& kernel, const Demand& demand) {
  std::vector<Row> rows{{"buffer", "space", "shape", "line", "tile bytes", "live tiles"}};
  const auto ids = distinct_buffers(kernel, demand);
  for (const auto& [id, count] : std::span(ids).first(std::min(ids.size(), kBuffersShown))) {
    const Buffer& buffer = kernel.buffers[id];
    rows.push_back({buffer.name + (count > 1 ? " and " + grouped(count - 1) + " like it" : ""),
                    std::string(name_of(buffer.space)), to_text(buffer.shape),
                    buffer.source.line > 0 ? std::to_string(buffer.source.line) : "",
                    grouped(demand.buffers[id].tile_bytes), grouped(demand.buffers[id].most_live)});
  }
  std::string text = ids.empty() ? "" : table(rows, "lll", "  ");
  if (ids.size() > kBuffersShown)
    text += fmt::format("  and {} smaller\n", ids.size() - kBuffersShown);
  for (const Space space : kOnChip) {
    text += fmt::format("  {}: at most {} of {} bytes a partition are live\n", name_of(space),
                        grouped(peak_of(demand, space)),
                        grouped(profile_of(kernel.core).capacity(space)));
  }
  return text;
}

Json carried_json(const LoopKernel& kernel, const Dependences& dependences) {
  Json list = Json::array();
  for (const auto& [it, pair] : dependences) {
    if (it.carrier == kNone) continue;
    list.push_back({{"kind", name_of(it.kind)},
                    {"buffer", kernel.buffers[it.buffer].name},
                    {"loop", kernel.loops[it.carrier].name},
                    {"from", instance_name(pair.first, kernel)},
                    {"to", instance_name(pair.second, kernel)}});
  }
  return list;
}

Json modelled_json(const ModelledTime& time) {
  return {{"total_us", time.total_us},         {"dma_us", time.dma_us},
          {"compute_us", time.compute_us},     {"overlap_us", time.overlap_us},
          {"instructions", time.instructions}, {"semaphore_waits", time.semaphore_waits}};
}

std::string modelled_text(const ModelledTime& time, int64_t runs) {
  return fmt::format(
      "  {} and {}, run under {}\n"
      "  modelled, not measured: {:.1f} us in all; DMA busy {:.1f}, engines {:.1f}, both at once "
      "{:.1f}\n",
      counted(time.instructions, "instruction"), counted(time.semaphore_waits, "semaphore wait"),
      counted(runs, "timing"), time.total_us, time.dma_us, time.compute_us, time.overlap_us);
}

double per_case(int64_t count, const LoopCoverage& coverage) {
  return static_cast<double>(count) / static_cast<double>(std::max<int64_t>(coverage.cases, 1));
}

std::string counts_text(const std::map<std::string_view, int64_t>& counts) {
  std::string text;
  for (const auto& [name, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, grouped(count));
  return text;
}

class LoopPresenter : public Presenter {
 public:
  std::string size_text(const Case& test_case) const override {
    if (const auto& call = test_case.loops().call)
      return fmt::to_string(fmt::join(call->arguments, " "));
    const LoopKernel& kernel = test_case.loops().kernel;
    return fmt::format("{} in {}", counted(std::ssize(kernel.statements), "statement"),
                       counted(std::ssize(kernel.loops), "loop"));
  }

  std::string shrunk_text(const Case& test_case) const override {
    return "  shrunk to:\n" + indented(nki_function(test_case.loops().kernel), "    ");
  }

  std::string explanation(const Case& test_case) const override {
    const LoopKernel& kernel = test_case.loops().kernel;
    const auto& call = test_case.loops().call;
    return fmt::format("{}# on {}\n{}",
                       call ? "# traced from: tilecheck nki " +
                                  options_text(*call, test_case.loops().timing_seed) + "\n"
                            : "",
                       name_of(kernel.core), nki_function(kernel));
  }

  Json explanation_json(const Case& test_case) const override {
    return {{"tensors", Json::object()}, {"source", nki_function(test_case.loops().kernel)}};
  }

  std::string verdict_text(const std::string& file, const Case& test_case, const Verdict& verdict,
                           bool brief) const override {
    const Case traced = as_traced(test_case, verdict);
    const LoopKernel& kernel = traced.loops().kernel;
    const KernelReport& report = *verdict.kernel;
    std::string text = verdict.finding
                           ? fmt::format("FAIL {}: {}\n", file, verdict.finding->signature())
                           : fmt::format("{} {}\n", verdict.word(), file);
    if (verdict.refusal) text += indented(verdict.refusal->reason, "  ");
    text += list_text(report.findings, "finding") + list_text(report.warnings, "warning");
    if (brief || !report.run) return text;
    text += memory_text(kernel, report.run->demand);
    return report.run->was_simulated ? text + modelled_text(report.run->modelled, report.runs)
                                     : text;
  }

  void add_verdict(Json& line, const Case& test_case, const Verdict& verdict) const override {
    const Case traced = as_traced(test_case, verdict);
    const LoopKernel& kernel = traced.loops().kernel;
    const KernelReport& report = *verdict.kernel;
    if (const auto& call = traced.loops().call) line["arguments"] = call->arguments;
    line.update(
        {{"findings", list_json(report.findings)}, {"warnings", list_json(report.warnings)}});
    if (!report.run) return;
    line.update({{"runs", report.runs},
                 {"carried", carried_json(kernel, report.run->dependences)},
                 {"memory", memory_json(kernel, report.run->demand)}});
    if (report.run->was_simulated) line["modelled"] = modelled_json(report.run->modelled);
  }

  void dump(const std::string& folder, const Case& test_case,
            const Verdict& verdict) const override {
    if (!verdict.kernel->run) return;
    const Case traced = as_traced(test_case, verdict);
    for (const auto& [id, values] : verdict.kernel->run->values)
      write_or_refuse(
          "--dump",
          std::filesystem::path(folder) / (traced.loops().kernel.buffers[id].name + ".npy"),
          to_npy(values));
  }
};

}  // namespace

const Presenter& loop_presenter() {
  static const LoopPresenter presenter;
  return presenter;
}

std::vector<Row> coverage_rows(const LoopCoverage& coverage) {
  if (coverage.cases == 0) return {};
  const auto percent = [&](int64_t count) { return 100 * per_case(count, coverage); };
  return {{"kernels with",
           fmt::format("a carried dependence {:.0f}%, a changed schedule {:.0f}%, either {:.0f}%",
                       percent(coverage.carrying), percent(coverage.rescheduled),
                       percent(coverage.either))},
          {"applied", counts_text(coverage.accepted)},
          {"rejected", counts_text(coverage.rejected)}};
}

Json coverage_json(const LoopCoverage& coverage) {
  return {{"cases", coverage.cases},
          {"mean_instructions", per_case(coverage.instructions, coverage)},
          {"carrying", per_case(coverage.carrying, coverage)},
          {"rescheduled", per_case(coverage.rescheduled, coverage)},
          {"either", per_case(coverage.either, coverage)},
          {"overlapping", per_case(coverage.overlapping, coverage)},
          {"applied", counts_json({coverage.accepted.begin(), coverage.accepted.end()})},
          {"rejected", counts_json({coverage.rejected.begin(), coverage.rejected.end()})}};
}

}  // namespace tilecheck
