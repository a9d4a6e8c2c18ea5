// The ranges within which the scalar engine's polynomials hold, from NKI's reference.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "neuron/kernel/text.hpp"
#include "properties/loops/oracles.hpp"

namespace tilecheck {
namespace {

using namespace loops;

struct ValidRange {
  Function function;
  double low;
  double high;
  std::string_view text;
};

/// With room for the rounding of an argument that was reduced to just that range.
constexpr double kHalfTurn = std::numbers::pi * (1 + 0x1p-8);
constexpr std::array<ValidRange, 6> kValidRanges{
    {{Function::sin, -kHalfTurn, kHalfTurn, "-pi to pi"},
     {Function::arctan, -kHalfTurn / 2, kHalfTurn / 2, "-pi/2 to pi/2"},
     {Function::log, 0x1p-64, 0x1p64, "2^-64 to 2^64"},
     {Function::sqrt, 0x1p-16, 0x1p18, "2^-16 to 2^18"},
     {Function::rsqrt, 0x1p-87, 0x1p97, "2^-87 to 2^97"},
     {Function::reciprocal, 0x1p-42, 0x1p42, "2^-42 to 2^42 in size"}}};

class RangeWatcher : public ValueWatcher {
 public:
  explicit RangeWatcher(const LoopKernel& kernel) : kernel_(kernel) {}

  void activates(Instance instance, Function function, std::span<const double> values) override {
    const auto* range = std::ranges::find(kValidRanges, function, &ValidRange::function);
    if (range == kValidRanges.end()) return;
    const auto outside = std::ranges::find_if(values, [&](double value) {
      const double x = function == Function::reciprocal ? std::abs(value) : value;
      return x < range->low || x > range->high;
    });
    const Source& source = kernel_.statements[instance.statement].source;
    if (outside == values.end() || !reported_.emplace(source.file, source.line).second) return;
    // Only of the sine is it documented that the result is far off.
    const bool is_sine = function == Function::sin;
    (is_sine ? findings : warnings)
        .push_back(finding_at(
            source, kernel_, FindingKind::out_of_range, std::string(name_of(function)),
            fmt::format("{} is given {:.7g}, and the scalar engine's {} is valid only from {}{}",
                        instance_name(instance, kernel_), *outside, name_of(function), range->text,
                        is_sine ? "\nfix: call nl.sin, which reduces its argument first" : "")));
  }

 private:
  const LoopKernel& kernel_;
  std::set<std::pair<std::string, int64_t>> reported_;
};

}  // namespace

std::unique_ptr<ValueWatcher> watch_ranges(const LoopKernel& kernel) {
  return std::make_unique<RangeWatcher>(kernel);
}

}  // namespace tilecheck
