#include <algorithm>

#include "neuron/kernel/kernel.hpp"
#include "properties/nki/pattern.hpp"

namespace tilecheck {
namespace {

/// Going down by whole tiles keeps a remainder, and many faults begin just past a tile.
Ints smaller_extents(int64_t value, IntegerSteps range) {
  Ints values{range.least,       range.least + range.step, value / 2,
              value - value / 4, value - value / 16,       value - range.step};
  for (int64_t tile = 2; tile < value; tile *= 2)
    values.insert(values.end(), {tile, tile + 1, value % tile, value % tile + tile, value - tile});
  for (int64_t& it : values) it -= (it - range.least) % range.step;
  std::erase_if(values, [&](int64_t it) { return it < range.least || it >= value; });
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

Ints numbers_in_order(const DrawnCall& drawn) {
  Ints numbers;
  for (const Variable& variable : drawn.pattern->variables)
    numbers.push_back(static_cast<int64_t>(drawn.numbers.at(variable.name)));
  return numbers;
}

void add_smaller_numbers(const DrawnCall& drawn, std::vector<DrawnCall>& calls) {
  const auto add = [&](const DrawnCall& wish) {
    const std::optional<DrawnCall> smaller = settled(wish);
    if (smaller && numbers_in_order(*smaller) < numbers_in_order(drawn)) calls.push_back(*smaller);
  };
  DrawnCall halved = drawn;
  for (auto& [name, number] : halved.numbers) number /= 2;
  add(halved);
  for (const Variable& variable : drawn.pattern->variables) {
    const auto value = static_cast<int64_t>(drawn.numbers.at(variable.name));
    for (const int64_t smaller : smaller_extents(value, steps_of(variable, drawn.numbers))) {
      DrawnCall wish = drawn;
      wish.numbers[variable.name] = static_cast<double>(smaller);
      add(wish);
    }
  }
}

}  // namespace

Simplifications simpler_calls(const Case& test_case) {
  const loops::NkiCall& call = *test_case.loops().call;
  const uint64_t seed = test_case.loops().timing_seed;
  const DrawnCall drawn = call.drawn ? *call.drawn : with_extents_as_dims(call);
  std::vector<DrawnCall> calls;
  for (size_t i = 0; i < drawn.values.size(); ++i) {
    if (!drawn.values[i].empty()) calls.emplace_back(drawn).values[i].clear();
  }
  add_smaller_numbers(drawn, calls);
  const size_t count = calls.size() + (seed != 0 ? 1 : 0);
  return {count, [=, calls = std::move(calls)](size_t index) -> std::optional<Case> {
            return test_case.with_subject_of(index < calls.size() ? case_of(calls[index], seed)
                                                                  : case_of(drawn, 0));
          }};
}

}  // namespace tilecheck
