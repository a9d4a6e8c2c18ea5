#include "tensix/metal/noc_registers.hpp"

#include <fmt/format.h>

#include "tensix/metal/complaints.hpp"
#include "tensix/metal/transfers.hpp"

namespace tilecheck::metal {
namespace {

// A command buffer's words. "Target" is the far end of a read, an increment or an inline write,
// and the near end of any other write.
constexpr uint32_t kTarget = 0;
constexpr uint32_t kReturn = 3;
constexpr uint32_t kTag = 6;
constexpr uint32_t kControl = 7;
constexpr uint32_t kLength = 8;

// The bits of kControl.
constexpr uint32_t kAtomic = 1;
constexpr uint32_t kWrite = 1 << 1;
constexpr uint32_t kByteEnables = 1 << 2;
constexpr uint32_t kInline = 1 << 3;
constexpr uint32_t kAcknowledged = 1 << 4;
constexpr uint32_t kMulticast = 1 << 5;
constexpr uint32_t kLinked = 1 << 6;
constexpr uint32_t kStaticChannel = 1 << 7;
constexpr uint32_t kIncludesSender = 1 << 17;

constexpr uint32_t kFirstCounter = 0x200;
constexpr uint32_t kLoadsBeforeBarrier = 64;

/// Offsets in words.
struct RegisterMap {
  uint32_t buffer_shift;
  uint32_t data;
  uint32_t send;
  uint32_t node_id;
  uint32_t translated_id;
  uint32_t free_slots;
};

const RegisterMap& map_of(const LaunchState& launch) {
  static constexpr RegisterMap kWormhole{10, 9, 10, 11, 0x4e, 0};
  static constexpr RegisterMap kBlackhole{11, 10, 16, 17, 0x52, 25};
  return launch.memory.geometry().arch == Arch::blackhole ? kBlackhole : kWormhole;
}

using CommandBuffer = std::array<Word, 16>;

/// Reads a command out of its buffer.
class Decoder {
 public:
  Decoder(LaunchState& launch, Thread& thread, uint32_t noc, const CommandBuffer& words)
      : launch_(launch),
        thread_(thread),
        geometry_(launch.memory.geometry()),
        noc_(noc),
        words_(words),
        control_(value(kControl)) {}

  Command command() {
    const bool is_read = (control_ & (kAtomic | kWrite)) == 0;
    Command command{.noc = noc_,
                    .transaction = value(kTag) >> 10 & 15,
                    .is_posted = (control_ & kAcknowledged) == 0,
                    .is_linked = (control_ & kLinked) != 0,
                    .bytes = value(kLength)};
    if ((control_ & kStaticChannel) != 0) command.channel = 1 + noc_ * 8 + (control_ >> 13 & 7);
    if (is_read) {
      command.source = end_at(node_at(coordinates(kTarget)), kTarget);
      command.targets = {own_end(kReturn)};
    } else if ((control_ & (kAtomic | kInline)) != 0) {
      read_word_command(command);
    } else if ((control_ & kByteEnables) != 0) {
      give_up(launch_, thread_, "writes with byte enables, which has no model");
    } else {
      command.kind = Command::Kind::write;
      command.source = own_end(kTarget);
      command.targets = far_ends(kReturn);
    }
    if (command.bytes > geometry_.l1_bytes)
      fail("length", fmt::format("starts a transfer of {} bytes, which is more than all of L1.",
                                 command.bytes));
    return command;
  }

 private:
  uint32_t value(uint32_t index) {
    report_use(launch_, thread_, worst_of(words_[index].marks));
    return words_[index].value;
  }

  [[noreturn]] void fail(std::string_view cause, const std::string& what) {
    stop(launch_, finding_at(thread_, FindingKind::out_of_bounds, cause, what));
  }

  uint32_t coordinates(uint32_t end) {
    return geometry_.arch == Arch::blackhole ? value(end + 2) : value(end + 1) >> 4;
  }

  Node node_at(uint32_t coordinates) {
    if (const auto node = geometry_.node_at(coordinates, noc_)) return *node;
    fail("coordinates",
         fmt::format("starts a transfer with the NoC coordinates ({},{}), which no core has.",
                     coordinates & 63, coordinates >> 6 & 63));
  }

  Command::End end_at(Node node, uint32_t end) {
    const uint64_t high = value(end + 1) & (geometry_.arch == Arch::blackhole ? ~0U : 15);
    uint64_t address = high << 32 | value(end);
    Bank* bank = launch_.memory.bank_at(node, address);
    if (bank == nullptr)
      give_up(launch_, thread_, "reaches for another chip or the host, through the fabric or PCIe");
    if (bank->type == BufferType::l1 && address >> 24 == kFirstRegister >> 24)
      give_up(launch_, thread_, "reaches for another core's registers, which has no model");
    if (address >= bank->bytes)
      fail("address", fmt::format("starts a transfer at {:#x}, past the end of the memory of {}.",
                                  address, bank->name));
    return {bank, {static_cast<uint32_t>(address), 0, words_[end].base}};
  }

  Command::End own_end(uint32_t end) {
    const uint32_t address = value(end);
    if (address >= kFirstRegister)
      fail("address", fmt::format("gives the NoC {:#x}, which is no address in L1. A kernel's own "
                                  "variables cannot be sent or received.",
                                  address));
    return {&thread_.core.l1, words_[end]};
  }

