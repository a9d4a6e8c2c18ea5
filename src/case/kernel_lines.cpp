#include "case/kernel_lines.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/child_process.hpp"
#include "core/terminal.hpp"

namespace tilecheck {

void add_kernel_coverage(KernelCoverage& total, const KernelCoverage& more) {
  for (const auto& [source, lines] : more) {
    total[source].built.insert(lines.built.begin(), lines.built.end());
    total[source].run.insert(lines.run.begin(), lines.run.end());
  }
}

KernelCoverage read_kernel_coverage(const JsonNode& list) {
  KernelCoverage coverage;
  for (size_t i = 0; i < list.size(); ++i) {
    const JsonNode entry = list.item(i);
    KernelLines& lines = coverage[without_controls(entry["source"].text())];
    for (const int64_t line : entry["built"].map(&JsonNode::integer)) lines.built.insert(line);
    for (const int64_t line : entry["run"].map(&JsonNode::integer)) lines.run.insert(line);
  }
  return coverage;
}

Json kernel_coverage_json(const KernelCoverage& coverage) {
  Json list = Json::array();
  for (const auto& [source, lines] : coverage)
    list.push_back({{"source", source}, {"built", lines.built}, {"run", lines.run}});
  return list;
}

std::string kernel_coverage_text(const KernelCoverage& coverage) {
  int64_t built = 0;
  int64_t run = 0;
  for (const auto& [source, lines] : coverage) {
    built += std::ssize(lines.built);
    run += std::ssize(lines.run);
  }
  return fmt::format("{}, and {}% of the {} lines there that have code",
                     counted(std::ssize(coverage), "kernel file"),
                     100 * run / std::max<int64_t>(built, 1), grouped(built));
}

Finding read_kernel_finding(const JsonNode& node) {
  Finding finding{.kind = node["kind"].name<FindingKind>("kind")};
  for (const auto& [key, text] : {std::pair{"detail", &finding.detail},
                                  {"message", &finding.message},
                                  {"core", &finding.core},
                                  {"kernel", &finding.kernel},
                                  {"buffer", &finding.buffer},
                                  {"source", &finding.source},
                                  {"other_source", &finding.other_source}}) {
    if (node.has(key)) *text = without_controls(node[key].text());
  }
  // Many ops share a kernel.
  finding.op = finding.kernel;
  if (node.has("address")) finding.address = node["address"].integer();
  return finding;
}

}  // namespace tilecheck
