#pragma once

#include <gmock/gmock.h>

#include <span>
#include <string>
#include <vector>

#include "tensix/metal/launch.hpp"

namespace tilecheck::metal {

inline constexpr uint32_t kPage = 2048;
/// Of the input and of the output, which lie in the first DRAM bank.
inline constexpr uint32_t kTensorBytes = 8 * kPage;

/// The body of a `kernel_main`, over kernels/api.hpp. Its first line is line 1.
struct Code {
  std::string body;
  Role role = Role::brisc;
  /// Columns of the first row.
  std::vector<uint32_t> cores{0};
};

using Kernels = std::vector<Code>;

/// It is built only once.
KernelImage& image_of(const Code& code, Arch arch);

/// A chip with an input, an output, and two circular buffers of two pages on each core.
class Bench {
 public:
  explicit Bench(Arch arch = Arch::wormhole_b0, LaunchLimits limits = {});

  LaunchResult run(const Kernels& kernels, uint64_t seed = 1);

  std::span<uint32_t> input() { return words_at(kInput); }
  std::span<uint32_t> output() { return words_at(kOutput); }
  /// The worst mark among the output's first bytes.
  Mark output_mark(uint32_t bytes) { return worst_of(dram().marks + kOutput, bytes); }
  bool has_copied(uint32_t pages);
  const ChipMemory& memory() const { return memory_; }

 private:
  static constexpr uint32_t kInput = 0x10'0000;
  static constexpr uint32_t kOutput = kInput + kTensorBytes;

  Bank& dram() { return memory_.banks()[0]; }
  std::span<uint32_t> words_at(uint32_t address) {
    return {reinterpret_cast<uint32_t*>(dram().data + address), kTensorBytes / 4};
  }

  ChipMemory memory_;
  Launcher launcher_;
};

/// "KIND:CAUSE at LINE", and " and LINE" if there is another.
std::string summary_of(const Finding& finding);
std::vector<std::string> summaries_of(const std::vector<Finding>& findings);

/// These try ten seeds on each chip.
void expect_clean(const Kernels& kernels, uint32_t copied_pages);
void expect_finding(const Kernels& kernels, const testing::Matcher<std::string>& summary);

/// The kernels with one piece of text replaced, which must be there.
Kernels with(Kernels kernels, const std::string& right, const std::string& wrong = "");

}  // namespace tilecheck::metal
