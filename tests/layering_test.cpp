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
  static const Prefixes tensor = base + Prefixes{"faults/faults.hpp", "tensix/tensor/"};
  static const Prefixes tensix = base + Prefixes{"faults/", "tensix/"};
  static const Prefixes metal = base + Prefixes{"tensix/metal/"};
  static const Prefixes kernel = base + Prefixes{"neuron/kernel/"};
  static const Prefixes schedule = kernel + Prefixes{"faults/faults.hpp", "neuron/schedule/"};
  static const Prefixes backend = tensix + Prefixes{"neuron/", "backend/"};
  // The vocabulary of a case, but none of the rules that work out shapes and sizes.
  static const Prefixes vocabulary{"core/",           "case/accounts.hpp",    "case/chip.hpp",
                                   "case/limits.hpp", "case/measurement.hpp", "case/op_table.hpp",
                                   "case/step.hpp"};
  // What a backend offers, but not what stands behind it, nor the planted faults.
  static const Prefixes search =
      base + Prefixes{"backend/backend.hpp", "backend/capabilities.hpp", "properties/engine/"};
  static const Prefixes properties = backend + Prefixes{"ref/", "properties/"};
  static const Prefixes report = properties + Prefixes{"model/", "campaign/", "report/"};
  static const std::map<std::string, Prefixes> allowed{
      {"src/core", {"core/"}},
      {"src/case", base},
      {"src/faults", {"core/", "faults/faults.hpp"}},
      {"src/faults/variants", tensix},
      {"src/tensix/tensor", tensor},
      {"src/tensix/device", tensor + Prefixes{"tensix/device/"}},
      {"src/tensix/ops", tensix},
      {"src/tensix/metal", metal},
      {"src/tensix/metal/host", metal},
      {"src/tensix/metal/preload", {"tensix/metal/host/exports.hpp"}},
      {"src/neuron/kernel", kernel},
      {"src/neuron/schedule", schedule},
      {"src/neuron/engines", schedule + Prefixes{"neuron/engines/"}},
      {"src/backend", backend},
      {"ref/ops", vocabulary + Prefixes{"ref/ops/"}},
      {"ref/loops", vocabulary + Prefixes{"neuron/kernel/", "ref/loops/"}},
      {"properties/engine", search + Prefixes{"neuron/kernel/names.hpp"}},
      {"properties/ops", search + Prefixes{"ref/ops/", "properties/ops/"}},
      {"properties/loops", search + Prefixes{"neuron/kernel/", "ref/loops/", "properties/loops/"}},
      {"properties/nki", search + Prefixes{"backend/nki_tracer.hpp", "neuron/kernel/",
                                           "properties/loops/", "properties/nki/"}},
      {"properties", properties},
      {"fuzz", properties + Prefixes{"fuzz/"}},
      {"src/model", properties + Prefixes{"model/"}},
      {"src/campaign", properties + Prefixes{"model/", "campaign/"}},
      {"src/report", report},
      {"src/report/html", report},
      {"src/cli", report + Prefixes{"cli/"}},
      {"src/api", properties + Prefixes{"cli/arguments.hpp", "api/"}},
      {"src/api/tilecheck", {"api/"}}};
  return allowed;
}

TEST(Layering, EveryIncludeIsAllowed) {
  int includes = 0;
  for (const char* top : {"src", "ref", "properties", "fuzz"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(top)) {
      const std::filesystem::path& path = entry.path();
      if (path.extension() != ".cpp" && path.extension() != ".hpp") continue;
      // That is built with a user's kernel, and includes the vendor's headers.
      if (path.parent_path() == "src/tensix/metal/runtime") continue;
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
