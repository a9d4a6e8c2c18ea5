// A small dataflow API over the chip's registers, so that the tests need no vendor's headers.
// The addresses are those of bench.hpp.

#pragma once

#ifdef BLACKHOLE
constexpr uint32_t kCoordinates = 2, kCoordinateShift = 0, kData = 10, kSend = 16;
constexpr uint32_t core(uint32_t x) { return (1 + x) | 2 << 6; }
constexpr uint32_t kDram = 0;
#else
// NoC 1 counts DRAM's coordinates from the other corner.
constexpr uint32_t kDram = NOC == 0 ? 0 : 9 | 11 << 6;
constexpr uint32_t kCoordinates = 1, kCoordinateShift = 4, kData = 9, kSend = 10;
constexpr uint32_t core(uint32_t x) { return (18 + x) | 18 << 6; }
#endif
constexpr uint32_t cores(uint32_t first, uint32_t last) { return core(first) << 12 | core(last); }

inline volatile uint32_t& word(uint32_t address) {
  return *reinterpret_cast<volatile uint32_t*>(address);
}

constexpr uint32_t kPage = 2048;
constexpr uint32_t kSemaphore = 0x8800;
inline uint32_t own_x() { return word(0x8000); }
inline uint32_t input() { return word(0x8004); }
inline uint32_t output() { return word(0x8008); }
inline uint32_t buffer(uint32_t id) { return word(0x800c + 4 * id); }

constexpr uint32_t kNoc = 0xffb2'0000 + (NOC << 16);
constexpr uint32_t kAtomic = 1, kWrite = 2, kInline = 8, kAcknowledged = 16, kMulticast = 32;
constexpr uint32_t on_channel(uint32_t channel) { return 1 << 7 | channel << 13; }
inline volatile uint32_t& command(uint32_t index) { return word(kNoc + 4 * index); }
inline uint32_t counter(uint32_t index) { return word(kNoc + 0x200 + 4 * index); }
inline uint32_t reads, sends, acknowledgements, increments;

inline void set_far_end(uint32_t end, uint32_t node, uint32_t address) {
  command(end) = address;
  command(end + kCoordinates) = node << kCoordinateShift;
}

inline void send(uint32_t control, uint32_t length) {
  command(7) = control;
  command(8) = length;
  command(kSend) = 1;
}

inline void read(uint32_t node, uint32_t from, uint32_t to, uint32_t bytes = kPage,
                 uint32_t transaction = 0) {
  set_far_end(0, node, from);
  command(3) = to;
  command(6) = transaction << 10;
  send(kAcknowledged, bytes);
  ++reads;
}

/// As the last read, from another address of its node.
inline void read_with_state(uint32_t from, uint32_t to) {
  command(0) = from;
  command(3) = to;
  command(kSend) = 1;
  ++reads;
}

inline void write(uint32_t from, uint32_t node, uint32_t to, uint32_t bytes = kPage,
                  uint32_t control = on_channel(1), uint32_t receivers = 1) {
  command(0) = from;
  set_far_end(3, node, to);
  send(kWrite | kAcknowledged | control, bytes);
  ++sends;
  acknowledgements += receivers;
}

inline void increment(uint32_t node, uint32_t address, uint32_t channel = 1) {
  set_far_end(0, node, address);
  command(kData) = 1;
  send(kAtomic | kAcknowledged | on_channel(channel), 1 << 12 | 31 << 2 | (address >> 2 & 3));
  ++increments;
}

inline void write_word(uint32_t node, uint32_t address, uint32_t value) {
  set_far_end(0, node, address);
  command(kData) = value;
  send(kWrite | kInline | kAcknowledged | on_channel(1), 15 << (address & 12));
  ++sends;
  ++acknowledgements;
}

inline void wait_until(const auto& holds) {
  while (!holds()) {
  }
}

inline void read_barrier() {
  wait_until([] { return counter(2) == reads; });
}
inline void read_barrier(uint32_t transaction) {
  wait_until([=] { return counter(16 + transaction) == 0; });
}
inline void flush() {
  wait_until([] { return counter(10) == sends; });
}
inline void write_barrier() {
  wait_until([] { return counter(1) == acknowledgements; });
}
inline void atomic_barrier() {
  wait_until([] { return counter(0) == increments; });
}
inline void wait_for(uint32_t address, uint32_t value) {
  wait_until([=] { return word(address) == value; });
}

// Each circular buffer has two pages.
inline uint32_t pushed[2], popped[2];
inline volatile uint32_t& pops(uint32_t id) { return word(0xffb4'000c + 0x1000 * id); }
inline volatile uint32_t& pushes(uint32_t id) { return word(0xffb4'0010 + 0x1000 * id); }
inline uint32_t back(uint32_t id) { return buffer(id) + pushed[id] % 2 * kPage; }
inline uint32_t front(uint32_t id) { return buffer(id) + popped[id] % 2 * kPage; }
inline void reserve(uint32_t id) {
  wait_until([=] { return pushed[id] - pops(id) < 2; });
}
inline void wait_front(uint32_t id) {
  wait_until([=] { return pushes(id) != popped[id]; });
}
inline void push(uint32_t id) { pushes(id) = ++pushed[id]; }
inline void pop(uint32_t id) { pops(id) = ++popped[id]; }

using tilecheck::metal::call;
using tilecheck::metal::Service;

// The skeleton's calls. A page is a tile.
constexpr uint32_t kBfloat16 = 5;
inline void note(const char* text) { call<Service::note>(reinterpret_cast<uintptr_t>(text)); }
inline void unpack(uint32_t id) {
  call<Service::unpack>(id, front(id), kPage, kBfloat16, 0, 0, 1);
  call<Service::copy>(0, 1);
}
inline void commit() { note("llk_math_dest_section_done()"); }
inline void wait_for_math() { call<Service::wait_for_math>(); }
inline void pack(uint32_t id) {
  call<Service::pack_tile>(id, back(id), kPage, kBfloat16, 0, 0, 1);
  call<Service::release_registers>();
}

void kernel_main();

extern "C" void _start() {
  tilecheck::metal::run([] { kernel_main(); });
}
