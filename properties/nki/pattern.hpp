#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "case/declaration.hpp"
#include "neuron/kernel/call.hpp"
#include "properties/engine/world.hpp"

/// The calls of an NKI kernel that a command line leaves open. Its dims and choices are variables,
/// as those of a declared op are.
namespace tilecheck {

/// "LOW..HIGH"
struct ValueSpan {
  double low;
  double high;

  static std::optional<ValueSpan> parse(std::string_view text);
  std::string text() const;
};

struct ArgumentPattern {
  /// "NAME=", or empty.
  std::string keyword{};
  /// Only of a random tensor.
  std::vector<Formula> extents{};
  /// A tensor's dtype, or all of any other argument. It may be the name of a variable, or mention
  /// dims.
  std::string text{};
  /// What follows a tensor's dtype.
  std::string values{};
};

struct CallPattern {
  /// Without its arguments and its grid.
  loops::NkiCall call;
  /// Each depends only on those before it. The number of a choice is its position.
  std::vector<Variable> variables{};
  std::vector<ArgumentPattern> arguments{};
  std::vector<Formula> grid{};
};

/// `given` has the options as they were typed, and `dims` those of --dim. Throws InvalidInput.
std::shared_ptr<const CallPattern> parse_pattern(const loops::NkiCall& given,
                                                 const std::vector<std::string>& dims);

struct DrawnCall {
  std::shared_ptr<const CallPattern> pattern;
  Numbers numbers{};
  /// For each argument, in place of its pattern's `values`. Empty keeps those.
  std::vector<std::string> values{};
};

/// With each number moved into its range. Nothing if a range or a tensor is then empty.
std::optional<DrawnCall> settled(DrawnCall drawn);
/// It is yet to be traced.
Case case_of(const DrawnCall& drawn, uint64_t seed);
/// The dtype of a tensor, or the text of another argument.
std::string text_of(const ArgumentPattern& argument, const DrawnCall& drawn);
Shape shape_of(const ArgumentPattern& argument, const Numbers& numbers);

/// The same call, with a dim for each extent. Those that several tensors share stay equal.
DrawnCall with_extents_as_dims(const loops::NkiCall& call);

/// The values that a search gives to the float tensors.
enum class ValueStyle : uint8_t { as_given, ordinary, extreme, whole, sparse };
inline constexpr std::string_view kExtremeValues = "-100..100";

/// With dims that lean toward a tile ±1 and toward the ends of their ranges. If `near` is given,
/// only one variable is drawn anew.
std::optional<DrawnCall> draw_call(Choices& choices,
                                   const std::shared_ptr<const CallPattern>& pattern,
                                   const DrawnCall* near = nullptr);
void draw_values(Choices& choices, ValueStyle style, DrawnCall& drawn);

/// The edits of a call, the boldest first.
Simplifications simpler_calls(const Case& test_case);

}  // namespace tilecheck
