#pragma once

#include "tensix/metal/accesses.hpp"

namespace tilecheck::metal {

/// A NoC command, as the registers describe it.
struct Command {
  enum class Kind : uint8_t { read, write, inline_write, increment };
  struct End {
    Bank* bank;
    Word address;
  };

  Kind kind = Kind::read;
  uint32_t noc = 0;
  /// As Access has it.
  uint8_t channel = 0;
  uint32_t transaction = 0;
  bool is_posted = false;
  /// The next command belongs to the same transaction.
  bool is_linked = false;
  End source{};
  /// Several for a multicast.
  std::vector<End> targets{};
  uint32_t bytes = 0;
  /// What an inline write writes, or an increment adds to the bits of `mask`.
  Word word{};
  uint32_t mask = ~0U;
};

/// A command on its way. It takes its bytes at one time, and lands at a later one.
struct Transfer {
  struct Target {
    Bank* bank;
    Span span;
    AccessId access;
  };

  Command::Kind kind;
  uint64_t serial;
  uint32_t thread;
  uint8_t channel;
  Word word;
  uint32_t mask;
  Clock clock;
  CheckedRead read{};
  AccessId source = 0;
  std::vector<Target> targets{};
  /// The bytes and then their marks, once it has taken them.
  std::vector<uint8_t> payload{};
};

void issue(LaunchState& launch, Thread& thread, const Command& command);

/// Moves some transfer on by a stage.
void advance_at_random(LaunchState& launch, NocInterface& noc);

/// A barrier: finishes those transfers, and tells the thread that they are done.
void await(LaunchState& launch, Thread& thread, NocInterface& noc, Awaited kind,
           std::optional<uint32_t> transaction);

/// Call it when all threads have ended. A transfer that nobody waited for could land in the next
/// program.
void check_transfers_at_end(LaunchState& launch, NocInterface& noc);

}  // namespace tilecheck::metal
