#include "tensix/metal/kernel_image.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <libelf.h>

#include <filesystem>
#include <map>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/random.hpp"

namespace tilecheck::metal {
namespace {

constexpr int64_t kMostElfBytes = 256 << 20;
constexpr size_t kLongestPoll = 12;

using OpenElf = std::unique_ptr<Elf, decltype(&elf_end)>;

OpenElf open_elf(std::string& bytes) {
  elf_version(EV_CURRENT);
  return {elf_memory(bytes.data(), bytes.size()), elf_end};
}

size_t index_of(uint64_t pc) { return (pc - kTextBase) / 4; }

Dwarf_Word attribute_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

}  // namespace

/// For each instruction, its line and those of the calls that it was inlined at.
class KernelImage::LineTable {
 public:
  struct Frame {
    const std::string* file = nullptr;
    int line = 0;
    size_t caller = 0;
  };

  LineTable(std::string elf, size_t instructions) : innermost_(instructions) {
    const OpenElf file = open_elf(elf);
    const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
        dwarf_begin_elf(file.get(), DWARF_C_READ, nullptr), dwarf_end);
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root;
    while (dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
      Dwarf_Files* files = nullptr;
      if (dwarf_getsrcfiles(&root, &files, nullptr) == 0) read_calls(root, files, 0);
      read_lines(root);
    }
  }

  template <class Visitor>
  void for_each_frame(size_t instruction, const Visitor& visit) const {
    for (Frame frame = innermost_.at(instruction);; frame = calls_[frame.caller]) {
      if (frame.file != nullptr && frame.line != 0) visit(*frame.file, frame.line);
      if (frame.caller == 0) return;
    }
  }

 private:
  const std::string* real_path(const char* name) {
    if (name == nullptr) return nullptr;
    const auto [found, is_new] = paths_.try_emplace(name);
    if (std::error_code ignored; is_new)
      found->second = std::filesystem::weakly_canonical(name, ignored);
    return &found->second;
  }

  /// Code that the linker dropped has addresses outside the text.
  template <class Visitor>
  void for_each_between(Dwarf_Addr begin, Dwarf_Addr end, const Visitor& visit) {
    if (begin < kTextBase) return;
    for (size_t i = index_of(begin); i < std::min(index_of(end), innermost_.size()); ++i)
      visit(innermost_[i]);
  }

  void read_calls(Dwarf_Die& parent, Dwarf_Files* files, size_t caller) {
    Dwarf_Die entry;
    for (int end = dwarf_child(&parent, &entry); end == 0; end = dwarf_siblingof(&entry, &entry)) {
      if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine) {
        read_calls(entry, files, caller);
        continue;
      }
      const size_t call = calls_.size();
      const char* file =
          dwarf_filesrc(files, attribute_of(entry, DW_AT_call_file), nullptr, nullptr);
      calls_.push_back(
          {real_path(file), static_cast<int>(attribute_of(entry, DW_AT_call_line)), caller});
      Dwarf_Addr base = 0;
      Dwarf_Addr begin = 0;
      Dwarf_Addr past = 0;
      for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &begin, &past)) > 0;)
        for_each_between(begin, past, [&](Frame& frame) { frame.caller = call; });
      read_calls(entry, files, call);
    }
  }

  void read_lines(Dwarf_Die& root) {
    Dwarf_Lines* rows = nullptr;
    size_t count = 0;
    if (dwarf_getsrclines(&root, &rows, &count) != 0) return;
    for (size_t i = 0; i + 1 < count; ++i) {
      Dwarf_Line* row = dwarf_onesrcline(rows, i);
      Dwarf_Addr begin = 0;
      Dwarf_Addr past = 0;
      int line = 0;
      dwarf_lineaddr(row, &begin);
      dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &past);
      dwarf_lineno(row, &line);
      for_each_between(begin, past, [&](Frame& frame) {
        frame.file = real_path(dwarf_linesrc(row, nullptr, nullptr));
        frame.line = line;
      });
    }
  }

  std::map<std::string, std::string, std::less<>> paths_;
  std::vector<Frame> calls_{Frame{}};
  std::vector<Frame> innermost_;
};

