#pragma once

#include "case/kernel.hpp"

/// The parts of a kernel as text, for its file and for messages.
namespace tilecheck::loops {

// The parser reads these back to equal values.
std::string to_text(const Index& index, const Kernel& kernel);
std::string to_text(const Access& access, const Kernel& kernel);
std::string to_text(const Value& value, const Kernel& kernel);
std::string condition_text(const Index& condition, const Kernel& kernel);

/// "the load into t (line 6)". Without a line it gives the statement's number.
std::string statement_name(Id statement, const Kernel& kernel);
/// "i=1, j=0", or nothing outside loops.
std::string iteration_text(Instance instance, const Kernel& kernel);
/// "the load into t (line 6) at i=1"
std::string instance_name(Instance instance, const Kernel& kernel);
/// "loop i (line 5)"
std::string loop_name(Id loop, const Kernel& kernel);

/// A finding or a warning that points at the user's line.
Finding finding_at(const Source& source, const Kernel& kernel, FindingKind kind, std::string detail,
                   std::string message);

}  // namespace tilecheck::loops
