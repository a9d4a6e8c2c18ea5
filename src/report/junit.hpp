#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilecheck {

struct JunitCase {
  enum class Outcome : uint8_t { passed, failure, error, skipped };

  std::string name;
  Outcome outcome = Outcome::passed;
  /// The kind of failure.
  std::string type{};
  std::string message{};
  std::string text{};
  double seconds = 0;
};

/// That the run as a whole could not do its work.
inline JunitCase setup_error_case(const std::string& cause) {
  return {"set-up", JunitCase::Outcome::error, "setup_error", cause, cause};
}

/// The file of --junit. Without a path it does nothing.
class JunitFile {
 public:
  /// Throws InvalidInput if the path cannot be written, or holds anything but such a file of ours.
  explicit JunitFile(std::string path);

  void write(const std::string& command, const std::vector<JunitCase>& cases, double seconds) const;

 private:
  void require_replaceable() const;

  std::string path_;
};

}  // namespace tilecheck