KernelImage::KernelImage(const std::string& elf_path, std::string source)
    : elf_(read_file(elf_path, kMostElfBytes)), source_(std::move(source)) {
  const OpenElf elf = open_elf(elf_);
  const Elf32_Ehdr* header = elf32_getehdr(elf.get());
  const Elf32_Phdr* segments = elf32_getphdr(elf.get());
  if (header == nullptr || segments == nullptr) throw HarnessError(elf_path + " is damaged");
  entry_ = header->e_entry;
  for (const Elf32_Phdr& segment : std::span(segments, header->e_phnum)) {
    if (segment.p_type != PT_LOAD || segment.p_memsz == 0) continue;
    if (segment.p_vaddr != kTextBase && segment.p_memsz > kPrivateBytes / 2)
      throw HarnessError("its variables are far larger than a processor's private memory");
    std::vector<uint8_t>& memory = segment.p_vaddr == kTextBase ? text_ : data_;
    const std::string bytes = elf_.substr(segment.p_offset, segment.p_filesz);
    memory.assign(bytes.begin(), bytes.end());
    memory.resize((segment.p_memsz + 3) & ~3U);
  }
  decode_text();
}

KernelImage::KernelImage(const std::vector<uint32_t>& code)
    : entry_(kTextBase), text_(4 * code.size()) {
  std::memcpy(text_.data(), code.data(), text_.size());
  decode_text();
}

void KernelImage::decode_text() {
  instructions_.resize(text_.size() / 4);
  for (size_t i = 0; i < instructions_.size(); ++i) {
    uint32_t word = 0;
    std::memcpy(&word, &text_[4 * i], 4);
    instructions_[i] = decode(word, kTextBase + 4 * i);
  }
  executed_.resize(instructions_.size());
}

KernelImage::~KernelImage() = default;

bool KernelImage::is_poll(uint32_t pc) const {
  const size_t load = index_of(pc);
  const auto is_harmless = [&](const Instruction& instruction) {
    return instruction.opcode != Opcode::store && instruction.opcode != Opcode::jalr &&
           instruction.rd != instructions_[load].rs1;
  };
  for (size_t last = load; last < std::min(load + kLongestPoll, instructions_.size()); ++last) {
    const Instruction& instruction = instructions_[last];
    if (!is_harmless(instruction)) return false;
    const size_t first = index_of(instruction.immediate);
    const bool jumps = instruction.is_branch() || instruction.opcode == Opcode::jal;
    if (jumps && first <= load && first + kLongestPoll > load)
      return std::all_of(&instructions_[first], &instructions_[load], is_harmless);
  }
  return false;
}

uint32_t KernelImage::enter(Site site) {
  const auto [found, is_new] =
      callees_.try_emplace(uint64_t{site.calls} << 32 | site.pc, callers_.size());
  if (is_new) callers_.push_back(site);
  return found->second;
}

const KernelImage::LineTable& KernelImage::lines() const {
  if (!lines_) lines_ = std::make_unique<LineTable>(elf_, instructions_.size());
  return *lines_;
}

std::vector<SourceLine> KernelImage::stack_at(Site site) const {
  std::vector<SourceLine> stack;
  for (;; site = callers_[site.calls]) {
    if (index_of(site.pc) < instructions_.size()) {
      lines().for_each_frame(index_of(site.pc), [&](const std::string& file, int line) {
        stack.push_back({file, line});
      });
    }
    if (site.calls == 0) return stack;
  }
}

std::set<uint32_t> KernelImage::edges() const {
  const auto name = [](std::string_view path) {
    return stable_hash(path.substr(path.rfind('/') + 1));
  };
  std::set<uint32_t> found{static_cast<uint32_t>(name(source_))};
  for (size_t i = 0; i < instructions_.size(); ++i) {
    if (executed_[i] <= kRan) continue;
    uint64_t place = name(source_);
    lines().for_each_frame(i, [&](const std::string& file, int line) {
      place = random_word(place + name(file), line);
    });
    for (const uint8_t way : {kJumped, kFellThrough}) {
      if ((executed_[i] & way) != 0) found.insert(random_word(place, way));
    }
  }
  return found;
}

std::set<int> KernelImage::own_lines(bool only_executed) const {
  std::set<int> found;
  for (size_t i = 0; i < instructions_.size(); ++i) {
    if (only_executed && executed_[i] == 0) continue;
    lines().for_each_frame(i, [&](const std::string& file, int line) {
      if (file == source_) found.insert(line);
    });
  }
  return found;
}

}  // namespace tilecheck::metal
