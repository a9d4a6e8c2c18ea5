#include "tests/metal/bench.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "backend/metal_setup.hpp"
#include "core/files.hpp"
#include "tensix/metal/host/toolchain.hpp"

namespace tilecheck::metal {
namespace {

constexpr uint32_t kArguments = 0x8000;
constexpr uint32_t kBuffers = 0x2'0000;
constexpr uint64_t kSeeds = 10;

template <class Check>
void on_each_chip_and_seed(const Kernels& kernels, const Check& check) {
  for (const Arch arch : {Arch::wormhole_b0, Arch::blackhole}) {
    for (uint64_t seed = 1; seed <= kSeeds && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", name_of(arch), seed));
      Bench bench(arch);
      check(bench, bench.run(kernels, seed));
    }
  }
}

}  // namespace

KernelImage& image_of(const Code& code, Arch arch) {
  static const TemporaryFolder folder("tilecheck-kernels");
  static const Toolchain toolchain = [] {
    Settings settings{.runtime = "src/tensix/metal/runtime"};
    find_kernel_tools(settings);
    Toolchain made(settings, folder.path() + "/metal-runtime");
    made.prepare();
    return made;
  }();
  static std::map<std::string, std::unique_ptr<KernelImage>> images;
  const std::string text = fmt::format(
      "#define NOC {}\n#define {}\n#include <api.hpp>\n#include <arithmetic.hpp>\n"
      "void kernel_main() {{\n#line 1\n{}\n}}\n",
      code.role == Role::ncrisc ? 1 : 0, arch == Arch::blackhole ? "BLACKHOLE" : "WORMHOLE",
      code.body);
  std::unique_ptr<KernelImage>& image = images[text];
  if (!image) {
    const std::string source = fmt::format("{}/kernel{}.cpp", folder.path(), images.size());
    replace_file(source, text);
    toolchain.build(source, {"-Itests/metal/kernels"}, source + ".elf");
    image = std::make_unique<KernelImage>(source + ".elf", source);
  }
  return *image;
}

Bench::Bench(Arch arch, LaunchLimits limits) : memory_(arch), launcher_(memory_, limits) {
  for (const uint32_t address : {kInput, kOutput}) {
    memory_.allocate({.address = address,
                      .bytes_per_bank = kTensorBytes,
                      .page_bytes = kPage,
                      .aligned_page_bytes = kPage,
                      .pages = kTensorBytes / kPage,
                      .is_new = address == kOutput});
  }
  // Each half is an ordinary bfloat16.
  std::iota(input().begin(), input().end(), 0x3f80'4000);
}

LaunchResult Bench::run(const Kernels& kernels, uint64_t seed) {
  const Arch arch = memory_.geometry().arch;
  std::map<uint32_t, CorePlan> plans;
  for (const Code& code : kernels) {
    for (const uint32_t x : code.cores)
      plans[x].kernels[static_cast<size_t>(code.role)] = &image_of(code, arch);
  }
  std::vector<CorePlan> cores;
  for (auto& [x, plan] : plans) {
    plan.node = {1 + x, arch == Arch::blackhole ? 2U : 1U};
    plan.buffers = {{{kBuffers, 2 * kPage}, 0, 2}, {{kBuffers + 2 * kPage, 2 * kPage}, 1, 2}};
    const std::array arguments{x, kInput, kOutput, kBuffers, kBuffers + 2 * kPage};
    std::memcpy(memory_.l1_of(plan.node)->data + kArguments, arguments.data(), sizeof arguments);
    cores.push_back(plan);
  }
  return launcher_.run({.arguments = {kArguments, 0x1000},
                        .pushes_register = 0xffb4'0010,
                        .pops_register = 0xffb4'000c},
                       cores, seed);
}

bool Bench::has_copied(uint32_t pages) {
  return output_mark(pages * kPage) == kKnown &&
         std::memcmp(input().data(), output().data(), pages * kPage) == 0;
}

std::string summary_of(const Finding& finding) {
  const auto line = [](const std::string& source) { return source.substr(source.rfind(':') + 1); };
  return fmt::format("{}:{} at {}{}", name_of(finding.kind), finding.detail, line(finding.source),
                     finding.other_source.empty() ? "" : " and " + line(finding.other_source));
}

std::vector<std::string> summaries_of(const std::vector<Finding>& findings) {
  std::vector<std::string> summaries(findings.size());
  std::ranges::transform(findings, summaries.begin(), summary_of);
  return summaries;
}

void expect_clean(const Kernels& kernels, uint32_t copied_pages) {
  on_each_chip_and_seed(kernels, [&](Bench& bench, const LaunchResult& result) {
    for (const Finding& finding : result.findings) ADD_FAILURE() << finding.message;
    for (const Unchecked& kernel : result.unchecked) ADD_FAILURE() << kernel.reason;
    EXPECT_TRUE(bench.has_copied(copied_pages));
  });
}

void expect_finding(const Kernels& kernels, const testing::Matcher<std::string>& summary) {
  on_each_chip_and_seed(kernels, [&](Bench&, const LaunchResult& result) {
    EXPECT_THAT(summaries_of(result.findings), testing::Contains(summary));
  });
}

Kernels with(Kernels kernels, const std::string& right, const std::string& wrong) {
  for (Code& code : kernels) {
    if (const size_t at = code.body.find(right); at != std::string::npos) {
      code.body.replace(at, right.size(), wrong);
      return kernels;
    }
  }
  throw std::logic_error("no kernel has " + right);
}

}  // namespace tilecheck::metal
