#include "campaign/saved_cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "campaign/fuzzers.hpp"
#include "case/case_file.hpp"
#include "core/files.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnshrunk = ".unshrunk.json";
constexpr std::string_view kFoundBy = ", found by ";
/// A larger file is not searched for our note.
constexpr uintmax_t kLargestRenamedCase = 1 << 20;
/// File names end at 255 bytes, and a backend's last words can be part of a signature.
constexpr size_t kLongestStem = 200;

std::optional<FindingKind> kind_before(std::string_view text, std::string_view separators) {
  const auto* const found =
      std::ranges::find(kFindingKindNames, text.substr(0, text.find_first_of(separators)));
  if (found == kFindingKindNames.end()) return std::nullopt;
  return static_cast<FindingKind>(found - kFindingKindNames.begin());
}

/// "wrong_value:neg, found by values in case 5 of seed 1". False for any other note.
bool read_note(const std::string& note, Discovery& saved) {
  const size_t end = note.find(kFoundBy);
  const std::string signature = note.substr(0, end);
  const std::optional<FindingKind> kind = kind_before(signature, ":");
  if (end == std::string::npos || !kind) return false;
  const size_t colon = signature.find(':');
  saved.failure.finding = {.kind = *kind,
                           .detail = colon == std::string::npos ? "" : signature.substr(colon + 1)};
  std::string origin = note.substr(end + kFoundBy.size());
  origin = origin.substr(0, origin.find('\n'));
  const size_t place = origin.find(" in case ");
  saved.property = origin.substr(0, place);
  if (place == std::string::npos) return true;
  std::istringstream words(origin.substr(place));
  std::string word;
  if (int64_t index = 0; words >> word >> word >> index >> word >> word >> saved.seed && index >= 0)
    saved.index = std::min(index, int64_t{1} << 53);
  return true;
}

std::optional<Discovery> fuzzer_crash_named(const std::string& name) {
  for (const FindingKind kind : {FindingKind::crash, FindingKind::hang}) {
    for (const std::string_view target : kFuzzTargets) {
      if (!name.starts_with(fmt::format("{}-{}", name_of(kind), target))) continue;
      return Discovery{.failure = {.finding = {.kind = kind, .detail = std::string(target)}},
                       .property = fmt::format("the {} fuzzer", target),
                       .shrunk = true,
                       .file = name};
    }
  }
  return std::nullopt;
}

/// Ours is one that has our note, or that a record names. A user may well call a case race.json.
std::optional<Discovery> read_saved_case(const fs::path& path, bool is_recorded) {
  const std::string name = path.filename();
  if (auto crash = fuzzer_crash_named(name)) return crash;
  const std::optional<FindingKind> kind = kind_before(name, "-.");
  std::error_code ignored;
  if (!kind && (fs::file_size(path, ignored) > kLargestRenamedCase ||
                read_file(path, kLargestRenamedCase).find(kFoundBy) == std::string::npos))
    return std::nullopt;
  Discovery saved{.failure = {load_case(path), {.kind = kind.value_or(FindingKind{})}},
                  .shrunk = !names_unshrunk_case(name),
                  .file = name};
  if (!read_note(saved.failure.test_case.note, saved) && !(kind && is_recorded))
    return std::nullopt;
  return saved;
}

}  // namespace

std::string origin_of(const Discovery& discovery) {
  if (discovery.property.empty()) return "saved earlier";
  return "found by " + discovery.property +
         (discovery.index ? fmt::format(" in case {} of seed {}", *discovery.index, discovery.seed)
                          : "");
}

bool same_but_for_note(Case first, const Case& second) {
  first.note = second.note;
  return first == second;
}

bool has_fixed(const RunRecord& run, const Case& test_case) {
  return std::ranges::any_of(run.fixed, [&](const Failure& fixed) {
    return same_but_for_note(fixed.test_case, test_case);
  });
}

std::string observation_of(const Finding& finding) {
  constexpr size_t kLongestObservation = 2000;
  if (!is_of_a_declared_op(finding)) return "";
  return fmt::format("\nObserved on {}: {}", finding.library,
                     finding.message.substr(0, kLongestObservation));
}

Case noted_case(const Discovery& discovery) {
  Case test_case = discovery.failure.test_case;
  test_case.note =
      fmt::format("{}, {}", discovery.failure.finding.signature(), origin_of(discovery)) +
      observation_of(discovery.failure.finding);
  return test_case;
}

std::string save_failure(const std::string& folder, const Discovery& discovery,
                         std::string_view bytes) {
  std::string signature = discovery.failure.finding.signature();
  std::ranges::replace(signature, ':', '-');
  const fs::path stem = fs::path(folder) / file_name_for(signature).substr(0, kLongestStem);
  const std::string_view extension = discovery.shrunk ? ".json" : kUnshrunk;
  return fs::path(write_under_free_name(stem, extension, bytes)).filename();
}

std::vector<std::string> case_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    const auto before = std::ssize(files);
    for (auto entry = fs::recursive_directory_iterator(path); entry != end(entry); ++entry) {
      const fs::path& file = entry->path();
      if (file.filename() == kRecordFolder || file.filename() == ".corpus")
        entry.disable_recursion_pending();
      const bool is_json = file.extension() == ".json" || file.extension() == ".JSON";
      if (is_json && !entry->is_directory(ignored) && !file.filename().string().starts_with('.'))
        files.push_back(file);
    }
    // A campaign that has found nothing is no mistake.
    if (std::ssize(files) == before && record_paths(path).empty())
      throw InvalidInput(path, "the folder holds no .json file");
    std::sort(files.begin() + before, files.end());
  }
  return files;
}

bool names_unshrunk_case(std::string_view file) { return file.ends_with(kUnshrunk); }

SavedCases read_saved_cases(const std::string& folder, const std::set<std::string>& recorded) {
  std::error_code ignored;
  SavedCases saved;
  for (const fs::path path : json_files_in(folder)) {
    try {
      std::optional<Discovery> failure = read_saved_case(path, recorded.contains(path.filename()));
      if (!failure) continue;
      failure->label = failure->failure.finding.signature();
      saved.failures.push_back(std::move(*failure));
    } catch (const InvalidInput& error) {
      // Another campaign may just have replaced it with its shrunk form.
      if (kind_before(path.filename().string(), "-.") && fs::exists(path, ignored))
        saved.warnings.push_back(fmt::format("passing over {}", error.what()));
    }
  }
  return saved;
}

std::string path_of(const std::string& folder, const Discovery& discovery) {
  return discovery.file.empty() ? "" : (fs::path(folder) / discovery.file).string();
}

bool file_is_there(const std::string& folder, const Discovery& discovery) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(path_of(folder, discovery), ignored));
}

}  // namespace tilecheck
