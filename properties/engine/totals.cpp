#include "properties/engine/totals.hpp"

#include <cctype>

namespace tilecheck {
namespace {

/// Beyond this many, a new reason is only counted, as a backend may put anything in one.
constexpr size_t kMostReasons = 500;

std::string without_numbers(const std::string& reason) {
  std::string rule;
  bool in_number = false;
  for (const unsigned char c : reason) {
    // A number may be hexadecimal.
    in_number = std::isdigit(c) != 0 || (in_number && (std::isxdigit(c) != 0 || c == 'x'));
    if (!in_number && std::isalpha(c) != 0) rule += static_cast<char>(c);
  }
  return rule;
}

}  // namespace

void CallReport::add(const CallReport& other) {
  for (const auto text : {&CallReport::call, &CallReport::verdict, &CallReport::detail,
                          &CallReport::ran_as, &CallReport::waste}) {
    if ((this->*text).empty()) this->*text = other.*text;
  }
  neighbours += other.neighbours;
  refused_neighbours += other.refused_neighbours;
  wasted_bytes = std::max(wasted_bytes, other.wasted_bytes);
  if (other.nearest_break &&
      (!nearest_break || other.nearest_break->distance < nearest_break->distance))
    nearest_break = other.nearest_break;
}

void CampaignTotals::add_case(const Case& test_case, const Verdict& verdict) {
  ++cases;
  world_of(test_case).count(test_case, verdict, *this);
  if (verdict.refusal && verdict.refusal->setup_error) {
    ++setup_errors[verdict.refusal->reason];
  } else if (verdict.refusal) {
    ++refused;
    add_refusals({1, verdict.refusal->reason, test_case});
  }
}

void CampaignTotals::add_refusals(const Refusals& more) {
  const std::string rule = without_numbers(more.reason);
  if (const auto same = refusals.find(rule); same != refusals.end()) {
    same->second.count += more.count;
  } else if (refusals.size() < kMostReasons) {
    refusals[rule] = more;
  }
}

void CampaignTotals::add_counts(const CampaignTotals& other) {
  for (const auto count : {&CampaignTotals::cases, &CampaignTotals::refused,
                           &CampaignTotals::judged_calls, &CampaignTotals::unjudged_calls})
    this->*count += other.*count;
  for (const auto counts : {&CampaignTotals::known, &CampaignTotals::unconfirmed,
                            &CampaignTotals::setup_errors, &CampaignTotals::by_property}) {
    for (const auto& [name, count] : other.*counts) (this->*counts)[name] += count;
  }
  coverage.add(other.coverage);
  for (const auto& [file, report] : other.model) model[file].add(report);
  distinct_calls.add(other.distinct_calls);
  for (const auto& [rule, more] : other.refusals) add_refusals(more);
}

}  // namespace tilecheck
