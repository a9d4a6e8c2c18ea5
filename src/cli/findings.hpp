#pragma once

#include "cli/arguments.hpp"
#include "cli/json_object.hpp"
#include "properties/shrink/shrink.hpp"

namespace tilecheck::cli {

JsonObject finding_json(const Finding& finding);

/// The step at fault and the message, indented.
std::string finding_text(const Finding& finding, const Case& test_case);

/// Saves, prints and collects the distinct failures of `check` or `fuzz`.
class FindingLog {
 public:
  /// Throws InvalidInput if --out cannot be a folder, before any time is spent.
  explicit FindingLog(const Arguments& arguments);

  /// `origin` says how it was found.
  void add(Failure failure, const std::string& origin);
  /// For an input that is not a readable case, or that cannot be run safely.
  void add_raw(const Finding& finding, std::string_view bytes, const std::string& origin);

  /// "replay: ..." for a failure that was saved, or else nothing.
  std::string replay_line(const std::string& signature, std::string_view indent) const;

  const std::string& folder() const { return folder_; }
  const std::vector<JsonObject>& json() const { return json_; }

 private:
  void record(const Finding& finding, const Case& test_case, const std::string& file,
              const std::string& origin);
  std::string save(const Finding& finding, std::string_view bytes) const;

  const Arguments& arguments_;
  std::string folder_;
  std::vector<JsonObject> json_;
  std::map<std::string, std::string> files_;
};

/// Of this process and the children that it has waited for.
double cpu_seconds();

}  // namespace tilecheck::cli
