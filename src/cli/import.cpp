#include <fmt/format.h>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "case/case_file.hpp"
#include "case/limits.hpp"
#include "cli/arguments.hpp"
#include "core/files.hpp"
#include "core/terminal.hpp"
#include "model/importing.hpp"

namespace tilecheck {
namespace {

/// TT-NN's own tracer writes a file for each call, with its number in front.
std::vector<std::string> with_folders_opened(const std::vector<std::string>& given) {
  std::vector<std::string> files;
  for (const std::string& path : given) {
    std::error_code ignored;
    if (!std::filesystem::is_directory(path, ignored)) {
      files.push_back(path);
      continue;
    }
    std::vector<std::string> within = json_files_in(path);
    if (within.empty()) throw InvalidInput(path, "the folder holds no .json file");
    std::ranges::sort(within, {}, [](const std::string& file) {
      return std::pair(std::strtoll(std::filesystem::path(file).filename().c_str(), nullptr, 10),
                       file);
    });
    files.insert(files.end(), within.begin(), within.end());
  }
  return files;
}

std::map<std::string, std::string> files_by_content(const std::string& folder) {
  std::map<std::string, std::string> files;
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) return files;
  for (const std::string& file : json_files_in(folder)) {
    const bool may_be_a_case =
        std::cmp_less_equal(std::filesystem::file_size(file), limits::kFileBytes);
    files[may_be_a_case ? read_file(file, limits::kFileBytes) : file] = file;
  }
  return files;
}

}  // namespace

ExitStatus import_calls(const Arguments& arguments) {
  require_folder_at(arguments.out, "--out");
  const ImportedModel model = import_model(with_folders_opened(arguments.files), arguments);
  Json json{{"cases", model.cases.size()},
            {"calls", model.calls},
            {"transfers", model.transfers},
            {"skipped", Json::array()},
            {"files", Json::array()}};
  std::map<std::string, std::string> earlier = files_by_content(arguments.out);
  for (const auto& [function, test_case] : model.cases) {
    const std::string text = to_json(test_case);
    if (const auto same = earlier.extract(text)) {
      json["files"].push_back(same.mapped());
      continue;
    }
    const std::string stem = fmt::format("{}/{:04}-{}", arguments.out, json["files"].size() + 1,
                                         file_name_for(function.substr(function.rfind('.') + 1)));
    json["files"].push_back(write_under_free_name(stem, ".json", text));
  }
  std::string skipped;
  for (const auto& [what, count] : model.skipped) {
    json["skipped"].push_back({{"op", what.first}, {"reason", what.second}, {"count", count}});
    skipped +=
        fmt::format("  skipped {} of {}: {}\n", counted(count, "call"), what.first, what.second);
  }
  if (arguments.json) {
    print_json(json);
  } else {
    say(fmt::format("wrote {} to {}, for {}\n{}", counted(std::ssize(model.cases), "case"),
                    arguments.out, counted(model.calls, "call"), skipped));
  }
  std::fflush(stdout);
  if (!earlier.empty()) {
    warn(fmt::format("{} also holds {} from before, which `check --from` will run too",
                     arguments.out, counted(std::ssize(earlier), "other file")));
  }
  if (!model.cases.empty()) return kNothingFound;
  warn(model.skipped.empty() ? "no call of a TT-NN op was found" : "every call was skipped");
  return kCouldNotRun;
}

}  // namespace tilecheck
