#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "properties/engine/choices.hpp"
#include "properties/engine/judge.hpp"
#include "properties/engine/scope.hpp"

namespace tilecheck {

/// The coarse facts about one call by which libraries choose their code paths, such as
/// {"layout", "tile"}. A fact that does not apply is left out.
using Traits = std::map<std::string, std::string>;
/// For each trait that matters to a failure, the values with which it shows.
using Needs = std::map<std::string, std::set<std::string>>;
bool meets(const Traits& traits, const Needs& needs);

struct Failure {
  Case test_case;
  Finding finding;

  /// False for the allocator's model, and for a crash of a fuzzer.
  bool has_case() const { return !test_case.is_empty(); }
};

/// The edits of one case, the boldest first. Most are never tried, so each is made only on demand.
struct Simplifications {
  size_t count;
  /// Nothing unless the edit leaves a case that is valid and strictly simpler.
  std::function<std::optional<Case>(size_t index)> make;
};

/// What the fuzzer is told of one part of a case, such as a call.
struct Observation {
  /// Parts with the same subject run the same code.
  uint64_t subject = 0;
  /// A hash of each thing that is true of it. The fuzzer seeks each fact, and each pair of them.
  std::vector<uint64_t> facts{};
  /// The step, if it shows those facts alone too.
  std::optional<size_t> step{};
};

/// Of its calls.
uint64_t subject_of(Op op);

struct CampaignTotals;

/// All that the search needs to know of one kind of case. The cases that it gives keep the note,
/// history and repeat count of those that they were made from.
class World {
 public:
  virtual ~World() = default;

  /// One run on the backend, put to every oracle.
  virtual Verdict judge(const Case& test_case, Backend& backend,
                        const JudgeOptions& options) const = 0;
  virtual Simplifications simplifications(const Case& test_case,
                                          const Capabilities& backend) const = 0;
  /// Adds a judged case to the counts of calls and of coverage.
  virtual void count(const Case& test_case, const Verdict& verdict,
                     CampaignTotals& totals) const = 0;

  /// How small the shrinker got: the ops or statements, and the elements of the inputs.
  virtual std::pair<int64_t, int64_t> size(const Case& test_case) const = 0;

  /// The verdict may be empty, for a case that has not run. Parts with a step come first.
  virtual std::vector<Observation> observe(const Case& test_case, const Verdict& verdict) const = 0;
  /// Modelled nanoseconds on our simulator. A clock would keep a seed from giving the same run.
  virtual int64_t cost(const Case& test_case) const = 0;
  /// A valid case that differs a little, unless this try comes to nothing.
  virtual std::optional<Case> neighbour(Choices& choices, const Scope& scope,
                                        const Case& test_case) const = 0;
  /// Whether the fault lies with the case, as it may after an edit.
  virtual bool blames_the_case(const Finding& finding) const = 0;
  /// The case, or a smaller one like it, if that suits a fuzzer within the scope.
  virtual std::optional<Case> as_seed(const Case& test_case, const Scope& scope) const = 0;

  // A world may do without the rest.

  /// The step of an Observation, as a case of its own.
  virtual std::optional<Case> part(const Case& /*test_case*/, size_t /*step*/) const {
    return std::nullopt;
  }
  /// Whether the case keeps to the scope's filters.
  virtual bool is_within(const Case& /*test_case*/, const Scope& /*scope*/) const { return true; }
  /// A simpler case with only the part that the finding blames.
  virtual std::optional<Case> blamed_part(const Failure& /*failure*/) const { return std::nullopt; }
  /// With data that fresh memory is unlikely to hold by chance.
  virtual Case with_random_data(const Case& test_case) const { return test_case; }
  /// Of the part that the finding blames.
  virtual Traits traits(const Failure& /*failure*/) const { return {}; }
  /// Cases with some traits changed, the likeliest to matter first.
  virtual std::vector<Case> trait_variants(const Case& /*test_case*/) const { return {}; }
  /// A case that fails with `signature`, changed to test the code that `failure` blames, if the two
  /// pieces of code share most of their source and the failures look alike.
  virtual std::optional<Case> sibling(const Case& /*witness*/, const std::string& /*signature*/,
                                      const Failure& /*failure*/) const {
    return std::nullopt;
  }
};

const World& world_of(const Case& test_case);

inline Traits traits_of(const Failure& failure) {
  return world_of(failure.test_case).traits(failure);
}

}  // namespace tilecheck
