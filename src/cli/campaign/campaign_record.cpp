// Joins the records and saved cases of campaign folders.

#include "cli/campaign/campaign_record.hpp"

#include <fmt/ranges.h>

#include <filesystem>

#include "cli/campaign/record_file.hpp"
#include "cli/campaign/run_settings.hpp"
#include "cli/campaign/saved_cases.hpp"
#include "cli/output/table.hpp"
#include "properties/campaign/groups.hpp"

namespace tilecheck::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMissingShardsShown = 12;

std::vector<std::string> distinct_folders(const std::vector<std::string>& given) {
  std::vector<std::string> folders;
  std::set<fs::path> seen;
  for (const std::string& folder : given) {
    std::error_code error;
    if (const fs::directory_iterator listing(folder, error); error)
      throw InvalidInput(folder, "cannot be read as a campaign folder: " + error.message());
    if (seen.insert(fs::canonical(folder)).second) folders.push_back(folder);
  }
  return folders;
}

bool saw_a_fix(const RunRecord& later, const RunRecord& earlier) {
  return std::ranges::any_of(earlier.totals.discoveries, [&](const Discovery& found) {
    return has_fixed(later, found.failure.test_case);
  });
}

/// Of several records of one run, the one that got furthest, and then the latest. One from before a
/// fix is of other code, and gives way however far it got.
std::vector<RunRecord> each_run_once(const std::vector<RunRecord>& records) {
  std::multimap<double, const RunRecord*> oldest_first;
  for (const RunRecord& record : records) oldest_first.emplace(record.updated, &record);
  const auto progress = [](const RunRecord& run) {
    return std::tuple{run.totals.cases, run.finished, run.updated};
  };
  std::map<std::string, RunRecord> furthest;
  for (const auto& [updated, record] : oldest_first) {
    RunRecord& kept = furthest.try_emplace(run_id(record->settings), *record).first->second;
    if (progress(*record) > progress(kept) || (updated > kept.updated && saw_a_fix(*record, kept)))
      kept = *record;
  }
  std::vector<RunRecord> runs;
  runs.reserve(furthest.size());
  for (auto& [id, run] : furthest) runs.push_back(std::move(run));
  std::ranges::sort(runs, {}, [](const RunRecord& run) {
    const RunSettings& settings = run.settings;
    return std::tuple{settings.seed, settings.shard.count, settings.shard.number, run_id(settings)};
  });
  return runs;
}

template <class T>
void widen(Accepted<T>& all, const Accepted<T>& more) {
  if (!all.listed) all.listed.emplace();
  for (const T& value : *more.listed) {
    if (!all.has(value)) all.listed->push_back(value);
  }
}

void add_totals(CampaignFolder& campaign, const RunRecord& run) {
  campaign.totals.add_counts(run.totals);
  campaign.totals.seconds += run.totals.seconds;
  campaign.cpu_seconds += run.cpu_seconds;
  if (run.settings.command != "check") return;
  Capabilities& all = campaign.totals.scope.backend;
  const Capabilities& more = run.totals.scope.backend;
  all.external = more.external && (all.external || !all.ops.listed);
  widen(all.ops, more.ops);
  widen(all.layouts, more.layouts);
  widen(all.buffer_types, more.buffer_types);
  widen(all.memory_layouts, more.memory_layouts);
}

/// A file is spoken for if its folder's record names it, and the record that is kept of that run
/// has such a finding too.
std::set<fs::path> recorded_files(const std::vector<RunRecord>& records,
                                  const std::vector<RunRecord>& runs) {
  std::map<std::string, const RunRecord*> kept;
  for (const RunRecord& run : runs) kept[run_id(run.settings)] = &run;
  std::set<fs::path> files;
  for (const RunRecord& record : records) {
    const Counts& labels = kept.at(run_id(record.settings))->totals.failures;
    for (const Discovery& discovery : record.totals.discoveries) {
      if (labels.contains(discovery.label)) files.insert(path_of(record.folder, discovery));
    }
  }
  return files;
}

