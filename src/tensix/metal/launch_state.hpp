#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/random.hpp"
#include "tensix/metal/history.hpp"
#include "tensix/metal/launch.hpp"
#include "tensix/metal/tiles.hpp"

namespace tilecheck::metal {

inline constexpr uint32_t kFirstRegister = 0xff00'0000;

struct CoreState;

/// The addresses that an access may reach.
struct Bounds : Span {
  enum class Owner : uint8_t { nobody, firmware, buffer, tensor };
  Owner owner = Owner::nobody;
  const LocalBuffer* buffer = nullptr;

  uint32_t room_from(uint32_t place) const { return holds(place) ? end() - place : 0; }
};

/// Notices a thread that comes back to the same load with nothing changed.
struct SpinWatch {
  uint64_t loads = 0;
  uint64_t changes = 0;
  uint32_t pc = 0;
  std::array<uint32_t, 32> registers{};
};

struct Thread {
  enum class Status : uint8_t { running, ready, parked, done };

  uint32_t id;
  CoreState& core;
  Processor& processor;
  Clock clock;
  Status status = Status::running;
  SpinWatch watch{};
  /// The last load of a counter, and how many instructions had run then.
  Site polled_site{};
  uint64_t polled_at = 0;
  uint64_t communications = 0;
  uint64_t communicated_at = 0;
  /// The command buffers of both NoCs.
  std::array<std::array<std::array<Word, 16>, 4>, 2> commands{};
  /// So that a loop over elements makes one record for each of its instructions.
  std::array<AccessId, 16> recent_accesses{};
  Bounds recent_bounds{};
  uint32_t recent_base = 0;
  /// What the kernel said that it is about to wait for, or 0.
  uint32_t expected_pages = 0;
  /// A bit for each circular buffer that it has read.
  uint64_t buffers_read = 0;

  Role role() const { return static_cast<Role>(id % kThreadsPerCore); }
  Moment now() const { return {id, clock.epoch_of(id)}; }
  Clock release() {
    Clock released = clock;
    clock.tick(id);
    return released;
  }
  /// Call it at each load of a counter. True if the thread has only looped since its last.
  bool polls_again();
  void communicate() {
    ++communications;
    communicated_at = processor.executed();
  }
};

/// The packets of one thread's channel that have landed in one core, in order.
struct Arrivals {
  struct Packet {
    AccessId source;
    AccessId target;
  };
  std::vector<Packet> packets;
  /// How many each thread of the core knows to have landed.
  std::array<size_t, kThreadsPerCore> known{};
};

/// A word that threads synchronise through: a semaphore, or any that is polled or incremented.
struct Signal {
  Clock clock;
  std::map<Arrivals*, size_t> arrived{};
  /// The transfers that send its value, and may not have taken it yet.
  std::vector<AccessId> senders{};
  /// An increment has no value.
  struct Change {
    AccessId access = 0;
    std::optional<uint32_t> value{};
  };
  /// The last by its own core, and those that the NoC was given since.
  Change stored{};
  std::vector<Change> sent{};
};

/// A circular buffer's count of pushes, or of pops.
struct PageCounter {
  struct Update {
    uint32_t value;
    Moment moment;
    Site site;
    Clock clock;
  };
  /// The latest, after the `dropped` that no thread needs.
  std::deque<Update> updates;
  size_t dropped = 0;
  uint32_t value = 0;
  /// What each thread has been shown.
  struct View {
    size_t updates = 0;
    uint32_t value = 0;
    uint32_t loads = 0;
  };
  std::array<View, kThreadsPerCore> views{};
  std::array<bool, kThreadsPerCore> has_looked{};
  /// The first update that ran ahead of the other counter.
  std::optional<std::pair<uint32_t, Site>> overran{};
};

struct BufferCounters {
  PageCounter pushes;
  PageCounter pops;
};

/// What a barrier waits for.
enum class Awaited : uint8_t { reads, sends, posted_sends, acks, atomics };
inline constexpr size_t kAwaitedKinds = 5;

struct Transfer;

/// One core's end of one NoC.
struct NocInterface {
  /// A transfer that no barrier has yet been shown.
  struct Receipt {
    uint64_t serial;
    uint32_t transaction;
    /// What it adds to its counter.
    uint32_t count;
    AccessId source;
    AccessId first_target;
    uint32_t targets;
  };
  struct Counter {
    std::vector<Receipt> unseen;
    std::array<uint32_t, 16> unseen_by_transaction{};
    uint32_t value = 0;
    uint32_t issued = 0;
    uint32_t loads = 0;
    /// Of the last barrier, for the other thread where both share this NoC.
    std::optional<Clock> clock;
  };
  std::array<Counter, kAwaitedKinds> counters;
  std::vector<std::shared_ptr<Transfer>> in_flight;
  /// The linked writes of the last transaction, and whether its closing command has come.
  std::vector<Receipt> linked;
  bool is_linking = false;

