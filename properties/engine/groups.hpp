#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "properties/engine/totals.hpp"

namespace tilecheck {

/// Failures that count as one: those with the signature that meet the needs. The simulator's
/// signatures name the cause, so what is found there has no needs.
struct Group {
  std::string signature;
  Needs needs{};
  /// A small case that shows it.
  std::optional<Case> witness{};
  /// Of a known failure. Entries with one name are counted as one.
  std::string name{};
  /// The kernel's line, if a sanitizer found it. One line may be blamed in several ways.
  std::string source{};

  /// A group whose witness needs a history or luck takes only failures that do too.
  bool includes(const Failure& failure) const;
  /// "wrong_value:neg (needs layout tile)"
  std::string title() const;
};

Group group_of(const Discovery& discovery, bool external);

/// The signature, numbered if `is_taken` says so.
std::string free_label(const std::string& signature,
                       const std::function<bool(const std::string&)>& is_taken);

/// A copy of a discovery, held by the thread that works on it.
struct Lead {
  int64_t id = 0;
  Discovery discovery;
};

/// Sorts a campaign's failures into groups, and counts them. Any thread may call it.
class FailureGroups {
 public:
  /// A group's own case with the op of another failure put in.
  struct Probe {
    size_t group;
    Case test_case;
  };

  FailureGroups(const std::vector<Group>& known, const CampaignTotals& resumed, Guide& guide,
                bool external);

  /// Counts a failure in its group. Without one it is new, and has to be settled.
  std::optional<Lead> sight(Discovery discovery);
  /// As `sight`, but for a saved case of this seed the failure takes its place if it comes earlier.
  std::optional<Lead> sight_in_shard(Discovery discovery);
  bool has_group_for(const Failure& failure) const;
  /// Those that an earlier campaign left unshrunk.
  std::vector<Lead> unsettled() const;

  /// If the lead belongs to a group by now, it is counted there and is gone.
  bool joins_a_group(const Lead& lead);
  /// Ops of one family share most of their code. If a probe fails alike, it is the same bug.
  std::vector<Probe> sibling_probes(const Failure& failure) const;
  void join_sibling(const Lead& lead, const Probe& probe);
  /// Makes the lead a group, and labels it. False if it joins another.
  bool settle(Lead& lead);
  void name_file(const Lead& lead);

  /// Sets the discoveries, and the counts of failures of every kind.
  void report_in(CampaignTotals& totals) const;

 private:
  struct Entry {
    Group group;
    /// Where its failures are counted: in the discovery with this id, or else as known.
    std::optional<int64_t> home;
    std::string known_title{};
  };

  // The caller holds the lock.
  const Entry* entry_for(const Failure& failure) const;
  bool count_in_its_group(const Discovery& discovery);
  void count_in(const Entry& entry, const Discovery& discovery);
  void open(int64_t id);

  Guide& guide_;
  bool external_;
  mutable std::mutex mutex_;
  /// The known ones first.
  std::vector<Entry> entries_;
  std::map<int64_t, Discovery> discoveries_;
  int64_t next_id_ = 0;
  Counts known_;
};

}  // namespace tilecheck
