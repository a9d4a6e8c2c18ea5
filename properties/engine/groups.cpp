#include "properties/engine/groups.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "case/declaration.hpp"

namespace tilecheck {
namespace {

bool has_last_words(const Finding& finding) {
  return finding.kind == FindingKind::crash && !finding.detail.empty() &&
         !finding.detail.starts_with("signal_");
}

/// Two declared ops that are both wrong wherever their tensors lie share no bug.
bool has_its_own_formula(const Finding& finding, const Needs& needs) {
  return is_of_a_declared_op(finding) && needs.size() == needs.count("dtype") &&
         (finding.kind == FindingKind::wrong_value || finding.kind == FindingKind::wrong_golden);
}

/// The op matters little then: it is the code beneath that spoke.
bool dies_alike(const std::string& signature, const Finding& finding) {
  return has_last_words(finding) && signature.starts_with("crash:") &&
         signature.ends_with(":" + finding.detail);
}

/// The built-in `pad`, the catalogue's `ttnn.pad` and `ttnn.pad-recorded` call one function.
std::string by_function(std::string signature) {
  constexpr std::string_view kLibrary = ":ttnn.";
  const size_t op = signature.find(':');
  if (op != std::string::npos && signature.compare(op, kLibrary.size(), kLibrary) == 0)
    signature.erase(op + 1, kLibrary.size() - 1);
  if (const size_t at = signature.find(kRecordedSuffix); at != std::string::npos)
    signature.erase(at, kRecordedSuffix.size());
  return signature;
}

/// Such an entry is about one mistake, whatever the op's traits and the rest of the signature. One
/// that was found stands for every op that makes the mistake, and one that was written for its own.
bool has_the_symptom_of(const Group& group, const Finding& finding) {
  if (!group.needs.at("symptom").contains(std::string(name_of(finding.symptom)))) return false;
  const std::string kind = fmt::format("{}:", name_of(finding.kind));
  if (group.witness || group.signature == kind + "*") return group.signature.starts_with(kind);
  return by_function(group.signature + ":").starts_with(by_function(kind + finding.op + ":"));
}

}  // namespace

bool Group::includes(const Failure& failure) const {
  const Finding& finding = failure.finding;
  if (witness && witness->is_elusive() && !failure.test_case.is_elusive()) return false;
  if (needs.contains("symptom")) return has_the_symptom_of(*this, finding);
  if (!source.empty() && (source == finding.source || source == finding.other_source)) return true;
  const bool same = by_function(signature) == by_function(finding.signature());
  const bool is_of_any_op = signature == fmt::format("{}:*", name_of(finding.kind));
  if (!same && !is_of_any_op && !dies_alike(signature, finding)) return false;
  // A sanitizer's signature names the kernel and the cause. A wrong formula shows in some dtypes
  // more easily than in others.
  const bool says_enough =
      has_last_words(finding) ||
      (witness && (!finding.source.empty() || has_its_own_formula(finding, needs)));
  return needs.empty() || (same && says_enough) || meets(traits_of(failure), needs);
}

std::string Group::title() const {
  if (!name.empty()) return name;
  return needs.empty() ? signature : fmt::format("{} ({})", signature, to_text(Trigger{needs}));
}

Group group_of(const Discovery& discovery, bool external) {
  const auto& [test_case, finding] = discovery.failure;
  return {.signature = finding.signature(),
          .needs = external ? discovery.trigger.for_grouping() : Needs{},
          .witness = test_case,
          .source = external ? finding.source : ""};
}

std::string free_label(const std::string& signature,
                       const std::function<bool(const std::string&)>& is_taken) {
  std::string label = signature;
  for (int n = 2; is_taken(label); ++n) label = fmt::format("{} #{}", signature, n);
  return label;
}

FailureGroups::FailureGroups(const std::vector<Group>& known, const CampaignTotals& resumed,
                             Guide& guide, bool external)
    : guide_(guide), external_(external), known_(resumed.known) {
  for (const Group& group : known) entries_.push_back({group, std::nullopt, group.title()});
  for (const Discovery& discovery : resumed.discoveries) {
    discoveries_[next_id_] = discovery;
    if (discovery.shrunk || !external_) open(next_id_);
    ++next_id_;
  }
}

void FailureGroups::open(int64_t id) {
  const Discovery& discovery = discoveries_.at(id);
  const Group group = group_of(discovery, external_);
  entries_.push_back({group, id});
  Finding finding = discovery.failure.finding;
  if (external_ && !discovery.failure.test_case.is_elusive()) guide_.avoid(finding, group.needs);
  for (const std::string& op : discovery.also_in) {
    finding.op = op;
    entries_.push_back({{finding.signature(), group.needs}, id});
  }
}

const FailureGroups::Entry* FailureGroups::entry_for(const Failure& failure) const {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.group.includes(failure); });
  return found == entries_.end() ? nullptr : &*found;
}