  Counter& operator[](Awaited kind) { return counters[static_cast<size_t>(kind)]; }
};

/// The unpack, math and pack threads' share of a Tensix.
struct Coprocessor {
  using Registers = std::array<SharedTile, 16>;
  /// What math has committed and pack has not yet released.
  struct Section {
    Registers tiles;
    Clock clock;
  };
  struct Message {
    Word word;
    Clock clock;
  };
  std::deque<SharedTile> unpacked;
  Registers registers{};
  std::deque<Section> sections;
  bool pack_has_waited = false;
  /// Pack made a call that has no model, and may have written any page that it pushes.
  bool packs_unseen = false;
  /// By sender and receiver.
  std::map<std::pair<uint32_t, uint32_t>, std::deque<Message>> mailboxes;
  /// The posts of Tensix semaphores that pack has made and unpack has not taken.
  std::map<uint32_t, std::deque<Clock>> posts;
};

struct CoreState {
  uint32_t index;
  const CorePlan& plan;
  Bank& l1;
  std::array<Thread*, kThreadsPerCore> threads{};
  std::map<uint32_t, Signal> signals{};
  /// By the sender's thread and channel.
  std::map<std::pair<uint32_t, uint32_t>, Arrivals> arrivals{};
  std::map<uint32_t, BufferCounters> counters{};
  std::array<NocInterface, 2> nocs{};
  std::map<uint32_t, Word> other_registers{};
  std::unique_ptr<Coprocessor> coprocessor{};

  /// Call it after any change that a thread of this core could be waiting for.
  void wake();
  const LocalBuffer* circular_buffer(uint32_t id) const;
};

/// Thrown where the kernels cannot go on. The reason is already in the result.
struct LaunchStopped : std::exception {};

/// Where something happened.
struct Place {
  const Thread& thread;
  Site site;

  // NOLINTNEXTLINE(google-explicit-constructor): a thread stands for where it is now.
  Place(const Thread& running) : thread(running), site(running.processor.site()) {}
  Place(const Thread& earlier, Site at) : thread(earlier), site(at) {}
};

struct LaunchState {
  ChipMemory& memory;
  const Firmware& firmware;
  Random random;
  History history;
  std::deque<CoreState> cores{};
  std::deque<Thread> threads{};
  /// By id, with gaps.
  std::vector<Thread*> thread_by_id{};
  /// By the index of its L1, with gaps.
  std::vector<CoreState*> core_by_bank{};
  uint64_t transfers = 0;
  std::set<std::pair<BufferType, uint32_t>> written_tensors{};
  std::map<std::tuple<const KernelImage*, Site, FindingKind>, Mark> origins{};
  std::set<std::tuple<FindingKind, const KernelImage*, Site, const KernelImage*, Site>> reported{};
  /// The first use of a compute kernel's result to choose a path or an address.
  std::optional<Unchecked> doubt{};
  LaunchResult result{};

  Place place_of(const Access& access) const {
    return {*thread_by_id[access.start.thread], access.site};
  }
};

}  // namespace tilecheck::metal
