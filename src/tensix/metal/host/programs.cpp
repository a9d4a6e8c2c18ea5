#include "tensix/metal/host/programs.hpp"

#include "core/error.hpp"

namespace tilecheck::metal {
namespace {

/// Each Role's processor in the launch message. The compute threads are all enabled by the first.
constexpr std::array<uint32_t, kThreadsPerCore> kProcessors{0, 1, 2, 4};
constexpr uint32_t kFirstCompute = 2;
constexpr uint32_t kTokenHeadBytes = 64;

uint32_t half_at(const Bank& l1, uint32_t address) { return l1.word_at(address) & 0xffff; }

std::array<std::string, kThreadsPerCore> folders_on(const Layout& layout, const Bank& l1) {
  std::array<std::string, kThreadsPerCore> folders;
  for (size_t role = 0; role < kThreadsPerCore; ++role) {
    if ((l1.word_at(layout.enables) >> std::min(kProcessors[role], kFirstCompute) & 1) == 0)
      continue;
    const uint32_t text =
        l1.word_at(layout.config_base) + l1.word_at(layout.text_offsets + 4 * kProcessors[role]);
    folders[role] = token_in(l1, {text, kTokenHeadBytes});
    if (folders[role].empty())
      throw HarnessError("a kernel was launched that our stand-in for the compiler did not build");
  }
  return folders;
}

void add_buffer(const Bank& l1, const LocalBuffer& buffer, std::vector<LocalBuffer>& buffers) {
  if (buffer.bytes > 0 && uint64_t{buffer.address} + buffer.bytes <= l1.bytes)
    buffers.push_back(buffer);
}

std::vector<LocalBuffer> circular_buffers_on(const Layout& layout, const Bank& l1, uint32_t most) {
  const uint32_t table = l1.word_at(layout.config_base) + half_at(l1, layout.buffer_offset);
  std::vector<LocalBuffer> buffers;
  for (uint32_t id = 0; id < most; ++id) {
    if ((l1.word_at(layout.buffer_mask + id / 32 * 4) >> id % 32 & 1) == 0) continue;
    const uint32_t entry = table + 4 * id * layout.words_per_buffer;
    add_buffer(l1, {{l1.word_at(entry), l1.word_at(entry + 4)}, id, l1.word_at(entry + 8)},
               buffers);
  }
  return buffers;
}

}  // namespace

std::string token_in(const Bank& l1, Span range) {
  const std::string_view all(reinterpret_cast<const char*>(l1.data), l1.bytes);
  const size_t at = all.substr(0, range.end()).find(kTokenStart, range.address);
  if (at == std::string::npos) return "";
  const std::string_view name = all.substr(at + kTokenStart.size(), kTokenNameBytes);
  return std::string(name.substr(0, name.find_last_not_of(" \n") + 1));
}

Firmware read_firmware(const Layout& layout, const Bank& l1, ChipMemory& memory) {
  // NoC 0's coordinates come first in each table, and then NoC 1's.
  const uint32_t l1_table = layout.bank_tables + 4 * layout.dram_banks;
  const uint32_t dram_offsets = l1_table + 4 * layout.l1_banks;
  const uint32_t shift = memory.geometry().arch == Arch::blackhole ? 0 : 4;
  const auto set_turns = [&](uint32_t table, uint32_t count, bool has_offsets) {
    std::vector<Bank*> banks(count);
    for (uint32_t i = 0; i < count; ++i) {
      uint64_t offset = has_offsets ? l1.word_at(dram_offsets + 4 * i) : 0;
      const auto node = memory.geometry().node_at(half_at(l1, table + 2 * i) >> shift, 0);
      banks[i] = node ? memory.bank_at(*node, offset) : nullptr;
      if (banks[i] == nullptr)
        throw HarnessError("this release's table of banks has a form that is not known");
    }
    memory.set_turns(banks);
  };
  set_turns(layout.bank_tables, layout.dram_banks, true);
  set_turns(l1_table, layout.l1_banks, false);

  // Blackhole's API stages inline writes between here and the mailboxes.
  constexpr uint32_t kStaging = 16;
  return {
      .arguments = {layout.firmware_end, l1.word_at(layout.unreserved_start) - layout.firmware_end},
      .writable = {{layout.noc_counters, layout.noc_counter_bytes},
                   {kStaging, layout.mailboxes - kStaging}},
      .pushes_register = layout.pushes_register,
      .pops_register = layout.pops_register,
      .boot_l1 = {l1.data, l1.data + kBootL1Bytes}};
}

std::set<std::string> folders_of(const Layout& layout, const std::set<Node>& nodes,
                                 ChipMemory& memory) {
  std::set<std::string> distinct;
  for (const Node node : nodes) {
    const auto folders = folders_on(layout, *memory.l1_of(node));
    distinct.insert(folders.begin(), folders.end());
  }
  distinct.erase("");
  return distinct;
}

Program read_program(const Layout& layout, const std::set<Node>& nodes, ChipMemory& memory,
                     Builds& builds) {
  builds.ensure(folders_of(layout, nodes, memory));

  Program program;
  const uint32_t most_buffers = memory.geometry().circular_buffers;
  bool has_remote_buffers = false;
  for (const Node node : nodes) {
    const Bank& l1 = *memory.l1_of(node);
    const auto own_folders = folders_on(layout, l1);
    CorePlan& core = program.cores.emplace_back(
        CorePlan{node, {}, circular_buffers_on(layout, l1, most_buffers)});
    for (size_t role = 0; role < kThreadsPerCore; ++role) {
      if (own_folders[role].empty()) continue;
      Build& build = builds[own_folders[role]];
      program.builds.insert(&build);
      core.kernels[role] = build.image.get();
      core.hides_arithmetic |= build.hides_arithmetic;
      has_remote_buffers |= l1.data[layout.first_remote_buffer] < most_buffers;
      const uint32_t common = l1.word_at(layout.config_base) +
                              half_at(l1, layout.argument_offsets + 4 * kProcessors[role] + 2);
      for (const auto [argument, bytes] : build.scratchpads)
        add_buffer(l1, {{l1.word_at(common + 4 * argument), bytes}}, core.buffers);
    }
  }
  for (const Build* build : program.builds) {
    if (!build->image) {
      program.unchecked.push_back({build->source, build->error});
    } else if (has_remote_buffers) {
      program.unchecked.push_back(
          {build->source, "its program has a global circular buffer, which has no model"});
    }
  }
  return program;
}

}  // namespace tilecheck::metal
