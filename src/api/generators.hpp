#pragma once

#include <rapidcheck.h>

#include <ostream>

#include "api/declarations.hpp"

namespace tilecheck {

// RapidCheck looks these up by their name.
void showValue(const MemoryConfig& memory, std::ostream& out);
void showValue(const TensorType& type, std::ostream& out);

namespace api {

struct TestCase {
  /// The text of its case file.
  std::string file;
  /// Its ops, in order, each with its first result.
  std::vector<Call> calls;
};
void showValue(const TestCase& test_case, std::ostream& out);

/// Runs a case of `gen::cases_for(op)` under every oracle. Gives its finding, or nothing.
/// A case that is refused proves nothing, so it is discarded as by RC_DISCARD.
std::string problem_with(const CustomOp& op, const TestCase& test_case);

/// All lean toward edges, grow with RapidCheck's size, and shrink. Tensors are for a Wormhole.
namespace gen {

rc::Gen<Shape> shapes();
/// With a dtype, a layout and a valid placement.
rc::Gen<TensorType> tensor_types();
/// The valid ways to shard a tensor, whose own memory is ignored.
rc::Gen<MemoryConfig> shard_specs(const TensorType& type);
/// Programs of these built-in ops, or of all.
rc::Gen<TestCase> cases(const std::vector<std::string>& ops = {});
/// The op must outlive the generator.
rc::Gen<TestCase> cases_for(const CustomOp& op);

}  // namespace gen
}  // namespace api
}  // namespace tilecheck
