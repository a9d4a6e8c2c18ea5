#pragma once

#include <vector>

#include "core/shape.hpp"

namespace tilecheck {

/// How far a declared op's results may be off. The four parts add up.
struct StatedAccuracy {
  /// Times what rounding the inputs and each intermediate result does to the reference.
  double roundings = 0;
  double ulps = 0;
  double rtol = 0;
  double atol = 0;
  /// Roundings and ULPs are bfloat16's, whatever the inputs are.
  bool in_bfloat16 = false;
};

struct MeasuredResult {
  Shape shape{};
  bool is_integer = false;
  std::vector<double> values{};
  /// How far each value moves under random roundings, as a root mean square, and when all inputs
  /// are rounded away from zero. Both are empty if that was not tried.
  std::vector<double> scatter{};
  std::vector<double> lean{};
};

/// What a declared op's reference gave for one call.
struct Measurement {
  std::vector<MeasuredResult> results{};
  StatedAccuracy accuracy{};
  /// The most products, and the most plain terms, that it added up for one value.
  int64_t products = 0;
  int64_t terms = 0;
  /// It did no arithmetic but to add, subtract and multiply.
  bool only_adds = false;
};

/// How to try the reference under rounding.
struct Rounding {
  /// The largest relative error of one rounding.
  double unit = 0;
  int64_t samples = 0;
};

}  // namespace tilecheck
