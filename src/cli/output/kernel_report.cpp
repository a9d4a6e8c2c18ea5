#include "cli/output/kernel_report.hpp"

#include <algorithm>
#include <filesystem>

#include "case/kernel_text.hpp"
#include "cli/nki/nki_source.hpp"
#include "cli/output/findings.hpp"
#include "cli/output/named_files.hpp"
#include "core/files.hpp"
#include "core/npy.hpp"

namespace tilecheck::cli {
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

std::vector<JsonObject> list_json(const std::vector<Finding>& findings) {
  std::vector<JsonObject> list;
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

JsonObject memory_json(const Kernel& kernel, const Demand& demand) {
  JsonObject memory;
  for (const Space space : kOnChip) {
    memory.add(name_of(space), JsonObject()
                                   .add("peak_bytes", peak_of(demand, space))
                                   .add("capacity_bytes", profile_of(kernel.core).capacity(space)));
  }
  std::vector<JsonObject> buffers;
  for (const size_t id : largest_buffers(demand)) {
    const Buffer& buffer = kernel.buffers[id];
    JsonObject& entry = buffers.emplace_back()
                            .add("name", buffer.name)
                            .add("space", name_of(buffer.space))
                            .add("tile_bytes", demand.buffers[id].tile_bytes)
                            .add("live_tiles", demand.buffers[id].most_live);
    if (buffer.source.line > 0) entry.add("line", buffer.source.line);
  }
  return memory.add("buffers", buffers);
}

/// An unrolled loop declares a buffer many times over: the first of each kind, with their number.
std::vector<std::pair<size_t, int64_t>> distinct_buffers(const Kernel& kernel,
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

std::string memory_text(const Kernel& kernel, const Demand& demand) {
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

std::vector<JsonObject> carried_json(const Kernel& kernel, const Dependences& dependences) {
  std::vector<JsonObject> list;
  for (const auto& [it, pair] : dependences) {
    if (it.carrier == kNone) continue;
    list.emplace_back()
        .add("kind", name_of(it.kind))
        .add("buffer", kernel.buffers[it.buffer].name)
        .add("loop", kernel.loops[it.carrier].name)
        .add("from", instance_name(pair.first, kernel))
        .add("to", instance_name(pair.second, kernel));
  }
  return list;
}

JsonObject modelled_json(const ModelledTime& time) {
  return JsonObject()
      .add("total_us", time.total_us)
      .add("dma_us", time.dma_us)
      .add("compute_us", time.compute_us)
      .add("overlap_us", time.overlap_us)
      .add("instructions", time.instructions)
      .add("semaphore_waits", time.semaphore_waits);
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

JsonObject counts_json(const std::map<std::string_view, int64_t>& counts) {
  JsonObject object;
  for (const auto& [name, count] : counts) object.add(name, count);
  return object;
}

std::string counts_text(const std::map<std::string_view, int64_t>& counts) {
  std::string text;
  for (const auto& [name, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, grouped(count));
  return text;
}

}  // namespace

JsonObject kernel_json(const std::string& file, const Kernel& kernel, const Verdict& verdict) {
  const KernelReport& report = *verdict.kernel;
  JsonObject line;
  line.add("file", file)
      .add("verdict", verdict.word())
      .add("findings", list_json(report.findings))
      .add("warnings", list_json(report.warnings))
      .add_raw("steps", "[]");
  if (verdict.refusal) line.add("reason", verdict.refusal->reason);
  if (!report.run) return line;
  line.add("runs", report.runs)
      .add("carried", carried_json(kernel, report.run->dependences))
      .add("memory", memory_json(kernel, report.run->demand));
  if (report.run->was_simulated) line.add("modelled", modelled_json(report.run->modelled));
  return line;
}

std::string kernel_text(const std::string& file, const Kernel& kernel, const Verdict& verdict,
                        bool brief) {
  const KernelReport& report = *verdict.kernel;
  std::string text = verdict.finding
                         ? fmt::format("FAIL {}: {}\n", file, verdict.finding->signature())
                         : fmt::format("{} {}\n", verdict.word(), file);
  if (verdict.refusal) text += indented(verdict.refusal->reason, "  ");
  text += list_text(report.findings, "finding") + list_text(report.warnings, "warning");
  if (brief || !report.run) return text;
  text += memory_text(kernel, report.run->demand);
  return report.run->was_simulated ? text + modelled_text(report.run->modelled, report.runs) : text;
}

void dump_kernel(const std::string& folder, const Kernel& kernel, const Verdict& verdict) {
  if (!verdict.kernel->run) return;
  for (const auto& [id, values] : verdict.kernel->run->values) {
    const std::string path = std::filesystem::path(folder) / (kernel.buffers[id].name + ".npy");
    write_or_refuse("--dump", path, to_npy(values));
  }
}

std::string kernel_explanation(const Kernel& kernel, bool json) {
  if (!json) return fmt::format("# on {}\n{}", name_of(kernel.core), nki_function(kernel));
  return JsonObject().add("tensors", JsonObject()).add("source", nki_function(kernel)).str() + "\n";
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

JsonObject coverage_json(const LoopCoverage& coverage) {
  return JsonObject()
      .add("cases", coverage.cases)
      .add("mean_instructions", per_case(coverage.instructions, coverage))
      .add("carrying", per_case(coverage.carrying, coverage))
      .add("rescheduled", per_case(coverage.rescheduled, coverage))
      .add("either", per_case(coverage.either, coverage))
      .add("overlapping", per_case(coverage.overlapping, coverage))
      .add("applied", counts_json(coverage.accepted))
      .add("rejected", counts_json(coverage.rejected));
}

}  // namespace tilecheck::cli
