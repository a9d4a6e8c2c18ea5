#include "tensix/metal/processor.hpp"

#include <bit>

namespace tilecheck::metal {
namespace {

constexpr uint8_t kReturnAddress = 1;
constexpr uint8_t kStackPointer = 2;

constexpr uint32_t mask_of(uint32_t bytes) { return ~0U >> (32 - 8 * bytes); }

[[gnu::always_inline]] inline uint32_t calculate(Opcode opcode, uint32_t a, uint32_t b) {
  const int64_t signed_a = static_cast<int32_t>(a);
  const int64_t signed_b = static_cast<int32_t>(b);
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::sll: return a << (b & 31);
    case Opcode::slt: return signed_a < signed_b ? 1 : 0;
    case Opcode::sltu: return a < b ? 1 : 0;
    case Opcode::xor_: return a ^ b;
    case Opcode::srl: return a >> (b & 31);
    case Opcode::sra: return signed_a >> (b & 31);
    case Opcode::or_: return a | b;
    case Opcode::and_: return a & b;
    case Opcode::mul: return a * b;
    case Opcode::mulh: return signed_a * signed_b >> 32;
    case Opcode::mulhsu: return signed_a * int64_t{b} >> 32;
    case Opcode::mulhu: return uint64_t{a} * b >> 32;
    case Opcode::div: return b == 0 ? -1 : signed_a / signed_b;
    case Opcode::divu: return b == 0 ? ~0U : a / b;
    case Opcode::rem: return b == 0 ? a : signed_a % signed_b;
    default: return b == 0 ? a : a % b;
  }
}

[[gnu::always_inline]] inline bool is_taken(Opcode opcode, uint32_t a, uint32_t b) {
  switch (opcode) {
    case Opcode::beq: return a == b;
    case Opcode::bne: return a != b;
    case Opcode::blt: return static_cast<int32_t>(a) < static_cast<int32_t>(b);
    case Opcode::bge: return static_cast<int32_t>(a) >= static_cast<int32_t>(b);
    case Opcode::bltu: return a < b;
    default: return a >= b;
  }
}

/// An address stays its buffer's when it is moved or aligned. A difference of two is nobody's.
uint32_t base_after(Opcode opcode, const Word& a, const Word& b) {
  if (a.base != 0 && b.base != 0) return 0;
  if (opcode == Opcode::sub) return a.base;
  const bool aligns = opcode == Opcode::and_ && (a.base != 0 ? b : a).value >> 20 == 0xfff;
  return opcode == Opcode::add || opcode == Opcode::or_ || aligns ? a.base | b.base : 0;
}

}  // namespace

void Processor::start(KernelImage& image) {
  std::fill(memory_.begin() + deepest_, memory_.end(), Word{});
  std::fill_n(memory_.begin(), data_words_, Word{});
  image_ = &image;
  deepest_ = memory_.size();
  data_words_ = image.data().size() / 4;
  for (size_t i = 0; i < data_words_; ++i) std::memcpy(&memory_[i].value, &image.data()[4 * i], 4);
  registers_ = {};
  registers_[kStackPointer].value = kPrivateBase + kPrivateBytes;
  pc_ = image.entry();
  calls_ = 0;
  executed_ = 0;
}

