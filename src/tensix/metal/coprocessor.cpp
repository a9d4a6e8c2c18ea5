#include "tensix/metal/coprocessor.hpp"

#include <fmt/format.h>

#include <cctype>

#include "tensix/metal/accesses.hpp"
#include "tensix/metal/complaints.hpp"

namespace tilecheck::metal {
namespace {

/// The destination registers hold two sections at most. Unpack can run somewhat ahead of math.
constexpr size_t kMostSections = 2;
constexpr size_t kSectionsOfSlack = 2;
constexpr size_t kMostUnpacked = 1 << 12;
constexpr uint32_t kMostTileBytes = 1 << 13;

constexpr uint32_t kMathMailbox = 2;
constexpr uint32_t kMathPackSemaphore = 1 << 1;

Coprocessor& coprocessor_of(CoreState& core) {
  if (!core.coprocessor) core.coprocessor = std::make_unique<Coprocessor>();
  return *core.coprocessor;
}

bool has_ended(const Thread* thread) {
  return thread == nullptr || thread->status == Thread::Status::done;
}

enum class Note : uint8_t { harmless, acquire, commit, arithmetic, unseen_pack };

std::string_view called_in(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of("( "), text.size()));
  return text.substr(0, text.find_first_of("(<"));
}

/// Anything that is not known to leave the values alone is taken to change them.
Note meaning_of_note(std::string_view text, Role role) {
  std::string name(called_in(text));
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  const auto has = [&](auto... parts) { return ((name.find(parts) != std::string::npos) || ...); };
  if (has("math_wait_for_dest_available")) return Note::acquire;
  if (has("math_dest_section_done")) return Note::commit;
  const bool is_one_call = text.find(';') + 1 == 0 || text.find(';') + 1 == text.size();
  if (is_one_call &&
      has("init", "config", "remap", "dummy", "mailbox_read", "dest_available", "dest_section_done",
          "fp32_dest_acc", "assert", "mask_clear", "row_end", "restore"))
    return Note::harmless;
  return role == Role::pack && !has("sfpu", "math") ? Note::unseen_pack : Note::arithmetic;
}

/// One thread's call.
class Call {
 public:
  Call(LaunchState& launch, Thread& thread)
      : launch_(launch), thread_(thread), core_(thread.core), state_(coprocessor_of(core_)) {}

  bool serve() {
    switch (thread_.processor.service()) {
      case Service::note: return note();
      case Service::unpack: unpack(); return true;
      case Service::unpack_operand:
        check_read(launch_, thread_, core_.l1, address(), std::max(argument(2), 1U),
                   immediate_access(launch_, thread_, AccessKind::unpack));
        return true;
      case Service::untilize: untilize(); return true;
      case Service::copy: copy(); return true;
      case Service::transpose:
        register_at(0) =
            transposed_tile(register_at(0), kTransposeFaces | (argument(1) != 0 ? kSwapFaces : 0));
        return true;
      case Service::fill:
        register_at(0) = filled_tile(thread_.processor.argument(1), argument(2));
        return true;
      case Service::select:
        register_at(3) = selected_tile(register_at(0), register_at(1), register_at(2));
        return true;
      case Service::wait_for_math: return wait_for_math(thread_);
      case Service::release_registers: return release();
      case Service::pack_tile:
      case Service::pack_rows: return pack();
      default: give_up(launch_, thread_, "makes a system call, which has no model");
    }
  }

  static bool wait_for_math(Thread& thread) {
    Coprocessor& state = coprocessor_of(thread.core);
    if (state.sections.empty()) return false;
    thread.clock.join(state.sections.front().clock);
    return state.pack_has_waited = true;
  }

 private:
  uint32_t argument(size_t index) {
    const Word word = thread_.processor.argument(index);
    report_use(launch_, thread_, worst_of(word.marks));
    return word.value;
  }

  SharedTile& register_at(size_t index) {
    return state_.registers[argument(index) % state_.registers.size()];
  }

  /// Held to its circular buffer, unless the kernel has pointed that at other memory.
  Word address(uint32_t offset = 0) {
    const LocalBuffer* buffer = core_.circular_buffer(argument(0));
    const bool is_near = buffer != nullptr && thread_.processor.argument(6).value != 0;
    return {argument(1) + offset, 0, is_near ? buffer->address : 0};
  }

