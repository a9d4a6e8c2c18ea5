// Holds each folder to the includes that docs/architecture.md allows it.

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

using Prefixes = std::vector<std::string>;

Prefixes operator+(Prefixes a, const Prefixes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

const std::map<std::string, Prefixes>& layers() {
  static const Prefixes base{"core/", "case/"};
  static const Prefixes tensor = base + Prefixes{"faults/", "tensor/"};
  static const Prefixes backend = tensor + Prefixes{"device/", "ops/", "loops/", "backend/"};
  static const Prefixes search =
      base + Prefixes{"ref/", "backend/backend.hpp", "properties/generate/", "properties/oracles/",
                      "properties/shrink/"};
  static const Prefixes properties = backend + Prefixes{"ref/", "properties/"};
  static const std::map<std::string, Prefixes> allowed{
      {"src/core", {"core/"}},
      {"src/case", base},
      {"src/faults", {"core/", "faults/"}},
      {"src/tensor", tensor},
      {"src/device", tensor + Prefixes{"device/"}},
      {"src/ops", tensor + Prefixes{"device/", "ops/"}},
      {"src/loops", base + Prefixes{"faults/", "loops/"}},
      {"src/backend", backend},
      // The vocabulary of a case, but none of the rules that work out shapes and sizes.
      {"ref",
       {"core/", "ref/", "case/case.hpp", "case/chip.hpp", "case/limits.hpp",
        "case/tensor_sizes.hpp", "case/kernel.hpp", "case/kernel_run.hpp"}},
      {"properties/generate", search},
      {"properties/oracles", search},
      {"properties/shrink", search},
      {"properties", properties},
      {"properties/campaign", properties},
      {"fuzz", properties + Prefixes{"fuzz/"}},
      {"src/api", backend + Prefixes{"cli/", "api/"}},
      {"src/api/tilecheck", backend},
      {"src/cli", properties + Prefixes{"cli/"}},
      {"src/cli/campaign", properties + Prefixes{"cli/"}},
      {"src/cli/nki", properties + Prefixes{"cli/"}},
      {"src/cli/output", properties + Prefixes{"cli/"}},
      {"src/cli/report", properties + Prefixes{"cli/"}}};
  return allowed;
}

TEST(Layering, EveryIncludeIsAllowed) {
  int includes = 0;
  for (const char* top : {"src", "ref", "properties", "fuzz"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
      const std::filesystem::path& path = entry.path();
      if (path.extension() != ".cpp" && path.extension() != ".hpp") continue;
      ASSERT_TRUE(layers().contains(path.parent_path())) << path << " is in no layer";
      std::ifstream file(path);
      for (std::string line; std::getline(file, line);) {
        if (!line.starts_with("#include \"")) continue;
        ++includes;
        const auto allows = [&](const std::string& prefix) {
          return line.starts_with("#include \"" + prefix);
        };
        EXPECT_TRUE(std::ranges::any_of(layers().at(path.parent_path()), allows))
            << path << ": " << line;
      }
    }
  }
  EXPECT_GT(includes, 100);
}

}  // namespace
