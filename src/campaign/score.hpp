#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "case/json.hpp"
#include "core/terminal.hpp"
#include "faults/faults.hpp"
#include "properties/engine/shrink.hpp"

namespace tilecheck {

inline constexpr int kTrials = 10;

/// How one way of searching did on one planted fault. Medians are over the trials that found it.
class Score {
 public:
  void add(const Failure& shrunk, double seconds, int64_t cases);

  Json json() const;

 private:
  std::string_view commonest_oracle() const;

  std::vector<double> seconds_;
  std::vector<double> cases_;
  std::vector<double> ops_;
  std::vector<double> elements_;
  std::map<std::string_view, int> oracles_;
};

/// Found, seconds, cases, ops, input elements and the commonest kind of finding.
Row score_cells(const Json& score);

/// With at most `seconds` for each trial. The fuzzer starts from no corpus: ours holds a case for
/// every fault.
Score score_search(Fault fault, double seconds, bool is_guided);

}  // namespace tilecheck
