#pragma once

#include <string>

#include "backend/choice.hpp"

namespace tilecheck {

/// The target of `--to` that has this name. Throws InvalidInput.
std::string_view export_target(const std::string& name);

/// A stand-alone reproducer of the case in `file`. `target` is the value of --to. Throws
/// InvalidInput if the target cannot express the case.
std::string exported(const std::string& file, const std::string& target,
                     const BackendChoice& choice);

/// The same for a case with a declared op, whose note may tell what was observed. `target` is
/// "ttnn" or "torch".
std::string declared_pytest(const Case& test_case, std::string_view target,
                            const std::string& file);

/// All that tilecheck/_export.py needs to write a pytest for "ttnn" or "torch", as a line of JSON:
/// the steps, their types, and the reference's tolerances. The form is internal.
std::string export_brief(const Case& test_case, Arithmetic arithmetic, const std::string& name);

/// Writes a campaign folder as one HTML page, which can load and run nothing. It replaces only a
/// page of ours that nobody has edited, and otherwise throws InvalidInput.
void write_report(const std::string& folder, const std::string& path);

}  // namespace tilecheck
