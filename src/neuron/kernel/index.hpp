#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace tilecheck::loops {

/// A position in one of a kernel's lists.
using Id = int32_t;
inline constexpr Id kNone = -1;

struct Term;

/// An integer expression as a sum. Like terms are merged and none has a scale of 0, so a lane is
/// mentioned exactly if it matters.
struct Index {
  int64_t constant = 0;
  std::vector<Term> terms;

  static Index of(int64_t value);
  static Index loop(Id id);
  static Index lane(Id id);

  /// 0 if the lane is not mentioned.
  int64_t lane_scale(Id lane) const;
  bool operator==(const Index& other) const;
};

struct Term {
  enum class Kind : uint8_t { loop, lane, product, quotient, remainder, min, max, pick };

  Kind kind = Kind::loop;
  /// Of a loop or a lane.
  Id id = 0;
  int64_t scale = 1;
  /// Of the other kinds.
  std::vector<Index> arguments{};
  bool operator==(const Term&) const = default;
};

Index operator+(Index a, const Index& b);
Index operator+(Index a, int64_t b);
Index operator-(Index a, const Index& b);
Index operator*(int64_t scale, Index a);

/// A term that has arguments. Constant arguments are folded. A divisor is a positive constant.
Index apply(Term::Kind kind, std::vector<Index> arguments);

/// Whether a loop or lane term passes the test, at any depth.
bool any_variable(const Index& index, const std::function<bool(const Term&)>& test);

/// Puts `replacement(term)` in the place of each loop and lane for which it gives one.
using Replacement = std::function<std::optional<Index>(const Term&)>;
Index substituted(const Index& index, const Replacement& replacement);

}  // namespace tilecheck::loops
