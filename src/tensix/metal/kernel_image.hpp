#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensix/metal/instruction.hpp"
#include "tensix/metal/runtime/services.hpp"

namespace tilecheck::metal {

/// An instruction, with the calls that led to it.
struct Site {
  /// 0 is the entry point's own.
  uint32_t calls = 0;
  uint32_t pc = 0;
  auto operator<=>(const Site&) const = default;
};

struct SourceLine {
  std::string file;
  int line = 0;
};

enum ExecutionBits : uint8_t { kRan = 1, kJumped = 2, kFellThrough = 4 };

/// A kernel that is built for RV32IM.
class KernelImage {
 public:
  /// `source` is the kernel's own file. Throws HarnessError.
  KernelImage(const std::string& elf_path, std::string source);
  /// Bare instructions, with no lines.
  explicit KernelImage(const std::vector<uint32_t>& code);
  ~KernelImage();

  const std::string& source() const { return source_; }
  uint32_t entry() const { return entry_; }
  /// Code and constants, from kTextBase.
  const std::vector<uint8_t>& text() const { return text_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }
  /// The start of a processor's private memory.
  const std::vector<uint8_t>& data() const { return data_; }
  /// The ExecutionBits of each instruction, over all runs.
  std::vector<uint8_t>& executed() { return executed_; }

  /// Whether the load at `pc` is repeated, with no store between, until it sees a certain value.
  bool is_poll(uint32_t pc) const;

  /// The `calls` of the code that the instruction at `site` calls.
  uint32_t enter(Site site);
  uint32_t leave(uint32_t calls) const { return callers_[calls].calls; }

  /// The lines that are running at a site, with those of inlined calls, innermost first.
  std::vector<SourceLine> stack_at(Site site) const;
  /// The lines of `source()` that have code, or only those that have run.
  std::set<int> own_lines(bool only_executed) const;
  /// A number for each way that a branch has gone, and for having started. It comes of the source
  /// lines, so other builds of the kernel have the same.
  std::set<uint32_t> edges() const;

 private:
  class LineTable;
  const LineTable& lines() const;
  void decode_text();

  std::string elf_;
  std::string source_;
  uint32_t entry_ = 0;
  std::vector<uint8_t> text_;
  std::vector<uint8_t> data_;
  std::vector<Instruction> instructions_;
  std::vector<uint8_t> executed_;
  std::vector<Site> callers_{Site{}};
  std::unordered_map<uint64_t, uint32_t> callees_;
  mutable std::unique_ptr<LineTable> lines_;
};

}  // namespace tilecheck::metal
