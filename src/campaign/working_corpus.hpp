#pragma once

#include <string>
#include <vector>

#include "campaign/request.hpp"
#include "properties/engine/fuzzer.hpp"

namespace tilecheck {

/// Where the inputs that fuzzing has grown are kept. It is hidden, so that replaying `out` replays
/// only the findings.
std::string working_corpus(const std::string& out, const std::string& target);

/// Whether a fuzzer chose this name for a file. Any other is a user's.
bool is_named_by_a_fuzzer(const std::string& name);

/// The seeds of a guided run: the user's folders, the working corpus, and for our own simulator the
/// corpus that ships with it.
FuzzOptions fuzz_options(const RunRequest& request, const std::vector<std::string>& folders);

struct MinimizedCorpus {
  std::string target;
  int64_t before;
  int64_t after;
};

/// Removes the inputs that add no coverage, from the working corpora of `targets`. Throws
/// InvalidInput if there is none.
std::vector<MinimizedCorpus> minimize_corpora(const RunRequest& request,
                                              const std::vector<std::string>& targets);

}  // namespace tilecheck
