#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "neuron/engines/engines.hpp"
#include "neuron/kernel/text.hpp"

namespace tilecheck::loops {
namespace {

/// The two, and the few that begin nearest to them.
std::vector<int32_t> neighbours(const std::vector<Interval>& times, int32_t first, int32_t second) {
  constexpr size_t kShown = 8;
  const auto distance = [&](int32_t at) {
    if (at == first || at == second) return -1.0;
    return std::min(std::abs(times[at].begin - times[first].begin),
                    std::abs(times[at].begin - times[second].begin));
  };
  std::vector<int32_t> all(times.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<int32_t> shown(std::min(kShown, all.size()));
  const auto by_distance = [&](int32_t at) { return std::pair(distance(at), at); };
  std::ranges::partial_sort_copy(all, shown, {}, by_distance, by_distance);
  std::ranges::sort(shown, {}, [&](int32_t at) { return std::pair(times[at].begin, at); });
  return shown;
}

}  // namespace

std::string timeline(const LoopKernel& kernel, const std::vector<Instruction>& program,
                     const std::vector<Interval>& times, int32_t first, int32_t second) {
  const std::vector<int32_t> shown = neighbours(times, first, second);
  // Columns go by the order of events, as one stall would squeeze the rest of a true scale.
  std::vector<double> moments;
  for (const int32_t at : shown) moments.insert(moments.end(), {times[at].begin, times[at].end});
  std::ranges::sort(moments);
  const auto column = [&](double time) {
    return static_cast<size_t>(std::ranges::lower_bound(moments, time) - moments.begin());
  };
  std::string text = "the engines, in the order of events under this seed:";
  for (const int32_t at : shown) {
    const size_t begin = column(times[at].begin);
    std::string bar(moments.size(), ' ');
    std::fill_n(&bar[begin], column(times[at].end) - begin + 1,
                at == first || at == second ? '#' : '-');
    text += fmt::format("\n  {:7}|{}| {}", stream_name(program[at].stream), bar,
                        instance_name(program[at].instance, kernel));
  }
  return text;
}

}  // namespace tilecheck::loops
