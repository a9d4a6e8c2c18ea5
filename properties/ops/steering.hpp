#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "properties/engine/judge.hpp"
#include "properties/ops/traits.hpp"

namespace tilecheck {

/// An op's share of a campaign's time, where most have 1.
double share_of(Op op);

/// Chooses which generated cases are worth an external backend's time. It only ever passes a case
/// over, and knows nothing but what this campaign has seen. Any thread may call it.
class Steering {
 public:
  /// With `shares_time` no op gets far more time than the rest, so a fast op gets more cases.
  explicit Steering(bool shares_time) : shares_time_(shares_time) {}

  /// Whether none of the case's ops has had more than its share of the time.
  bool has_time_for(const Case& test_case);
  /// The op that has had the least of its share. `chance` decides between equals.
  Op most_due(const std::vector<Op>& ops, uint64_t chance);
  bool has_untried(const std::vector<Op>& ops);
  /// False for most cases like those that came to nothing. `chance` is a random word.
  bool admits(const Case& test_case, uint64_t chance);
  void learn(const Case& test_case, const Verdict& verdict);
  /// A crash or hang that is understood costs a restart and teaches nothing, so calls like it are
  /// passed over as often as they have ended that way.
  void avoid(const Finding& finding, const Needs& needs);
  /// Splits the time between the case's ops.
  void charge(const Case& test_case, double seconds);

 private:
  /// Of the calls of one op with one pair of traits.
  struct Record {
    int64_t setbacks = 0;
    bool ever_ran = false;
  };

  /// Of the calls that are like one known crash or hang. Its trigger may be far too wide.
  struct Hazard {
    int64_t losses = 1;
    int64_t survivals = 0;
  };

  double share_now(Op op) const;
  bool is_hopeless(const Case& test_case, uint64_t chance) const;
  /// The records of the known losses that a step of the case is like.
  std::vector<Hazard*> hazards_of(const Case& test_case);

  bool shares_time_;
  std::mutex mutex_;
  /// By op.
  std::map<std::string, std::map<Needs, Hazard>> hazards_;
  std::unordered_map<size_t, Record> records_;
  std::map<Op, double> spent_;
  std::set<Op> judged_ops_;
  /// The seconds that each op may have had. It rises whenever cases are passed over.
  double allowance_ = 0;
};

}  // namespace tilecheck