  std::vector<Command::End> far_ends(uint32_t end) {
    const Node last = node_at(coordinates(end));
    if ((control_ & kMulticast) == 0) return {end_at(last, end)};
    std::vector<Command::End> ends;
    for (const Node node : geometry_.workers_between(node_at(coordinates(end) >> 12), last, noc_)) {
      if (node != thread_.core.plan.node || (control_ & kIncludesSender) != 0)
        ends.push_back(end_at(node, end));
    }
    return ends;
  }

  /// For these the length holds an opcode, or byte enables.
  void read_word_command(Command& command) {
    const uint32_t operands = std::exchange(command.bytes, 4);
    command.word = words_[map_of(launch_).data];
    command.targets = far_ends(kTarget);
    uint32_t offset = 4 * (operands & 3);
    if ((control_ & kAtomic) != 0) {
      if (operands >> 12 != 1) give_up(launch_, thread_, "uses a NoC atomic that has no model");
      command.kind = Command::Kind::increment;
      command.mask = (2U << (operands >> 2 & 31)) - 1;
    } else {
      command.kind = Command::Kind::inline_write;
      const uint32_t enables = (operands | operands >> 16) & 0xffff;
      offset = value(kTarget) & 12;
      command.mask = 0;
      for (uint32_t i = 0; i < 4; ++i)
        command.mask |= (enables >> (offset + i) & 1) * (0xffU << (8 * i));
      // Blackhole's enables span a wider word, and its API sends L1 no inline writes.
      if (geometry_.arch == Arch::blackhole) command.mask = ~0U;
    }
    for (Command::End& target : command.targets) {
      if (target.bank->type == BufferType::dram)
        fail("dram", "sends DRAM an increment or an inline write, which only L1 takes.");
      target.address.value = (target.address.value & ~15U) + offset;
    }
  }

  LaunchState& launch_;
  Thread& thread_;
  const Geometry& geometry_;
  uint32_t noc_;
  const CommandBuffer& words_;
  uint32_t control_;
};

struct CounterMeaning {
  std::vector<Awaited> kinds;
  /// It counts what is outstanding, and not what is done.
  std::optional<uint32_t> transaction{};
  /// It moves at the issue, and so tells nothing of the data.
  bool counts_issues = false;
};

const CounterMeaning& meaning_of(uint32_t counter) {
  static const auto meanings = [] {
    using enum Awaited;
    std::array<CounterMeaning, 64> all{};
    all[0] = {{atomics}};
    all[1] = {{acks}};
    all[2] = {{reads}};
    all[10] = {{sends}};
    all[11] = {{posted_sends}};
    all[5] = all[14] = {{reads}, {}, true};
    all[6] = all[15] = {{atomics}, {}, true};
    all[12] = {{sends}, {}, true};
    all[13] = {{posted_sends}, {}, true};
    for (uint32_t id = 0; id < 16; ++id) {
      all[16 + id] = {{reads, acks, atomics}, id};
      all[32 + id] = {{sends, posted_sends}, id};
    }
    return all;
  }();
  return meanings.at(counter);
}

uint32_t load_status(LaunchState& launch, Thread& thread, NocInterface& noc, uint32_t index) {
  const auto& [kinds, transaction, counts_issues] = meaning_of(index);
  const bool is_waiting = thread.polls_again();
  uint32_t value = 0;
  for (const Awaited kind : kinds) {
    NocInterface::Counter& counter = noc[kind];
    if (counts_issues) return counter.issued;
    if (is_waiting || ++counter.loads > kLoadsBeforeBarrier)
      await(launch, thread, noc, kind, transaction);
    if (counter.clock) thread.clock.join(*counter.clock);
    const size_t unseen =
        transaction ? counter.unseen_by_transaction[*transaction] : counter.unseen.size();
    if (unseen > 0) thread.watch.loads = 0;
    value += transaction ? unseen : counter.value;
  }
  return transaction ? std::min(value, 255U) : value;
}

}  // namespace

Word load_noc_register(LaunchState& launch, Thread& thread, uint32_t address) {
  const RegisterMap& map = map_of(launch);
  const Geometry& geometry = launch.memory.geometry();
  const uint32_t noc = address >> 16 & 1;
  const uint32_t word = (address & ((1U << map.buffer_shift) - 1)) / 4;
  if (const uint32_t counter = word - kFirstCounter / 4; counter < 64)
    return {load_status(launch, thread, thread.core.nocs[noc], counter)};
  if (word == map.node_id) return {geometry.untranslated(thread.core.plan.node, noc)};
  if (word == map.translated_id) return {geometry.translated(thread.core.plan.node)};
  if (word >= map.send) return {word == map.free_slots ? 0x1010'1010U : 0};
  return thread.commands[noc][address >> map.buffer_shift & 3][word];
}

void store_noc_register(LaunchState& launch, Thread& thread, uint32_t address, Word stored) {
  const RegisterMap& map = map_of(launch);
  const uint32_t noc = address >> 16 & 1;
  const uint32_t word = (address & ((1U << map.buffer_shift) - 1)) / 4;
  CommandBuffer& words = thread.commands[noc][address >> map.buffer_shift & 3];
  if (word < map.send) words[word] = stored;
  if (word == map.send && (stored.value & 1) != 0)
    issue(launch, thread, Decoder(launch, thread, noc, words).command());
}

std::string noc_wait_text(uint32_t address) {
  if ((address & 0x3ff) >= kFirstCounter + 8)
    return "waits at a barrier for a count that the NoC will never show";
  return "waits at a barrier for another number of acknowledgements than have come. Does each "
         "multicast give its true number of receivers?";
}

}  // namespace tilecheck::metal
