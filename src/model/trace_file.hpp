#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "case/json.hpp"

namespace tilecheck {

/// One element of the lists that a capture or a trace is made of.
struct TraceRecord {
  /// "node", "python_call", "configuration", "operation" or "device"
  std::string_view kind;
  /// The function that a configuration is for.
  std::string name;
  std::string json;
  /// Where it ends.
  int64_t line;
};

/// Reads a file of any size, holding one record at a time. Throws InvalidInput with the place, if
/// it is cut short or is neither a capture nor a trace.
void read_trace_file(const std::string& path, const std::function<void(TraceRecord)>& take);

}  // namespace tilecheck
