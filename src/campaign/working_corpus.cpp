#include "campaign/working_corpus.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <regex>

#include "campaign/fuzzers.hpp"
#include "case/case_file.hpp"
#include "core/files.hpp"
#include "core/locations.hpp"
#include "core/terminal.hpp"

namespace tilecheck {
namespace {

namespace fs = std::filesystem;

bool is_on_our_simulator(const RunRequest& request) {
  return !request.own_backend && backend_name(request) == "sim";
}

/// What is new to one backend is not to another, so each has a folder of its own.
std::string folder_for(const RunRequest& request, const std::string& target) {
  if (is_on_our_simulator(request)) return working_corpus(out_folder(request), target);
  const std::string name =
      request.own_backend ? program_invocation_short_name : backend_name(request);
  return working_corpus(out_folder(request),
                        target + "-" + file_name_for(name.substr(0, name.find(':'))));
}

/// The shortest first, as the first to show a feature keeps it.
std::vector<fs::path> files_under(const std::string& folder) {
  std::vector<std::pair<uintmax_t, fs::path>> sized;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(folder, ignored)) {
    if (entry.is_regular_file(ignored) && !entry.path().filename().string().starts_with('.'))
      sized.emplace_back(entry.file_size(ignored), entry);
  }
  std::ranges::sort(sized);
  std::vector<fs::path> paths(sized.size());
  std::ranges::transform(sized, paths.begin(), [](const auto& file) { return file.second; });
  return paths;
}

std::optional<Case> case_at(const fs::path& path, bool warns) {
  try {
    return load_case(path);
  } catch (const InvalidInput& error) {
    if (warns && path.extension() == ".json") warn(fmt::format("not a seed: {}", error.what()));
    return std::nullopt;
  }
}

void remove_what_adds_nothing(const std::string& folder, Backend& backend) {
  std::vector<fs::path> paths;
  std::vector<Case> cases;
  for (const fs::path& path : files_under(folder)) {
    if (std::optional<Case> test_case = case_at(path, false)) {
      paths.push_back(path);
      cases.push_back(std::move(*test_case));
    }
  }
  const std::vector<bool> adds_nothing = which_add_nothing(cases, backend);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (adds_nothing[i] && is_named_by_a_fuzzer(paths[i].filename())) fs::remove(paths[i]);
  }
}

}  // namespace

std::string working_corpus(const std::string& out, const std::string& target) {
  return fs::absolute(out) / ".corpus" / target;
}

bool is_named_by_a_fuzzer(const std::string& name) {
  // libFuzzer takes the SHA-1.
  static const std::regex form(R"([0-9a-f]{40}|[0-9a-f]{16}\.json)");
  return std::regex_match(name, form);
}

FuzzOptions fuzz_options(const RunRequest& request, const std::vector<std::string>& folders) {
  FuzzOptions options;
  const auto add_seeds = [&](const std::string& folder, bool is_the_users) {
    for (const fs::path& path : files_under(folder)) {
      if (std::optional<Case> seed = case_at(path, is_the_users))
        options.seeds.push_back(std::move(*seed));
    }
  };
  for (const std::string& folder : folders) add_seeds(folder, true);
  options.favoured_seeds = options.seeds.size();
  if (is_on_our_simulator(request)) add_seeds(seed_folder("cases"), false);
  const std::array grown{folder_for(request, "cases"), folder_for(request, "loops")};
  for (const std::string& folder : grown) add_seeds(folder, false);
  options.keep = [grown, can_write = true](const Case& test_case) mutable {
    const std::string text = to_json(test_case);
    try {
      if (can_write)
        write_expendable_file(
            fmt::format("{}/{:016x}.json", grown.at(test_case.world() == WorldKind::ops ? 0 : 1),
                        stable_hash(text)),
            text);
    } catch (const HarnessError& error) {
      warn(fmt::format("the corpus is not kept: {}", error.what()));
      can_write = false;
    }
  };
  return options;
}

std::vector<MinimizedCorpus> minimize_corpora(const RunRequest& request,
                                              const std::vector<std::string>& targets) {
  std::vector<MinimizedCorpus> corpora;
  for (const std::string& target : targets) {
    const std::string folder = folder_for(request, target);
    if (!fs::is_directory(folder)) continue;
    const FileLock lock(folder + ".lock");
    if (lock.is_held_by_another()) throw HarnessError("another process is minimizing " + folder);
    const int64_t before = std::ssize(files_under(folder));
    if (is_guided_target(target)) {
      remove_what_adds_nothing(folder, *backend_factory(request)());
    } else {
      minimize_with_libfuzzer(target, folder);
    }
    corpora.push_back({target, before, std::ssize(files_under(folder))});
  }
  if (corpora.empty())
    throw InvalidInput(out_folder(request), "holds no working corpus; run `fuzz` first");
  return corpora;
}

}  // namespace tilecheck
