#include "properties/engine/pair_counts.hpp"

#include <algorithm>

namespace tilecheck {
namespace {

/// Any further ones share the numbers of these.
constexpr uint32_t kMostFactsOfASubject = 1024;

}  // namespace

template <class Visitor>
void PairCounts::for_each_count(const Observation& part, const Visitor& visit) {
  auto& [numbers, rows] = subjects_[part.subject];
  numbers_.clear();
  for (const uint64_t fact : part.facts) {
    auto known = numbers.find(fact);
    if (known == numbers.end() && rows.size() < kMostFactsOfASubject) {
      known = numbers.emplace(fact, rows.size()).first;
      rows.emplace_back(rows.size() + 1);
    }
    numbers_.push_back(known != numbers.end() ? known->second : fact % kMostFactsOfASubject);
  }
  std::ranges::sort(numbers_);
  for (size_t i = 0; i < numbers_.size(); ++i) {
    uint16_t* const row = rows[numbers_[i]].data();
    for (size_t j = 0; j <= i; ++j) visit(row[numbers_[j]]);
  }
}

double PairCounts::novelty_of(const Observation& part) {
  float sum = 0;
  for_each_count(part, [&](uint16_t count) {
    const auto times = static_cast<float>(count + 1);
    sum += 1 / (times * times);
  });
  return sum;
}

int64_t PairCounts::add(const Observation& part) {
  int64_t fresh = 0;
  for_each_count(part, [&](uint16_t& count) {
    fresh += count == 0 ? 1 : 0;
    count += count < UINT16_MAX ? 1 : 0;
  });
  return fresh;
}

}  // namespace tilecheck