  bool note() {
    const std::string_view text = thread_.processor.text_at(argument(0));
    switch (meaning_of_note(text, thread_.role())) {
      case Note::acquire: return state_.sections.size() < kMostSections + kSectionsOfSlack;
      case Note::commit:
        if (core_.plan.hides_arithmetic) state_.registers = {};
        state_.sections.push_back({std::exchange(state_.registers, {}), thread_.release()});
        thread_.communicate();
        core_.wake();
        return true;
      case Note::arithmetic:
        if (thread_.role() != Role::pack) {
          state_.registers = {};
          state_.unpacked.clear();
        } else if (math_is_ahead()) {
          if (!state_.sections.empty()) state_.sections.front().tiles = {};
        } else {
          return false;
        }
        return true;
      case Note::unseen_pack: pack_unseen(text); return true;
      default: return true;
    }
  }

  void pack_unseen(std::string_view text) {
    state_.packs_unseen = true;
    if (!is_news(launch_, FindingKind::unjudged, thread_)) return;
    launch_.result.warnings.push_back(
        finding_at(thread_, FindingKind::unjudged, "pack",
                   fmt::format("calls {}, which has no model. What it writes is not checked.",
                               called_in(text))));
  }

  void unpack() {
    const uint32_t bytes = std::clamp(argument(2), 1U, kMostTileBytes);
    const uint32_t stride = argument(4);
    const AccessId access = immediate_access(launch_, thread_, AccessKind::unpack);
    MarkedBytes tile(bytes);
    if (stride == 0) {
      // Where pages are smaller than a tile, the rest is the next page's, and is not used.
      const LocalBuffer* buffer = core_.circular_buffer(argument(0));
      const CheckedRead read = check_read(launch_, thread_, core_.l1, address(), bytes, 0);
      const uint32_t page = buffer != nullptr ? buffer->bytes / std::max(buffer->pages, 1U) : bytes;
      check_for_races(launch_, thread_, core_.l1,
                      {read.in_bounds.address, std::min(read.in_bounds.bytes, page)}, access);
      read.copy_to(launch_, tile.data.data(), tile.marks.data());
    } else if (const uint32_t row = kTileSide * element_bytes_of(argument(3)); row != 0) {
      for (uint32_t i = 0; i < bytes / row; ++i) {
        check_read(launch_, thread_, core_.l1, address(i * stride), row, access)
            .copy_to(launch_, &tile.data[i * row], &tile.marks[i * row]);
      }
    }
    if (state_.unpacked.size() == kMostUnpacked) state_.unpacked.clear();
    state_.unpacked.push_back(
        transposed_tile(unpacked_tile(tile, argument(3), stride != 0), argument(5)));
  }

  void untilize() {
    const auto first =
        state_.unpacked.end() - std::min<size_t>(argument(0), state_.unpacked.size());
    std::ranges::copy(untilized_tiles(std::vector(first, state_.unpacked.end())), first);
  }

  void copy() {
    for (uint32_t i = 0; i < std::min<size_t>(argument(1), state_.registers.size()); ++i) {
      SharedTile& tile = state_.registers[(argument(0) + i) % state_.registers.size()];
      tile = nullptr;
      if (state_.unpacked.empty()) continue;
      tile = std::move(state_.unpacked.front());
      state_.unpacked.pop_front();
    }
  }

  /// Whether pack can go on without a choice of schedule deciding what it sees.
  bool math_is_ahead() const {
    return !state_.sections.empty() || has_ended(core_.threads[static_cast<size_t>(Role::unpack)]);
  }

  bool release() {
    if (!math_is_ahead()) return false;
    if (!state_.sections.empty()) state_.sections.pop_front();
    state_.pack_has_waited = false;
    thread_.communicate();
    core_.wake();
    return true;
  }

