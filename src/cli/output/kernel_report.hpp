#pragma once

#include "cli/output/json_object.hpp"
#include "cli/output/table.hpp"
#include "properties/loop_coverage.hpp"
#include "properties/oracles/loop_judge.hpp"

/// How the commands show a judged loop kernel.
namespace tilecheck::cli {

/// The line of `replay --json`.
JsonObject kernel_json(const std::string& file, const loops::Kernel& kernel,
                       const Verdict& verdict);

/// The verdict, the findings and the warnings, and unless `brief` the memory and the modelled time.
std::string kernel_text(const std::string& file, const loops::Kernel& kernel,
                        const Verdict& verdict, bool brief);

/// Writes each argument as the engines left it. Throws InvalidInput rather than overwrite a file.
void dump_kernel(const std::string& folder, const loops::Kernel& kernel, const Verdict& verdict);

/// What `explain` prints: the kernel as NKI.
std::string kernel_explanation(const loops::Kernel& kernel, bool json);

std::vector<Row> coverage_rows(const LoopCoverage& coverage);
JsonObject coverage_json(const LoopCoverage& coverage);

}  // namespace tilecheck::cli
