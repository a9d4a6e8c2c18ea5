#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "case/json.hpp"
#include "core/terminal.hpp"
#include "properties/engine/coverage.hpp"
#include "properties/engine/judge.hpp"

namespace tilecheck {

/// How the commands show the cases of one world.
class Presenter {
 public:
  virtual ~Presenter() = default;

  /// "3 steps and 64 elements"
  virtual std::string size_text(const Case& test_case) const = 0;
  /// "  shrunk to:" and the case, or nothing if that would be long.
  virtual std::string shrunk_text(const Case& test_case) const = 0;
  /// What `explain` prints.
  virtual std::string explanation(const Case& test_case) const = 0;
  virtual Json explanation_json(const Case& test_case) const = 0;

  /// The verdict, the findings and the warnings, and unless `brief` what the run cost.
  virtual std::string verdict_text(const std::string& file, const Case& test_case,
                                   const Verdict& verdict, bool brief) const = 0;
  /// Fills in the line of `replay --json`, whose lists are empty so far.
  virtual void add_verdict(Json& line, const Case& test_case, const Verdict& verdict) const = 0;
  /// Writes each tensor as the run left it. Throws InvalidInput rather than overwrite a file.
  virtual void dump(const std::string& folder, const Case& test_case,
                    const Verdict& verdict) const = 0;
};

const Presenter& op_presenter();
const Presenter& loop_presenter();
inline const Presenter& presenter_of(const Case& test_case) {
  return test_case.world() == WorldKind::ops ? op_presenter() : loop_presenter();
}

/// A line of `replay --json` with no findings yet.
Json verdict_line(const std::string& file, std::string_view word);
Json verdict_json(const std::string& file, const Case& test_case, const Verdict& verdict);

/// Each tensor's sizes and placement.
std::string tensor_sizes_text(const Case& test_case);
Json tensor_sizes_json(const Case& test_case);

std::vector<Row> coverage_rows(const LoopCoverage& coverage);
Json coverage_json(const LoopCoverage& coverage);

}  // namespace tilecheck
