#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "case/json.hpp"
#include "core/finding.hpp"

namespace tilecheck {

// What is told of real kernels, by the chip and by a backend.

/// The lines of one kernel's file that any build had code for, and those that ran.
struct KernelLines {
  std::set<int64_t> built;
  std::set<int64_t> run;
  bool operator==(const KernelLines&) const = default;
};

/// By the file's path.
using KernelCoverage = std::map<std::string, KernelLines>;

void add_kernel_coverage(KernelCoverage& total, const KernelCoverage& more);
/// A list of `source`, `built` and `run`.
KernelCoverage read_kernel_coverage(const JsonNode& list);
Json kernel_coverage_json(const KernelCoverage& coverage);
/// "12 kernel files, and 91% of their 840 lines with code"
std::string kernel_coverage_text(const KernelCoverage& coverage);

/// An object with `kind`, and any of `detail`, `message` and the keys that say where.
Finding read_kernel_finding(const JsonNode& node);

}  // namespace tilecheck