std::string backend_kind(const RunRecord& run) { return common_to_shards(run.settings).backend; }

/// Whether a later run on its backend passed its case. One with no file goes by its signature, as a
/// merge keeps only one file for each group.
bool is_fixed(const CampaignFinding& finding, const std::vector<RunRecord>& runs) {
  const Failure& failure = finding.discovery.failure;
  const auto is_it = [&](const Failure& fixed) {
    return finding.discovery.file.empty() ? fixed.finding.signature() == failure.finding.signature()
                                          : same_but_for_note(fixed.test_case, failure.test_case);
  };
  return std::ranges::any_of(runs, [&](const RunRecord& later) {
    return std::ranges::any_of(later.fixed, is_it) &&
           (!finding.run || (later.updated > runs[*finding.run].updated &&
                             backend_kind(later) == backend_kind(runs[*finding.run])));
  });
}

bool belongs_with(const CampaignFinding& finding, const CampaignFinding& first,
                  const std::vector<RunRecord>& runs) {
  const Failure& failure = finding.discovery.failure;
  if (!finding.run || !first.run)
    return first.discovery.failure.finding.signature() == failure.finding.signature();
  const RunRecord& run = runs[*finding.run];
  if (backend_kind(run) != backend_kind(runs[*first.run])) return false;
  const Group group = group_of(first.discovery, run.totals.scope.backend.external);
  // The run has told them apart already.
  if (finding.run == first.run && finding.discovery.shrunk) return false;
  if (!first.discovery.also_in.contains(failure.finding.op)) return group.includes(failure);
  Finding as_sibling = first.discovery.failure.finding;
  as_sibling.op = failure.finding.op;
  return group.includes(failure) || Group{as_sibling.signature(), group.needs}.includes(failure);
}

void absorb(CampaignFinding& first, const CampaignFinding& finding) {
  Discovery& group = first.discovery;
  const Discovery& other = finding.discovery;
  group.count += other.count;
  group.also_in.insert(other.also_in.begin(), other.also_in.end());
  if (finding.run) group.also_in.insert(other.failure.finding.op);
  group.also_in.erase(group.failure.finding.op);
  if (!finding.run && (!other.has_case() || noted_case(other) != noted_case(group)))
    first.other_files.push_back(finding.path());
}

void group_findings(std::vector<CampaignFinding> all, CampaignFolder& campaign) {
  const auto rank = [](const CampaignFinding& finding) {
    const Discovery& found = finding.discovery;
    return std::tuple{!finding.run, !found.shrunk,    found.index.value_or(INT64_MAX),
                      found.seed,   found.count == 0, found.file.empty()};
  };
  std::multimap<decltype(rank(all[0])), CampaignFinding*> best_first;
  for (CampaignFinding& finding : all) best_first.emplace(rank(finding), &finding);
  std::vector<CampaignFinding>& groups = campaign.findings;
  for (const auto& ranked : best_first) {
    CampaignFinding& finding = *ranked.second;
    const auto first = std::ranges::find_if(
        groups, [&](const auto& group) { return belongs_with(finding, group, campaign.runs); });
    if (first == groups.end()) {
      groups.push_back(std::move(finding));
    } else {
      absorb(*first, finding);
    }
  }
  Counts& counts = campaign.totals.failures;
  for (CampaignFinding& finding : groups) {
    Discovery& found = finding.discovery;
    found.label = free_label(found.failure.finding.signature(),
                             [&](const std::string& label) { return counts.contains(label); });
    counts[found.label] = found.count;
  }
}

std::string missing_shards(int64_t count, const std::set<int64_t>& present) {
  std::vector<std::string> missing;
  for (int64_t number = 1; number <= count && missing.size() <= kMissingShardsShown; ++number) {
    if (present.contains(number)) continue;
    missing.push_back(missing.size() < kMissingShardsShown ? fmt::format("{}/{}", number, count)
                                                           : "...");
  }
  return fmt::format("{}", fmt::join(missing, ", "));
}

