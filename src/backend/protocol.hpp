#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "case/json.hpp"

/// The messages of docs/backends.md. Each reader throws InvalidInput, naming the key at fault, and
/// ignores keys that it does not know.
namespace tilecheck::protocol {

inline constexpr int64_t kVersion = 1;

struct Greeting {
  Capabilities capabilities;
  /// A death with one of these in its last error lines is the set-up's fault.
  std::vector<std::string> setup_errors;
  /// It takes the request "restart", which is quicker than a new process.
  bool restarts = false;
};
Greeting read_greeting(const std::string& line);

struct Reply {
  std::optional<Refusal> refusal;
  /// The library failed in a way that it could still tell of.
  std::optional<Finding> failure;
  /// Its sanitizer has found this, and it can go on after a reset.
  std::optional<Finding> finding;
  /// The exit status of the process that did the work, if only that one has ended.
  std::optional<int> ended;
  /// Of a step's results, as far as the backend tells.
  std::vector<TensorReport> results;
  double compile_seconds = 0;
  /// Of a fetched tensor, whose words follow the line.
  HostTensor tensor;
  int64_t bytes = 0;
  /// Why its values mean nothing, if so.
  std::string unknown;
  KernelCoverage kernel_lines;
  std::vector<uint32_t> coverage{};
};
Reply read_reply(const std::string& line, bool has_tensor);

/// The members "step" and, if it has one, "result".
Json step_members(const OpCase& test_case, const Plan& plan, size_t index);

/// Each gives a line with the bytes that follow it.
std::string step_request(const OpCase& test_case, const Plan& plan, size_t index, double timeout,
                         bool is_preview);
std::string fetch_request(const std::string& name);
std::string reset_request();
std::string restart_request();

}  // namespace tilecheck::protocol
