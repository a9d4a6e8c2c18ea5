#pragma once

#include <atomic>
#include <mutex>

#include "properties/engine/corpus.hpp"
#include "properties/engine/fuzzer.hpp"

namespace tilecheck {

/// What the fuzzers share. It runs the seeds, varies the user's own, and keeps the cases that have
/// shown something new. Which other cases get the time depends on how slow the backend is.
class CorpusGuide : public Guide {
 public:
  CorpusGuide(const Scope& scope, const std::vector<const Property*>& properties,
              const FuzzOptions& options);

  bool supplies(Trial& trial) override;
  void learn(Trial& trial, double seconds) override;
  bool admits(const Trial& trial) override;

  std::optional<std::string> lack(const Trial& trial) const override {
    return cautious_->lack(trial);
  }
  void avoid(const Finding& finding, const Needs& needs) override {
    cautious_->avoid(finding, needs);
  }
  bool is_costly(const Case& known, const Case& next) const override {
    return cautious_->is_costly(known, next);
  }
  void learn_cost(const Case& known, const Case& next, const Verdict& verdict) override {
    cautious_->learn_cost(known, next, verdict);
  }

 protected:
  /// Supplies a trial that is neither a seed nor near one.
  virtual void choose(Choices& choices, Trial& trial) = 0;
  /// It is called with `mutex_` held.
  virtual void hear(const Trial& trial, const Corpus::News& news, double seconds) = 0;
  /// Tells of a trial that has come to nothing.
  virtual void pass_over(const Trial& /*trial*/) {}

  void draw(Choices& choices, const Scope& scope, Trial& trial) const;
  /// Varies a kept case of the subject, or of any. False if that gives nothing.
  bool mutate(Choices& choices, const Scope& scope, std::optional<uint64_t> subject, Trial& trial);

  const Scope scope_;
  /// Knows what the backend lacks, refuses or dies of.
  const std::unique_ptr<Guide> cautious_;
  /// For all that changes, in subclasses too.
  std::mutex mutex_;
  Corpus corpus_;

 private:
  bool take_seed(Trial& trial);
  bool vary_a_favourite(Choices& choices, Trial& trial);

  const std::vector<const Property*> properties_;
  const FuzzOptions& options_;
  std::atomic<size_t> next_seed_ = 0;
  std::vector<Case> favourites_;
};

/// Of the run that has just ended on this thread.
std::vector<uint32_t> take_coverage(const Verdict& verdict);

/// For a library in another process, where a run or a compile costs far more than a draw.
std::unique_ptr<Guide> make_library_fuzzer(const Scope& scope,
                                           const std::vector<const Property*>& properties,
                                           const FuzzOptions& options);

}  // namespace tilecheck
