#include <algorithm>

#include "campaign/folder.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/saved_cases.hpp"
#include "properties/engine/groups.hpp"

namespace tilecheck {
namespace {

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

/// Whether the failure is that of a group, or the same in one of the ops that share the group's
/// bug.
bool is_alike(const Failure& failure, const Discovery& head, bool external) {
  Group group = group_of(head, external);
  if (group.includes(failure)) return true;
  Finding sibling = head.failure.finding;
  sibling.op = failure.finding.op;
  return head.also_in.contains(sibling.op) &&
         Group{sibling.signature(), std::move(group.needs)}.includes(failure);
}

bool belongs_with(const CampaignFinding& finding, const CampaignFinding& head,
                  const std::vector<RunRecord>& runs) {
  const Failure& failure = finding.discovery.failure;
  // Of a case that no record names, only the signature is known.
  if (!finding.run || !head.run)
    return head.discovery.failure.finding.signature() == failure.finding.signature();
  // A run has told its own findings apart already.
  if (finding.run == head.run && finding.discovery.shrunk) return false;
  const RunRecord& run = runs[*finding.run];
  return backend_kind(run) == backend_kind(runs[*head.run]) &&
         is_alike(failure, head.discovery, run.totals.scope.backend.external);
}

void absorb(CampaignFinding& head, const CampaignFinding& finding) {
  Discovery& group = head.discovery;
  const Discovery& other = finding.discovery;
  group.count += other.count;
  group.also_in.insert(other.also_in.begin(), other.also_in.end());
  if (finding.run) group.also_in.insert(other.failure.finding.op);
  group.also_in.erase(group.failure.finding.op);
  if (!finding.run && (!other.has_case() || noted_case(other) != noted_case(group)))
    head.other_files.push_back(finding.path());
}

/// The lowest shows its group: a recorded one, then a shrunk one, then the earliest case.
auto rank_of_finding(const CampaignFinding& finding) {
  const Discovery& found = finding.discovery;
  return std::tuple{!finding.run, !found.shrunk,    found.index.value_or(INT64_MAX),
                    found.seed,   found.count == 0, found.file.empty()};
}

void label_apart(std::vector<CampaignFinding>& groups) {
  std::set<std::string> taken;
  for (CampaignFinding& group : groups) {
    Discovery& found = group.discovery;
    found.label = free_label(found.failure.finding.signature(),
                             [&](const std::string& label) { return taken.contains(label); });
    taken.insert(found.label);
  }
}

}  // namespace

std::vector<CampaignFinding> grouped_findings(std::vector<CampaignFinding> findings,
                                              const std::vector<RunRecord>& runs) {
  std::multimap<decltype(rank_of_finding(findings[0])), CampaignFinding*> best_first;
  for (CampaignFinding& finding : findings) {
    if (!is_fixed(finding, runs)) best_first.emplace(rank_of_finding(finding), &finding);
  }
  std::vector<CampaignFinding> groups;
  for (const auto& ranked : best_first) {
    CampaignFinding& finding = *ranked.second;
    const auto head = std::ranges::find_if(
        groups, [&](const CampaignFinding& group) { return belongs_with(finding, group, runs); });
    if (head == groups.end()) {
      groups.push_back(std::move(finding));
    } else {
      absorb(*head, finding);
    }
  }
  label_apart(groups);
  return groups;
}

}  // namespace tilecheck
