#include "properties/campaign/totals.hpp"

namespace tilecheck {

void CampaignTotals::add_counts(const CampaignTotals& other) {
  cases += other.cases;
  refused += other.refused;
  for (const auto counts : {&CampaignTotals::known, &CampaignTotals::unconfirmed,
                            &CampaignTotals::setup_errors, &CampaignTotals::by_property}) {
    for (const auto& [name, count] : other.*counts) (this->*counts)[name] += count;
  }
  coverage.add(other.coverage);
}

}  // namespace tilecheck
