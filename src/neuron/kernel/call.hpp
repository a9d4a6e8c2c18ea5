#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "case/json.hpp"

namespace tilecheck {
struct DrawnCall;
}

namespace tilecheck::loops {

/// One call of a user's NKI kernel, in the words of `tilecheck nki`. Nothing in it is left to draw.
struct NkiCall {
  /// Each is "FILE.py:FUNCTION". The reference may be empty.
  std::string kernel;
  std::string reference{};
  std::vector<std::string> arguments{};
  std::string grid{};
  std::string arch{};
  std::optional<double> tolerance{};

  // A file holds none of the rest.
  /// If it was read from a case file, that file's folder.
  std::optional<std::string> folder{};
  /// What it was drawn from, which keeps shrinking within the user's ranges.
  std::shared_ptr<const DrawnCall> drawn{};

  bool operator==(const NkiCall& other) const;
};

/// Throws InvalidInput.
NkiCall read_call(const JsonNode& node);
Json json_of(const NkiCall& call);

/// The words after `tilecheck nki` that make this call, quoted for a shell.
std::string options_text(const NkiCall& call, uint64_t seed);

}  // namespace tilecheck::loops
