#include "ref/loops/accesses.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "ref/loops/interpreter.hpp"

namespace tilecheck::ref {
namespace {

using namespace loops;

/// SBUF is handed out in words, and PSUM in banks.
int64_t tile_bytes(const Buffer& buffer) {
  const int64_t needed = tile_coordinates(buffer, element_count(buffer.shape) - 1).end_byte;
  int64_t taken = 0;
  while (taken < needed) taken += buffer.space == Space::psum ? Profile::kBankBytes : 4;
  return taken;
}

}  // namespace

TileCoordinates tile_coordinates(const Buffer& buffer, int64_t element) {
  int64_t columns = 1;
  for (int64_t dim = buffer.on_chip() ? buffer.partition_dim + 1 : 0; dim < rank_of(buffer.shape);
       ++dim)
    columns *= buffer.shape[dim];
  const int64_t partitions = buffer.on_chip() ? buffer.shape[buffer.partition_dim] : 1;
  const int64_t bytes = bytes_of(buffer.type);
  return {element / columns / partitions, element / columns % partitions, element % columns * bytes,
          (element % columns + 1) * bytes};
}

Accesses::Accesses(const LoopKernel& kernel)
    : kernel_(kernel), order_(program_order(kernel)), positions_(kernel.statements.size()) {
  for (const Instance instance : order_) {
    positions_[instance.statement].push_back(footprints_.size());
    footprints_.push_back(footprint_of(kernel, instance));
  }
  list_lives();
}

/// Calls `visit(event, buffer, trip, elements)` in program order.
template <class Visitor>
void Accesses::for_each_access(const Visitor& visit) const {
  std::vector<std::vector<const Access*>> reads;
  reads.reserve(kernel_.statements.size());
  for (const Statement& statement : kernel_.statements) reads.push_back(statement.reads());
  for (int32_t at = 0; at < std::ssize(order_); ++at) {
    const Statement& statement = kernel_.statements[order_[at].statement];
    const Footprint& footprint = footprints_[at];
    const auto touch = [&](Way way, Id buffer, const Ints& elements) {
      visit(Event{at, way}, buffer,
            trip_through(kernel_, kernel_.buffers[buffer].scope, footprint.values), elements);
    };
    for (size_t i = 0; i < footprint.reads.size(); ++i)
      touch(kRead, reads[order_[at].statement][i]->buffer, footprint.reads[i]);
    Way way = footprint.accumulates ? kMatmul : kWrite;
    if (footprint.accumulates && statement.op != Opcode::matmul) {
      way = static_cast<Way>(kFirstFunction + static_cast<int>(*statement.accumulate) -
                             static_cast<int>(Function::add));
    }
    touch(way, statement.dst.buffer, footprint.writes);
  }
}

void Accesses::list_lives() {
  // Every element of every trip gets a number, and the events are then sorted by counting.
  Ints firsts{0};
  for (const Buffer& buffer : kernel_.buffers)
    firsts.push_back(firsts.back() + kernel_.trips(buffer.scope) * element_count(buffer.shape));
  const auto for_each_event = [&](const auto& visit) {
    for_each_access([&](Event event, Id buffer, int64_t trip, const Ints& elements) {
      const int64_t first = firsts[buffer] + trip * element_count(kernel_.buffers[buffer].shape);
      for (const int64_t element : elements) visit(first + element, event);
    });
  };
  std::vector<int32_t> ends(firsts.back() + 1);
  for_each_event([&](int64_t number, Event /*event*/) { ++ends[number + 1]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Event> events(ends.back());
  for_each_event([&](int64_t number, Event event) { events[ends[number]++] = event; });

  for (Id buffer = 0; buffer < std::ssize(kernel_.buffers); ++buffer) {
    for (int64_t number = firsts[buffer]; number < firsts[buffer + 1]; ++number) {
      const auto begin = events.begin() + (number == 0 ? 0 : ends[number - 1]);
      const std::span life(begin, std::unique(begin, events.begin() + ends[number]));
      const bool repeats = !lives_.empty() && lives_.back().buffer == buffer &&
                           std::ranges::equal(lives_.back().events, life);
      if (life.size() > 1 && !repeats) lives_.push_back({buffer, {life.begin(), life.end()}});
    }
  }
}

Id Accesses::carrier(int32_t earlier, int32_t later) const {
  const LoopValues& a = footprints_[earlier].values;
  const LoopValues& b = footprints_[later].values;
  const auto [x, y] = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend());
  return x != a.rend() && y != b.rend() && x->first == y->first ? x->first : kNone;
}

void Accesses::add_dependences(const Life& life, std::set<Dependence>& found) const {
  using enum DependenceKind;
  const auto add = [&](DependenceKind kind, Event earlier, Event later) {
    if (earlier.position == later.position) return;
    found.insert({kind, life.buffer, order_[earlier.position].statement,
                  order_[later.position].statement, carrier(earlier.position, later.position)});
  };
  const std::vector<Event>& events = life.events;
  size_t phase_before = 0;
  size_t phase = 0;
  std::optional<Event> last_write;
  for (size_t j = 0; j < events.size(); ++j) {
    const Way way = events[j].way;
    if (way == kWrite || way != events[phase].way) phase_before = std::exchange(phase, j);
    for (size_t i = phase_before; i < phase; ++i)
      add(events[i].way == kRead ? anti : (way == kWrite ? output : flow), events[i], events[j]);
    if (way > kWrite && last_write) add(j > phase ? reduction : flow, *last_write, events[j]);
    if (way != kRead) last_write = events[j];
  }
}

std::set<Dependence> Accesses::dependences() const {
  std::set<Dependence> found;
  for (const Life& life : lives_) add_dependences(life, found);
  return found;
}

bool Accesses::conflict(InstancePair pair) const {
  const size_t first = position(pair.first);
  const size_t second = position(pair.second);
  for (const Life& life : lives_) {
    for (const Event& a : life.events) {
      const auto clashes = [&](const Event& b) {
        return static_cast<size_t>(b.position) == second && (a.way != b.way || a.way == kWrite);
      };
      if (static_cast<size_t>(a.position) == first && std::ranges::any_of(life.events, clashes))
        return true;
    }
  }
  return false;
}

std::optional<InstancePair> Accesses::first_reversed(const std::vector<Instance>& order) const {
  std::vector<int32_t> issued_at(order.size());
  for (int32_t at = 0; at < std::ssize(order); ++at) issued_at[position(order[at])] = at;
  for (const Life& life : lives_) {
    // Of the events so far, the one of each way that is issued last.
    std::array<int32_t, kWays> latest{};
    latest.fill(kNone);
    for (const Event& event : life.events) {
      for (int way = 0; way < kWays; ++way) {
        if (latest.at(way) == kNone || (way == event.way && way != kWrite)) continue;
        if (issued_at[latest.at(way)] > issued_at[event.position])
          return InstancePair{order_[latest.at(way)], order_[event.position]};
      }
      int32_t& own = latest.at(event.way);
      if (own == kNone || issued_at[own] < issued_at[event.position]) own = event.position;
    }
  }
  return std::nullopt;
}

Demand Accesses::demand() const {
  // For each tile, by buffer, trip and block, its first access and its last.
  std::map<std::tuple<Id, int64_t, int64_t>, std::pair<int32_t, int32_t>> tiles;
  for_each_access([&](Event event, Id id, int64_t trip, const Ints& elements) {
    const Buffer& buffer = kernel_.buffers[id];
    if (!buffer.on_chip()) return;
    const int64_t per_tile = element_count(std::span(buffer.shape).subspan(buffer.partition_dim));
    int64_t block = -1;
    for (const int64_t element : elements) {
      if (element >= block * per_tile && element < (block + 1) * per_tile) continue;
      block = element / per_tile;
      tiles.try_emplace({id, trip, block}, event.position, 0).first->second.second = event.position;
    }
  });
  Demand demand;
  for (const Buffer& buffer : kernel_.buffers)
    demand.buffers.push_back({buffer.on_chip() ? tile_bytes(buffer) : 0});
  std::vector<std::array<int64_t, 2>> bytes(order_.size());
  Ints live;
  for (const auto& [tile, span] : tiles) {
    const Id id = std::get<0>(tile);
    Demand::OfBuffer& own = demand.buffers[id];
    const auto space = static_cast<size_t>(kernel_.buffers[id].space);
    // The tiles come buffer by buffer.
    if (own.most_live == 0) live.assign(order_.size(), 0);
    for (int32_t at = span.first; at <= span.second; ++at) {
      own.most_live = std::max(own.most_live, ++live[at]);
      demand.peak.at(space) =
          std::max(demand.peak.at(space), bytes[at].at(space) += own.tile_bytes);
    }
  }
  return demand;
}

}  // namespace tilecheck::ref
