#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/choice.hpp"
#include "case/case.hpp"

namespace tilecheck {

struct ImportedModel {
  /// Each with the name of its function, in the order of their first calls.
  std::vector<std::pair<std::string, Case>> cases{};
  /// The calls that those stand for.
  int64_t calls = 0;
  /// Uploads, downloads and frees, which every case has anyway.
  int64_t transfers = 0;
  /// Counts of calls, by function and reason.
  std::map<std::pair<std::string, std::string>, int64_t> skipped{};
};

/// A case for each distinct call in some captures and traces. Throws InvalidInput or HarnessError.
ImportedModel import_model(const std::vector<std::string>& files, const BackendChoice& choice);

}  // namespace tilecheck
