#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "properties/engine/guide.hpp"

namespace tilecheck {

/// The cases that a backend has previewed, and that wait for their kernels to be compiled. A
/// preview takes a small part of a compile's time, so only the most promising few are run.
class Shortlist {
 public:
  /// Takes a trial with its preview's verdict. Gives how many pieces no preview had named before.
  int64_t add(Trial trial);
  /// Tells of the time of a preview or a run.
  void charge(const Trial& trial, double seconds);
  /// Tells how much new coverage a run has brought.
  void learn(const Trial& trial, int64_t news);
  /// Nothing if it is time for another preview.
  std::optional<Trial> take_due();

 private:
  struct Candidate {
    Trial trial;
    std::vector<uint32_t> pieces;
    double seconds;
  };

  /// What it is to reach that is new, for its time.
  double merit_of(const Candidate& candidate) const;
  /// Best last, and no more than are worth keeping.
  void rank();
  Trial take_last(std::vector<Candidate>& from);

  /// They need no compile, are due, or have failed in their preview.
  std::vector<Candidate> urgent_;
  std::vector<Candidate> waiting_;
  /// For each piece of a preview's coverage, how many cases with it were taken.
  std::unordered_map<uint32_t, int> runs_;
  /// By op, how many of its late compiles have brought next to nothing.
  std::map<std::optional<Op>, int> letdowns_;
  double quick_seconds_ = 0;
  double all_seconds_ = 0;
};

}  // namespace tilecheck
