#pragma once

#include <bitset>
#include <optional>
#include <utility>

#include "core/random.hpp"
#include "tensix/metal/host/pci.hpp"
#include "tensix/metal/host/programs.hpp"

namespace tilecheck::metal {

/// The chip of one process, as its host sees it. The host starts a launch's cores one by one, so
/// the launch runs only when the host next reads, or touches a tensor.
class Session {
 public:
  Session(Settings settings, const std::filesystem::path& root,
          const std::filesystem::path& metal_library);

  const Installation& installation() const { return installation_; }
  const Pci& pci() const { return pci_; }
  /// With no launch outstanding.
  ChipMemory& memory();

  void open();
  void read(uint64_t address, uint8_t* data, uint32_t bytes);
  void write(uint64_t address, const uint8_t* data, uint32_t bytes);

  /// Each launch from now on has a seed of its own that follows from this one.
  void set_seed(uint64_t seed) { seeds_ = Random(seed); }

  /// While it previews, a launch is only described: no kernel is built or run.
  void set_previewing(bool previews);

  // Only the host knows which of a tensor's bytes are elements and which are padding. So it can
  // read again with the bytes of one mark altered, and see whether any element changes.

  /// Events then go to this file too, and its reader decides which garbage has reached a result.
  /// An empty name ends that.
  void set_reader(std::string file);
  /// The marks that the host has read since the last call.
  std::bitset<256> take_marks_read() { return std::exchange(marks_read_, {}); }
  void alter(Mark mark) { altered_ = mark; }
  /// Adds the finding that garbage of this origin has reached a result.
  void blame(Mark mark);

 private:
  void tell(const nlohmann::json& event) const;
  void write_to(Node node, uint64_t address, const uint8_t* data, uint32_t bytes);
  void boot();
  void launch();
  /// Tells the host that their launch has ended.
  void acknowledge(const std::set<Node>& nodes);
  void describe(const std::set<Node>& nodes);
  void report(const Program& program, const LaunchResult& result);
  void watch_results(const Bank& bank, const Allocation& tensor, Span span, uint8_t* data);

  Settings settings_;
  Installation installation_;
  Builds builds_;
  ChipMemory memory_;
  Pci pci_;
  Launcher launcher_;
  Random seeds_;
  std::optional<Layout> layout_;
  Firmware firmware_;
  /// The words that may tell a core's firmware to start, which it answers once it has.
  std::vector<std::pair<Node, uint32_t>> starts_;
  std::set<Node> launched_;
  /// The pytest that made the last launch.
  std::string test_;
  std::string reader_;
  /// Garbage that an earlier finding accounts for.
  std::bitset<256> explained_;
  std::bitset<256> marks_read_;
  Mark altered_ = kKnown;
  bool previews_ = false;
  /// By the folder of a build.
  std::map<std::string, std::set<uint32_t>> traits_;
};

}  // namespace tilecheck::metal
