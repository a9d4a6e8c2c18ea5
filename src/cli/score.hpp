#pragma once

#include <map>

#include "cli/output/json_object.hpp"
#include "cli/output/table.hpp"
#include "faults/faults.hpp"
#include "properties/shrink/shrink.hpp"

namespace tilecheck::cli {

inline constexpr int kTrials = 10;

/// How one way of searching did on one planted fault. Medians are over the trials that found it.
class Score {
 public:
  void add(const Failure& shrunk, double seconds, int64_t cases);

  void add_to(JsonObject& object) const;
  /// Found, seconds, cases, ops, input elements and the commonest kind of finding.
  Row cells() const;

 private:
  std::string_view commonest_oracle() const;

  std::vector<double> seconds_;
  std::vector<double> cases_;
  std::vector<double> ops_;
  std::vector<double> elements_;
  std::map<std::string_view, int> oracles_;
};

/// Plain `check`, with at most `seconds` for each trial.
Score score_properties(Fault fault, double seconds);

/// The fuzzer, from an empty corpus: ours holds a case for every fault.
Score score_fuzzer(const FaultInfo& info, double seconds);

}  // namespace tilecheck::cli
