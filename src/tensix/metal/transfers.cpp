#include "tensix/metal/transfers.hpp"

#include <fmt/format.h>

#include "tensix/metal/complaints.hpp"
#include "tensix/metal/signals.hpp"

namespace tilecheck::metal {
namespace {

using Kind = Command::Kind;

constexpr size_t kMostInFlight = 32;
constexpr uint32_t kL1Alignment = 16;

void check_alignment(LaunchState& launch, const Thread& thread, const Command& command) {
  const auto& [from, source] = command.source;
  const auto& [to, target] = command.targets[0];
  const uint32_t alignment =
      from->type == BufferType::dram ? launch.memory.geometry().dram_read_alignment : kL1Alignment;
  if ((source.value - target.value) % alignment == 0) return;
  if (!is_news(launch, FindingKind::misaligned_transfer, thread)) return;
  const bool is_read = command.kind == Kind::read;
  Finding finding = finding_at(
      thread, FindingKind::misaligned_transfer, is_read ? "read" : "write",
      fmt::format("{} {} bytes from {:#x} in {} to {:#x} in {}.\nThe two addresses must leave the "
                  "same remainder of {}, or the NoC moves other bytes.",
                  is_read ? "reads" : "writes", command.bytes, source.value, from->name,
                  target.value, to->name, alignment));
  finding.address = source.value;
  report(launch, std::move(finding));
}

std::optional<uint32_t> value_sent_by(const Command& command) {
  if (command.kind == Kind::increment) return std::nullopt;
  const auto& [bank, address] = command.source;
  return bank != nullptr ? bank->word_at(address.value) : command.word.value;
}

void expect(NocInterface::Counter& counter, const NocInterface::Receipt& receipt) {
  counter.unseen.push_back(receipt);
  ++counter.unseen_by_transaction[receipt.transaction];
  ++counter.issued;
  counter.loads = 0;
}

void add_receipts(const Geometry& geometry, NocInterface& noc, const Command& command,
                  const Transfer& transfer) {
  const uint32_t packets =
      std::max((command.bytes + geometry.packet_bytes - 1) / geometry.packet_bytes, 1U);
  const uint32_t targets = transfer.targets.size();
  NocInterface::Receipt receipt{transfer.serial,
                                command.transaction,
                                packets,
                                transfer.source,
                                targets > 0 ? transfer.targets[0].access : 0,
                                targets};
  if (command.kind == Kind::read) return expect(noc[Awaited::reads], receipt);
  const bool is_write = command.kind != Kind::increment;
  if (is_write) expect(noc[command.is_posted ? Awaited::posted_sends : Awaited::sends], receipt);
  receipt.count *= targets;
  if (!command.is_posted) expect(noc[is_write ? Awaited::acks : Awaited::atomics], receipt);
}

/// Whether `later` reaches a memory that `earlier` writes, and must do so second.
bool follows(const Transfer& later, const Transfer& earlier) {
  if (earlier.kind == Kind::read || earlier.channel == 0 || earlier.channel != later.channel)
    return false;
  return std::ranges::any_of(earlier.targets, [&](const Transfer::Target& target) {
    if (later.kind == Kind::read) return target.bank == later.read.bank;
    return later.targets.size() > 1 ||
           (later.targets.size() == 1 && target.bank == later.targets[0].bank);
  });
}

void release_signals(LaunchState& launch, CoreState& core, const Transfer& transfer,
                     const Transfer::Target& target) {
  Arrivals& arrivals = core.arrivals[{transfer.thread, transfer.channel}];
  arrivals.packets.push_back({transfer.source, target.access});
  const Span& span = target.span;
  if (launch.firmware.arguments.holds(span.address)) {
    for (uint32_t address = span.address; address < span.end(); address += 4)
      signal_at(launch, core, address);
  }
  for (auto signal = core.signals.lower_bound(span.address & ~3U);
       signal != core.signals.end() && signal->first < span.end(); ++signal) {
    signal->second.clock.join(transfer.clock);
    signal->second.arrived[&arrivals] = arrivals.packets.size();
  }
}

void deliver(LaunchState& launch, Transfer& transfer, const Transfer::Target& target) {
  uint8_t* data = target.bank->data + target.span.address;
  Mark* marks = target.bank->marks + target.span.address;
  const uint32_t bytes = target.span.bytes;
  if (bytes == 0) return;
  if (!transfer.payload.empty()) {
    std::memcpy(data, transfer.payload.data(), bytes);
    std::memcpy(marks, &transfer.payload[transfer.read.bytes], bytes);
  } else if (transfer.read.bank != nullptr) {
    transfer.read.copy_to(launch, data, marks);
  } else {
    const uint32_t old = target.bank->word_at(target.span.address);
    const bool adds = transfer.kind == Kind::increment;
    const uint32_t value =
        (old & ~transfer.mask) | (((adds ? old : 0) + transfer.word.value) & transfer.mask);
    std::memcpy(data, &value, bytes);
    for (uint32_t i = 0; i < bytes; ++i) {
      const Mark mark = mark_of_byte(transfer.word.marks, i);
      if ((transfer.mask >> (8 * i) & 0xff) != 0) marks[i] = adds ? std::max(marks[i], mark) : mark;
    }
  }
  if (CoreState* core = launch.core_by_bank[target.bank->index]) {
    if (transfer.kind != Kind::read) release_signals(launch, *core, transfer, target);
    core->wake();
  }
}

void take_bytes(LaunchState& launch, Transfer& transfer) {
  if (transfer.read.bank == nullptr || !transfer.payload.empty()) return;
  transfer.payload.resize(2 * transfer.read.bytes);
  transfer.read.copy_to(launch, transfer.payload.data(), &transfer.payload[transfer.read.bytes]);
}

void land(LaunchState& launch, NocInterface& noc, std::shared_ptr<Transfer> transfer);

void land_those_ahead(LaunchState& launch, NocInterface& noc, const Transfer& transfer) {
  for (size_t i = 0; noc.in_flight[i].get() != &transfer;) {
    if (follows(transfer, *noc.in_flight[i])) {
      land(launch, noc, noc.in_flight[i]);
      i = 0;
    } else {
      ++i;
    }
  }
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): it outlives its place in the list.
void land(LaunchState& launch, NocInterface& noc, std::shared_ptr<Transfer> transfer) {
  land_those_ahead(launch, noc, *transfer);
  std::erase(noc.in_flight, transfer);
  if (transfer->targets.size() != 1 || transfer->targets[0].span.bytes != transfer->read.bytes)
    take_bytes(launch, *transfer);
  for (const Transfer::Target& target : transfer->targets) deliver(launch, *transfer, target);
}

/// In an order that the seed chooses.
void finish(LaunchState& launch, NocInterface& noc, std::span<const NocInterface::Receipt> receipts,
            bool must_land) {
  std::vector<std::shared_ptr<Transfer>> chosen;
  for (const auto& transfer : noc.in_flight) {
    if (std::ranges::binary_search(receipts, transfer->serial, {}, &NocInterface::Receipt::serial))
      chosen.push_back(transfer);
  }
  for (size_t left = chosen.size(); left > 0; --left) {
    std::swap(chosen[launch.random.below(left)], chosen[left - 1]);
    const auto& transfer = chosen[left - 1];
    if (!must_land) {
      take_bytes(launch, *transfer);
    } else if (std::ranges::count(noc.in_flight, transfer) > 0) {
      land(launch, noc, transfer);
    }
  }
}

/// No other command starts until the closing one of a transaction has its channel, and that comes
/// free only when the packets before it have left. So their sources may be reused from here on.
void follow_transaction(LaunchState& launch, const Thread& thread, NocInterface& noc) {
  if (noc.is_linking || noc.linked.empty()) return;
  finish(launch, noc, noc.linked, false);
  for (const NocInterface::Receipt& receipt : std::exchange(noc.linked, {}))
    launch.history.end(receipt.source, thread.now());
}

bool was_waited_for(const History& history, const NocInterface::Receipt& receipt) {
  const auto is_settled = [&](AccessId id) {
    return history[id].end.has_come() || history[id].is_blamed;
  };
  for (uint32_t i = 0; i < receipt.targets; ++i) {
    if (is_settled(receipt.first_target + i)) return true;
  }
  return receipt.targets == 0 || history[receipt.source].is_blamed;
}

/// Keeps the order of both parts, as std::stable_partition would, of which Clang warns.
auto move_to_the_end(std::vector<NocInterface::Receipt>& receipts, uint32_t transaction) {
  const auto is_chosen = [&](const auto& receipt) { return receipt.transaction == transaction; };
  std::vector<NocInterface::Receipt> chosen;
  std::ranges::copy_if(receipts, std::back_inserter(chosen), is_chosen);
  std::erase_if(receipts, is_chosen);
  return receipts.insert(receipts.end(), chosen.begin(), chosen.end());
}

}  // namespace

void issue(LaunchState& launch, Thread& thread, const Command& command) {
  NocInterface& noc = thread.core.nocs[command.noc];
  follow_transaction(launch, thread, noc);
  const bool is_read = command.kind == Kind::read;
  const auto access = [&](AccessKind kind, uint8_t channel) {
    return launch.history.add(
        {.kind = kind, .channel = channel, .site = thread.processor.site(), .start = thread.now()});
  };
  auto transfer = std::make_shared<Transfer>(Transfer{command.kind, ++launch.transfers, thread.id,
                                                      command.channel, command.word, command.mask});
  // A multicast may reach no core at all.
  if (command.source.bank != nullptr && command.bytes > 0 && !command.targets.empty()) {
    const auto& [bank, address] = command.source;
    check_alignment(launch, thread, command);
    transfer->source = is_read ? access(AccessKind::read_source, command.channel)
                               : access(AccessKind::write_source, 0);
    // Bytes that are copied onto themselves cannot race with that copy.
    const bool is_in_place = std::ranges::any_of(command.targets, [&](const Command::End& target) {
      return target.bank == command.source.bank &&
             target.address.value == command.source.address.value;
    });
    transfer->read = check_read(launch, thread, *bank, address, command.bytes,
                                is_in_place ? 0 : transfer->source);
    if (!is_read && launch.firmware.arguments.holds(address.value))
      signal_at(launch, thread.core, address.value).senders.push_back(transfer->source);
  }
  transfer->targets.reserve(command.targets.size());
  for (const auto& [bank, address] : command.targets) {
    CoreState* core = launch.core_by_bank[bank->index];
    // A read onto its own source changes no byte, so others may read them meanwhile.
    const bool changes_nothing =
        bank == command.source.bank && address.value == command.source.address.value;
    const AccessId id =
        is_read ? access(changes_nothing ? AccessKind::read_source : AccessKind::read_target, 0)
                : access(AccessKind::write_target, command.channel);
    const bool is_semaphore = command.bytes == 4 && launch.firmware.arguments.holds(address.value);
    if (core != nullptr && !is_read && (is_semaphore || command.kind == Kind::increment))
      send_to_signal(launch, thread, *core, address.value, {id, value_sent_by(command)});
    const uint32_t bytes =
        command.bytes == 0 ? 0 : check_write(launch, thread, *bank, address, command.bytes, id);
    transfer->targets.push_back({bank, {address.value, bytes}, id});
  }
  // Any write to L1 may turn out to be a signal.
  if (!is_read) transfer->clock = thread.release();
  noc.is_linking = command.is_linked;
  if (command.is_linked && !is_read && transfer->source != 0)
    noc.linked.push_back({.serial = transfer->serial, .source = transfer->source});
  add_receipts(launch.memory.geometry(), noc, command, *transfer);
  noc.in_flight.push_back(std::move(transfer));
  while (noc.in_flight.size() > kMostInFlight) advance_at_random(launch, noc);
  thread.communicate();
}

void advance_at_random(LaunchState& launch, NocInterface& noc) {
  const std::shared_ptr<Transfer> transfer =
      noc.in_flight[launch.random.below(noc.in_flight.size())];
  if (!launch.random.one_in(4)) return land(launch, noc, transfer);
  if (transfer->kind == Kind::read) land_those_ahead(launch, noc, *transfer);
  take_bytes(launch, *transfer);
}

void await(LaunchState& launch, Thread& thread, NocInterface& noc, Awaited kind,
           std::optional<uint32_t> transaction) {
  NocInterface::Counter& counter = noc[kind];
  if (kind == Awaited::acks) await(launch, thread, noc, Awaited::sends, transaction);
  std::vector<NocInterface::Receipt>& unseen = counter.unseen;
  const auto first = !transaction ? unseen.begin() : move_to_the_end(unseen, *transaction);
  const std::span receipts(first, unseen.end());
  if (receipts.empty()) return;
  const bool must_land = kind != Awaited::sends && kind != Awaited::posted_sends;
  finish(launch, noc, receipts, must_land);
  bool is_shared = false;
  for (const NocInterface::Receipt& receipt : receipts) {
    if (receipt.source != 0) launch.history.end(receipt.source, thread.now());
    for (uint32_t i = 0; must_land && i < receipt.targets; ++i)
      launch.history.end(receipt.first_target + i, thread.now());
    is_shared |=
        receipt.targets > 0 && launch.history[receipt.first_target].start.thread != thread.id;
    counter.value += receipt.count;
    --counter.unseen_by_transaction[receipt.transaction];
  }
  unseen.erase(first, unseen.end());
  counter.loads = 0;
  if (is_shared) counter.clock = thread.release();
  thread.core.wake();
}

void check_transfers_at_end(LaunchState& launch, NocInterface& noc) {
  for (const Awaited kind : {Awaited::reads, Awaited::acks, Awaited::atomics}) {
    for (const NocInterface::Receipt& receipt : noc[kind].unseen) {
      if (was_waited_for(launch.history, receipt)) continue;
      const Place place = launch.place_of(launch.history[receipt.first_target]);
      if (!is_news(launch, FindingKind::missing_barrier, place)) continue;
      const char* what = kind == Awaited::reads  ? "read"
                         : kind == Awaited::acks ? "write"
                                                 : "atomic";
      report(launch, finding_at(place, FindingKind::missing_barrier, fmt::format("{}_at_end", what),
                                fmt::format("starts a transfer that may land after the program has "
                                            "ended. No {} barrier follows it.",
                                            what)));
    }
  }
}

}  // namespace tilecheck::metal
