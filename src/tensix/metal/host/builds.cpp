#include "tensix/metal/host/builds.hpp"

#include <fmt/format.h>

#include <atomic>
#include <regex>
#include <thread>

#include "core/files.hpp"
#include "tensix/metal/host/recorded_build.hpp"

namespace tilecheck::metal {
namespace {

namespace fs = std::filesystem;

std::vector<Build::Scratchpad> scratchpads_in(const fs::path& folder) {
  static const std::regex token(R"(constexpr ScratchpadBindingToken \w+\{(\d+)u, (\d+)u)");
  std::vector<Build::Scratchpad> found;
  for (const std::string& line : lines_in(folder.parent_path() / "kernel_bindings_generated.h")) {
    if (std::smatch match; std::regex_search(line, match, token))
      found.push_back({static_cast<uint32_t>(std::stoul(match[1])),
                       static_cast<uint32_t>(std::stoul(match[2]))});
  }
  return found;
}

/// TT-Metalium's API and TT-NN's helpers call such code only within MATH(...), which is seen.
bool has_code_for_math(const std::string& file) {
  const auto is_in = [&](const char* folder) { return file.find(folder) != std::string::npos; };
  const bool is_an_example = is_in("/programming_examples/") || is_in("/tests/tt_metal/");
  if ((is_in("/tt_metal/") && !is_an_example) || is_in("/kernel_lib/") ||
      is_in("/metal-runtime/") || is_in("/tt-metal-cache"))
    return false;
  const std::string text = read_whole(file);
  return text.find("TRISC_MATH") != std::string::npos ||
         text.find("UCK_CHLKC_MATH") != std::string::npos;
}

}  // namespace

uint64_t Builds::hash_of(const std::string& file) {
  std::error_code missing;
  const auto written = fs::last_write_time(file, missing);
  if (missing) return 0;
  const std::scoped_lock lock(hashes_mutex_);
  uint64_t& hash = hashes_[{file, written}];
  if (hash == 0) hash = std::hash<std::string>()(read_whole(file));
  return hash;
}

Words Builds::build_if_stale(const fs::path& folder, const std::string& entry,
                             const Words& more_flags) {
  const Toolchain& toolchain = installation_.toolchain();
  const Words flags = more_flags + recorded_flags(folder);
  const auto stamp_of = [&](const Words& files) {
    std::string hashes = fmt::format("{}", fmt::join(flags, " "));
    for (const std::string& file : files) hashes += std::to_string(hash_of(file));
    return std::to_string(std::hash<std::string>()(hashes));
  };
  Words files = lines_in(folder / "rv32.files");
  if (!files.empty()) {
    const std::string stamp = files.back();
    files.pop_back();
    if (stamp == stamp_of(files) && fs::exists(folder / "rv32.elf")) return files;
  }
  files = toolchain.build(toolchain.folder() / entry, flags, folder / "rv32.elf");
  std::erase_if(files, [](const std::string& file) { return file.ends_with(".pch"); });
  replace_file(folder / "rv32.files",
               fmt::format("{}\n{}\n", fmt::join(files, "\n"), stamp_of(files)));
  return files;
}

void Builds::load(const fs::path& folder, Build& build) {
  try {
    build.source = source_in(folder);
    build.scratchpads = scratchpads_in(folder);
    if (is_compute(folder)) {
      const Words files = build_if_stale(
          folder, "compute.cpp", installation_.repair_flags() + installation_.skeleton_flags());
      build.hides_arithmetic = std::ranges::any_of(files, has_code_for_math);
    } else {
      build_if_stale(folder, "dataflow.cpp", installation_.repair_flags());
    }
    build.image = std::make_unique<KernelImage>(folder / "rv32.elf", build.source);
  } catch (const std::exception& error) {
    build.error = fmt::format("Clang cannot build it. All its messages are in {}, and start:\n{}",
                              (folder / "rv32.log").string(), error.what());
  }
}

void Builds::ensure(const std::set<std::string>& folders) {
  std::vector<std::pair<fs::path, Build*>> work;
  for (const std::string& folder : folders) {
    if (const auto [found, is_new] = builds_.try_emplace(folder); is_new)
      work.emplace_back(installation_.builds() / folder, &found->second);
  }
  std::atomic<size_t> next = 0;
  const auto take_work = [&] {
    for (size_t i = next++; i < work.size(); i = next++) load(work[i].first, *work[i].second);
  };
  std::vector<std::jthread> workers;
  while (workers.size() + 1 < std::min<size_t>(work.size(), std::thread::hardware_concurrency()))
    workers.emplace_back(take_work);
  take_work();
}

bool Builds::was_built(const std::string& folder) const {
  return builds_.contains(folder) || fs::exists(installation_.builds() / folder / "rv32.elf");
}

Layout Builds::layout_for(const std::string& firmware_folder) {
  const fs::path folder = installation_.builds() / firmware_folder;
  build_if_stale(folder, "layout.cpp", {});
  Layout layout{};
  std::memcpy(&layout, KernelImage(folder / "rv32.elf", "").text().data(), sizeof layout);
  return layout;
}

}  // namespace tilecheck::metal
