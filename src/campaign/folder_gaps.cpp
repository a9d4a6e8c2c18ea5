#include <fmt/format.h>
#include <fmt/ranges.h>

#include "campaign/folder.hpp"
#include "campaign/run_settings.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

constexpr size_t kMissingShardsShown = 12;

/// The shards that divide one run's cases in one way.
struct Split {
  std::set<int64_t> present;
  /// The values of --cases that they were given.
  std::set<int64_t> cases;
};
/// By the number of shards.
using Splits = std::map<int64_t, Split>;

std::string missing_shards(int64_t count, const std::set<int64_t>& present) {
  std::vector<std::string> missing;
  for (int64_t number = 1; number <= count && missing.size() <= kMissingShardsShown; ++number) {
    if (present.contains(number)) continue;
    missing.push_back(missing.size() < kMissingShardsShown ? fmt::format("{}/{}", number, count)
                                                           : "...");
  }
  return fmt::format("{}", fmt::join(missing, ", "));
}

void add_gaps(uint64_t seed, const Splits& splits, std::vector<std::string>& gaps) {
  for (const auto& [count, split] : splits) {
    // A shard runs its part of the first --cases, so one that was given fewer leaves some out.
    if (split.cases.size() > 1 && count > 1) {
      gaps.push_back(
          fmt::format("the shards of seed {} have different --cases ({}), so some after the first "
                      "{} are missing",
                      seed, fmt::join(split.cases, ", "), grouped(*split.cases.begin())));
    }
    if (const int64_t missing = count - std::ssize(split.present); missing > 0)
      gaps.push_back(fmt::format("seed {} is missing {}: {}", seed, counted(missing, "shard"),
                                 missing_shards(count, split.present)));
  }
  if (splits.size() > 1)
    gaps.push_back(fmt::format(
        "seed {} was split in {} different ways, so some of its cases are counted twice", seed,
        splits.size()));
}

}  // namespace

std::vector<std::string> gaps_in(const std::vector<RunRecord>& runs) {
  std::vector<std::string> gaps;
  std::map<std::pair<uint64_t, std::string>, Splits> by_seed_and_settings;
  for (const RunRecord& run : runs) {
    const RunSettings& settings = run.settings;
    Split& split = by_seed_and_settings[{settings.seed, run_id(common_to_shards(settings))}]
                                       [settings.shard.count];
    split.present.insert(settings.shard.number);
    if (run.cases) split.cases.insert(*run.cases);
    if (run.finished) continue;
    gaps.push_back(fmt::format("{} is unfinished, after {}{}{}", run_title(settings),
                               counted(run.totals.cases, "case"),
                               run.totals.lost.empty() ? "" : ": ", run.totals.lost));
  }
  for (const auto& [whole_run, splits] : by_seed_and_settings)
    add_gaps(whole_run.first, splits, gaps);
  return gaps;
}

}  // namespace tilecheck