Stop Processor::run(uint64_t limit) {
  const Instruction* const code = image_->instructions().data();
  const size_t count = image_->instructions().size();
  uint8_t* const has_run = image_->executed().data();
  while (executed_ < limit) {
    const uint32_t index = std::rotr(pc_ - kTextBase, 2);
    if (index >= count) return Stop::wild_jump;
    const Instruction instruction = code[index];
    const Opcode opcode = instruction.opcode;
    const Word& a = registers_[instruction.rs1];
    const Word& b = registers_[instruction.rs2];
    has_run[index] |= kRan;
    ++executed_;
    if (opcode < Opcode::beq) {
      const uint32_t operand = b.value + instruction.immediate;
      Word result{calculate(opcode, a.value, operand)};
      if ((a.base | b.base) != 0) result.base = base_after(opcode, a, {operand, 0, b.base});
      if ((a.marks | b.marks) != 0) result.marks = marks_after(opcode, a, {operand, b.marks});
      registers_[instruction.rd] = result;
      pc_ += 4;
    } else if (opcode <= Opcode::bgeu) {
      if ((a.marks | b.marks) != 0) return Stop::doubt;
      const bool jumps = is_taken(opcode, a.value, b.value);
      has_run[index] |= jumps ? kJumped : kFellThrough;
      pc_ = jumps ? instruction.immediate : pc_ + 4;
    } else if (a.marks != 0) {
      return Stop::doubt;
    } else if (opcode <= Opcode::store) {
      const uint32_t address = a.value + instruction.immediate;
      if ((address & (instruction.bytes - 1)) != 0) return Stop::misaligned;
      if (opcode == Opcode::load) {
        if (!load_own(instruction, address)) return Stop::load;
      } else {
        if (address - kPrivateBase >= kPrivateBytes) return Stop::store;
        store_own(instruction, address - kPrivateBase);
      }
    } else if (opcode <= Opcode::jalr) {
      const uint32_t target = (a.value + instruction.immediate) & ~1U;
      if (target == pc_) return Stop::jump_to_itself;
      if (std::rotr(target - kTextBase, 2) >= count) return Stop::wild_jump;
      jump(instruction, target);
    } else if (opcode == Opcode::nop) {
      pc_ += 4;
    } else if (opcode == Opcode::ecall) {
      return Stop::service;
    } else {
      return opcode == Opcode::ebreak ? Stop::breakpoint : Stop::illegal_instruction;
    }
  }
  return Stop::out_of_time;
}

void Processor::jump(const Instruction& instruction, uint32_t target) {
  if (instruction.rd == kReturnAddress) {
    calls_ = image_->enter(site());
  } else if (instruction.rs1 == kReturnAddress) {
    calls_ = image_->leave(calls_);
  }
  registers_[instruction.rd] = {pc_ + 4};
  pc_ = target;
}

bool Processor::load_own(const Instruction& instruction, uint32_t address) {
  Word word;
  if (address - kPrivateBase < kPrivateBytes) {
    word = memory_[(address - kPrivateBase) / 4];
    word.value >>= 8 * (address & 3);
    word.marks >>= 8 * (address & 3);
  } else if (address - kTextBase < image_->text().size()) {
    std::memcpy(&word.value, &image_->text()[address - kTextBase], instruction.bytes);
  } else {
    return false;
  }
  finish_load(word);
  return true;
}

void Processor::finish_load(Word loaded) {
  const Instruction& load = instruction();
  if (load.bytes < 4) {
    const uint32_t mask = mask_of(load.bytes);
    loaded = {loaded.value & mask, loaded.marks & mask};
    if (load.is_signed) {
      loaded.marks |= on_every_byte(mark_of_byte(loaded.marks, load.bytes - 1)) & ~mask;
      if (loaded.value > mask / 2) loaded.value |= ~mask;
    }
  }
  registers_[load.rd] = loaded;
  pc_ += 4;
}

void Processor::store_own(const Instruction& instruction, uint32_t offset) {
  Word stored = registers_[instruction.rs2];
  Word& place = memory_[offset / 4];
  if (instruction.bytes < 4) {
    const uint32_t shift = 8 * (offset & 3);
    const uint32_t mask = mask_of(instruction.bytes) << shift;
    stored = {(place.value & ~mask) | (stored.value << shift & mask),
              (place.marks & ~mask) | (stored.marks << shift & mask)};
  }
  changes_ += place.value != stored.value ? 1 : 0;
  place = stored;
  if (offset / 4 >= data_words_) deepest_ = std::min<size_t>(deepest_, offset / 4);
  pc_ += 4;
}

Word Processor::address() const {
  Word word = registers_[instruction().rs1];
  word.value += instruction().immediate;
  return word;
}

std::string_view Processor::text_at(uint32_t address) const {
  const std::string_view text(reinterpret_cast<const char*>(image_->text().data()),
                              image_->text().size());
  const std::string_view rest = text.substr(std::min<size_t>(address - kTextBase, text.size()));
  return rest.substr(0, rest.find('\0'));
}

Mark Processor::doubtful_mark() const {
  const Instruction& at = instruction();
  return std::max(worst_of(registers_[at.rs1].marks),
                  at.is_branch() ? worst_of(registers_[at.rs2].marks) : kKnown);
}

void Processor::dismiss_doubt() {
  registers_[instruction().rs1].marks = 0;
  if (instruction().is_branch()) registers_[instruction().rs2].marks = 0;
}

}  // namespace tilecheck::metal
