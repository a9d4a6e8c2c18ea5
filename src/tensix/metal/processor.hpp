#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tensix/metal/kernel_image.hpp"

namespace tilecheck::metal {

/// Why a processor stopped. Its instruction is then not done, but for `out_of_time`.
enum class Stop : uint8_t {
  out_of_time,
  /// Of anything but its own memory and constants. See `address`.
  load,
  store,
  service,
  /// A branch, jump or address depends on a value that is not known. See `doubtful_mark`.
  doubt,
  misaligned,
  jump_to_itself,
  wild_jump,
  illegal_instruction,
  breakpoint,
};

/// One RISC-V core of a Tensix, with its private memory.
class Processor {
 public:
  Processor() : memory_(kPrivateBytes / 4) {}

  /// The image must outlive the run.
  void start(KernelImage& image);
  /// Runs until it needs the chip, or `executed()` reaches `limit`.
  Stop run(uint64_t limit);

  KernelImage& image() const { return *image_; }
  Site site() const { return {calls_, pc_}; }
  uint64_t executed() const { return executed_; }
  /// Counts the stores that changed its private memory.
  uint64_t changes() const { return changes_; }
  const std::array<Word, 33>& registers() const { return registers_; }

  const Instruction& instruction() const { return image_->instructions()[(pc_ - kTextBase) / 4]; }
  Word address() const;
  Word stored_word() const { return registers_[instruction().rs2]; }
  void finish_load(Word loaded);
  /// Ends a store or a service.
  void step_over() { pc_ += 4; }

  Service service() const { return static_cast<Service>(registers_[17].value); }
  Word& argument(size_t index) { return registers_[10 + index]; }
  /// The constant string at an address, or nothing.
  std::string_view text_at(uint32_t address) const;

  Mark doubtful_mark() const;
  /// Lets the instruction go on with the values that it has.
  void dismiss_doubt();

 private:
  bool load_own(const Instruction& instruction, uint32_t address);
  void store_own(const Instruction& instruction, uint32_t offset);
  void jump(const Instruction& instruction, uint32_t target);

  KernelImage* image_ = nullptr;
  std::array<Word, 33> registers_{};
  uint32_t pc_ = 0;
  uint32_t calls_ = 0;
  uint64_t executed_ = 0;
  uint64_t changes_ = 0;
  std::vector<Word> memory_;
  /// The stack's deepest word so far. The next run clears only what this one used.
  size_t deepest_ = kPrivateBytes / 4;
  size_t data_words_ = 0;
};

}  // namespace tilecheck::metal
