#pragma once

#include "cli/arguments.hpp"
#include "cli/json_object.hpp"
#include "properties/shrink/trigger.hpp"

namespace tilecheck::cli {

JsonObject finding_json(const Finding& finding);
JsonObject needs_json(const Needs& needs);
std::string one_line_json(const Case& test_case);

/// "trigger: ...", or nothing if nothing is known.
std::string trigger_line(const Trigger& trigger, std::string_view indent);

/// The step at fault and the message, indented.
std::string finding_text(const Finding& finding, const Case& test_case);

/// Saves, prints and collects the distinct failures of `check` or `fuzz`.
class FindingLog {
 public:
  /// Throws InvalidInput if --out cannot be a folder, before any time is spent.
  explicit FindingLog(const Arguments& arguments);

  /// `origin` says how it was found. `label` tells groups of one signature apart.
  void add(Failure failure, const std::string& origin, const Trigger& trigger = {},
           const std::string& label = "");
  /// For an input that is not a readable case, or that cannot be run safely.
  void add_raw(const Finding& finding, std::string_view bytes, const std::string& origin);

  /// The trigger and the command that replays it, as far as a failure has them.
  std::string advice(const std::string& label, std::string_view indent) const;

  const std::string& folder() const { return folder_; }
  const std::vector<JsonObject>& json() const { return json_; }

 private:
  void record(const Finding& finding, const Case& test_case, const std::string& file,
              const std::string& origin, const Trigger& trigger, const std::string& label);
  std::string save(const Finding& finding, std::string_view bytes) const;

  const Arguments& arguments_;
  std::string folder_;
  std::vector<JsonObject> json_;
  /// The file and the trigger, by label.
  std::map<std::string, std::pair<std::string, Trigger>> saved_;
};

/// Of this process and the children that it has waited for.
double cpu_seconds();

}  // namespace tilecheck::cli