/// A shard runs its part of the first --cases, so one that was given fewer leaves some out.
void warn_of_unequal_shards(CampaignFolder& campaign) {
  std::map<std::tuple<uint64_t, std::string, int64_t>, std::set<int64_t>> totals;
  for (const RunRecord& run : campaign.runs) {
    const RunSettings& settings = run.settings;
    if (run.cases)
      totals[{settings.seed, run_id(common_to_shards(settings)), settings.shard.count}].insert(
          *run.cases);
  }
  for (const auto& [family, given] : totals) {
    if (given.size() == 1 || std::get<2>(family) == 1) continue;
    campaign.warnings.push_back(fmt::format(
        "the shards of seed {} have different --cases ({}), so some after the first {} are missing",
        std::get<0>(family), fmt::join(given, ", "), grouped(*given.begin())));
  }
}

void warn_of_gaps(CampaignFolder& campaign) {
  // The shards' numbers, by seed, by all other settings, and by the number of shards.
  std::map<std::pair<uint64_t, std::string>, std::map<int64_t, std::set<int64_t>>> families;
  for (const RunRecord& run : campaign.runs) {
    const RunSettings& settings = run.settings;
    auto& splits = families[{settings.seed, run_id(common_to_shards(settings))}];
    splits[settings.shard.count].insert(settings.shard.number);
    if (run.finished) continue;
    campaign.warnings.push_back(fmt::format("{} is unfinished, after {}{}{}", run_title(settings),
                                            counted(run.totals.cases, "case"),
                                            run.totals.lost.empty() ? "" : ": ", run.totals.lost));
  }
  warn_of_unequal_shards(campaign);
  for (const auto& [family, splits] : families) {
    for (const auto& [count, present] : splits) {
      if (std::ssize(present) == count) continue;
      campaign.warnings.push_back(fmt::format("seed {} is missing {}: {}", family.first,
                                              counted(count - std::ssize(present), "shard"),
                                              missing_shards(count, present)));
    }
    if (splits.size() == 1) continue;
    campaign.warnings.push_back(fmt::format(
        "seed {} was split in {} different ways, so some of its cases are counted twice",
        family.first, splits.size()));
  }
}

}  // namespace

std::string CampaignFinding::path() const { return path_of(folder, discovery); }

CampaignFolder read_campaign(const std::vector<std::string>& folders) {
  const std::vector<std::string> distinct = distinct_folders(folders);
  std::vector<RunRecord> records;
  for (const std::string& folder : distinct) {
    for (const std::string& path : record_paths(folder))
      records.emplace_back(read_record(path)).folder = folder;
  }
  CampaignFolder campaign{.runs = each_run_once(records)};
  std::vector<CampaignFinding> all;
  for (size_t i = 0; i < campaign.runs.size(); ++i) {
    const RunRecord& run = campaign.runs[i];
    add_totals(campaign, run);
    for (Discovery discovery : run.totals.discoveries) {
      if (!file_is_there(run.folder, discovery)) discovery.file.clear();
      // No run replays what crashed a fuzzer, so deleting the input is how it is cleared.
      if (run.settings.command == "fuzz" && !discovery.has_case() && discovery.file.empty())
        continue;
      all.push_back({std::move(discovery), i, run.folder});
    }
  }
  const std::set<fs::path> recorded = recorded_files(records, campaign.runs);
  for (const std::string& folder : distinct) {
    SavedCases saved = read_saved_cases(folder);
    campaign.warnings.insert(campaign.warnings.end(), saved.warnings.begin(), saved.warnings.end());
    for (Discovery& discovery : saved.failures) {
      if (!recorded.contains(path_of(folder, discovery)))
        all.push_back({std::move(discovery), std::nullopt, folder});
    }
  }
  std::erase_if(all, [&](const auto& finding) { return is_fixed(finding, campaign.runs); });
  group_findings(std::move(all), campaign);
  warn_of_gaps(campaign);
  return campaign;
}

}  // namespace tilecheck::cli