void FailureGroups::count_in(const Entry& entry, const Discovery& discovery) {
  if (!entry.home) {
    known_[entry.known_title] += discovery.count;
    return;
  }
  Discovery& home = discoveries_.at(*entry.home);
  home.count += discovery.count;
  const Finding& finding = discovery.failure.finding;
  if (finding.op != home.failure.finding.op) home.also_in.insert(finding.op);
}

bool FailureGroups::count_in_its_group(const Discovery& discovery) {
  const Entry* entry = entry_for(discovery.failure);
  if (entry == nullptr) return false;
  count_in(*entry, discovery);
  if (external_ && !discovery.failure.test_case.is_elusive())
    guide_.avoid(discovery.failure.finding, entry->group.needs);
  return true;
}

std::optional<Lead> FailureGroups::sight(Discovery discovery) {
  const std::scoped_lock lock(mutex_);
  if (count_in_its_group(discovery)) return std::nullopt;
  const int64_t id = next_id_++;
  discovery.label = discovery.failure.finding.signature();
  (discoveries_[id] = discovery).earlier.clear();
  // Its group is settled already, so other threads need not shrink the same failure meanwhile.
  if (!external_) open(id);
  return Lead{id, std::move(discovery)};
}

std::optional<Lead> FailureGroups::sight_in_shard(Discovery discovery) {
  std::unique_lock lock(mutex_);
  const Entry* entry = external_ ? nullptr : entry_for(discovery.failure);
  if (entry != nullptr && entry->home) {
    Discovery& held = discoveries_.at(*entry->home);
    if (held.seed == discovery.seed && discovery.index < held.index) {
      discovery.label = held.label;
      discovery.count += held.count;
      held = discovery;
      return Lead{*entry->home, std::move(discovery)};
    }
  }
  lock.unlock();
  return sight(std::move(discovery));
}

bool FailureGroups::has_group_for(const Failure& failure) const {
  const std::scoped_lock lock(mutex_);
  return entry_for(failure) != nullptr;
}

std::vector<Lead> FailureGroups::unsettled() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Lead> leads;
  for (const auto& [id, discovery] : discoveries_) {
    if (!discovery.shrunk) leads.push_back({id, discovery});
  }
  return leads;
}

bool FailureGroups::joins_a_group(const Lead& lead) {
  const std::scoped_lock lock(mutex_);
  return count_in_its_group(lead.discovery) && discoveries_.erase(lead.id) > 0;
}

std::vector<FailureGroups::Probe> FailureGroups::sibling_probes(const Failure& failure) const {
  const Traits traits = traits_of(failure);

  const std::scoped_lock lock(mutex_);
  std::vector<Probe> probes;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const auto& [signature, needs, witness, name, source] = entries_[i].group;
    if (!witness || witness->is_elusive() || witness->world() != failure.test_case.world() ||
        !meets(traits, needs) || has_its_own_formula(failure.finding, needs))
      continue;
    if (auto probe = world_of(*witness).sibling(*witness, signature, failure))
      probes.push_back({i, std::move(*probe)});
  }
  return probes;
}

void FailureGroups::join_sibling(const Lead& lead, const Probe& probe) {
  const std::scoped_lock lock(mutex_);
  Entry alias = entries_[probe.group];
  alias.group = {lead.discovery.failure.finding.signature(), alias.group.needs};
  count_in(entries_.emplace_back(std::move(alias)), lead.discovery);
  discoveries_.erase(lead.id);
}

bool FailureGroups::settle(Lead& lead) {
  const std::scoped_lock lock(mutex_);
  Discovery& discovery = lead.discovery;
  if (external_ && count_in_its_group(discovery)) {
    discoveries_.erase(lead.id);
    return false;
  }
  discovery.label = free_label(discovery.failure.finding.signature(), [&](const auto& label) {
    return std::ranges::any_of(discoveries_, [&](const auto& other) {
      return other.first != lead.id && other.second.shrunk && other.second.label == label;
    });
  });
  discovery.count = discoveries_.at(lead.id).count;
  discovery.shrunk = true;
  discovery.earlier.clear();
  discoveries_[lead.id] = discovery;
  if (external_) open(lead.id);
  return true;
}

void FailureGroups::name_file(const Lead& lead) {
  const std::scoped_lock lock(mutex_);
  discoveries_.at(lead.id).file = lead.discovery.file;
}

void FailureGroups::report_in(CampaignTotals& totals) const {
  const std::scoped_lock lock(mutex_);
  totals.discoveries.clear();
  totals.failures.clear();
  for (const auto& [id, discovery] : discoveries_) {
    totals.discoveries.push_back(discovery);
    totals.failures[discovery.label] += discovery.count;
  }
  totals.known = known_;
}

}  // namespace tilecheck