  bool pack() {
    if (!state_.pack_has_waited && is_news(launch_, FindingKind::missing_barrier, thread_)) {
      report(launch_, finding_at(thread_, FindingKind::missing_barrier, "pack",
                                 "packs the destination registers without waiting for math. No "
                                 "tile_regs_wait comes before it."));
    }
    if (!math_is_ahead()) return false;
    const bool has_section = wait_for_math(thread_);
    const uint32_t form = argument(3);
    const SharedTile tile =
        has_section ? state_.sections.front().tiles[argument(4) % state_.registers.size()]
                    : nullptr;
    if (thread_.processor.service() == Service::pack_tile) {
      write(0, packed_tile(tile, form, std::min(argument(2), kMostTileBytes)));
      return true;
    }
    for (uint32_t row = 0; row < std::min(argument(5) >> 16, kTileSide); ++row)
      write(row * argument(2), packed_row(tile, form, row, argument(5) & 0xff));
    return true;
  }

  void write(uint32_t offset, const MarkedBytes& bytes) {
    if (bytes.data.empty()) return;
    const Word place = address(offset);
    const uint32_t count = check_write(launch_, thread_, core_.l1, place, bytes.data.size(),
                                       immediate_access(launch_, thread_, AccessKind::pack));
    std::memcpy(core_.l1.data + place.value, bytes.data.data(), count);
    std::memcpy(core_.l1.marks + place.value, bytes.marks.data(), count);
  }

  LaunchState& launch_;
  Thread& thread_;
  CoreState& core_;
  Coprocessor& state_;
};

/// The chip numbers its mailboxes BRISC, unpack, math, pack.
uint32_t own_mailbox(const Thread& thread) {
  return thread.role() == Role::unpack ? 1 : thread.role() == Role::pack ? 3 : 0;
}

}  // namespace

bool serve_compute(LaunchState& launch, Thread& thread) { return Call(launch, thread).serve(); }

bool push_tensix_instruction(Thread& thread, uint32_t instruction) {
  constexpr uint32_t kPost = 0xa4;
  constexpr uint32_t kGet = 0xa5;
  constexpr uint32_t kWait = 0xa6;
  const uint32_t opcode = instruction >> 24;
  const uint32_t semaphores = instruction >> 2 & 0xff;
  const bool waits_while_zero = opcode == kWait && (instruction & 1) != 0;
  if (opcode < kPost || opcode > kWait) return true;
  // What math posts is not seen, so only pack's posts to unpack are followed.
  std::deque<Clock>& posts = coprocessor_of(thread.core).posts[semaphores];
  if (thread.role() == Role::pack) {
    if (semaphores == kMathPackSemaphore) return !waits_while_zero || Call::wait_for_math(thread);
    if (opcode == kPost) posts.push_back(thread.release());
    thread.core.wake();
  } else if (waits_while_zero) {
    if (posts.empty()) return false;
    thread.clock.join(posts.front());
  } else if (opcode == kGet && !posts.empty()) {
    posts.pop_front();
  }
  return true;
}

std::optional<Word> read_mailbox(Thread& thread, uint32_t address) {
  const uint32_t sender = address >> 12 & 3;
  if (sender == kMathMailbox) return Word{0, on_every_byte(kUnknown)};
  auto& messages = coprocessor_of(thread.core).mailboxes[{sender, own_mailbox(thread)}];
  if (messages.empty()) return std::nullopt;
  const Coprocessor::Message message = std::move(messages.front());
  messages.pop_front();
  thread.clock.join(message.clock);
  thread.watch.loads = 0;
  return message.word;
}

void write_mailbox(Thread& thread, uint32_t address, Word word) {
  const uint32_t receiver = address >> 12 & 3;
  if (receiver == kMathMailbox) return;
  coprocessor_of(thread.core)
      .mailboxes[{own_mailbox(thread), receiver}]
      .push_back({word, thread.release()});
  thread.communicate();
  thread.core.wake();
}

void check_coprocessor_at_end(LaunchState& launch, const CoreState& core) {
  if (!core.coprocessor || core.coprocessor->sections.size() <= kMostSections) return;
  report(launch,
         finding_at(*core.threads[static_cast<size_t>(Role::unpack)], FindingKind::deadlock,
                    "registers",
                    "leaves math waiting for destination registers that pack never releases."));
}

}  // namespace tilecheck::metal
