#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "neuron/kernel/kernel.hpp"

/// The parts of a kernel as text, for its file and for messages.
namespace tilecheck::loops {

// The parser reads these back to equal values.
std::string to_text(const Index& index, const LoopKernel& kernel);
std::string to_text(const Access& access, const LoopKernel& kernel);
std::string to_text(const Value& value, const LoopKernel& kernel);
std::string condition_text(const Index& condition, const LoopKernel& kernel);

/// "the load into t (line 6)". Without a line it gives the statement's number.
std::string statement_name(Id statement, const LoopKernel& kernel);
/// "i=1, j=0", or nothing outside loops.
std::string iteration_text(Instance instance, const LoopKernel& kernel);
/// "the load into t (line 6) at i=1"
std::string instance_name(Instance instance, const LoopKernel& kernel);
/// "loop i (line 5)"
std::string loop_name(Id loop, const LoopKernel& kernel);

/// A finding or a warning that points at the user's line.
Finding finding_at(const Source& source, const LoopKernel& kernel, FindingKind kind,
                   std::string detail, std::string message);

/// The loops and buffers that an expression may name.
struct Visible {
  std::map<std::string, Id, std::less<>> loops;
  std::map<std::string, Id, std::less<>> buffers;
};

// Each throws InvalidInput at `place`.
Index parse_index(std::string_view text, const Visible& visible, const std::string& place);
Access parse_access(std::string_view text, const Visible& visible, const std::string& place);
Value parse_value(std::string_view text, const Visible& visible, const std::string& place);
/// As entries of `Statement::mask`, of which `==` takes two.
std::vector<Index> parse_condition(std::string_view text, const Visible& visible,
                                   const std::string& place);

std::string to_json(const Transform& transform);
/// The key of `Transform::amount`, or nothing.
std::string_view amount_key(TransformKind kind);

}  // namespace tilecheck::loops
