#pragma once

#include <string>

#include "case/json.hpp"
#include "properties/nki/search.hpp"

namespace tilecheck {

/// What `tilecheck nki` prints, of one call or of a search.
struct NkiReport {
  const CallSearch& search;
  const CallPattern& pattern;
  bool is_search;
  /// That runs just the call that is reported.
  std::string command;
  /// Both are empty if no case was saved.
  std::string saved_file;
  std::string replay;

  std::string text() const;
  Json json() const;
  /// Whether anything went unchecked or unjudged, apart from what the kernel itself turned down.
  bool has_doubt() const;
};

/// A few lines for each reason why draws were not checked.
std::string passed_over_text(const CallSearch& search);

}  // namespace tilecheck
