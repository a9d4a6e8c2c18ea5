// The few functions of the C library that touch memory, so that the sanitizer sees them do it.

using tilecheck::metal::call;
using tilecheck::metal::Service;

extern "C" {

void* memcpy(void* to, const void* from, size_t count) {
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  if ((reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 4 == 0) {
    for (; count >= 4; count -= 4, target += 4, source += 4)
      *reinterpret_cast<uint32_t*>(target) = *reinterpret_cast<const uint32_t*>(source);
  }
  while (count-- > 0) *target++ = *source++;
  return to;
}

void* memmove(void* to, const void* from, size_t count) {
  if (to <= from || static_cast<const char*>(from) + count <= to) return memcpy(to, from, count);
  while (count-- > 0) static_cast<char*>(to)[count] = static_cast<const char*>(from)[count];
  return to;
}

void* memset(void* to, int value, size_t count) {
  for (size_t i = 0; i < count; ++i) static_cast<char*>(to)[i] = value;
  return to;
}

int memcmp(const void* a, const void* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const int difference = static_cast<const uint8_t*>(a)[i] - static_cast<const uint8_t*>(b)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

size_t strlen(const char* text) {
  size_t length = 0;
  while (text[length] != 0) ++length;
  return length;
}

void abort() { call<Service::abort>(); }
}

namespace std {
void __throw_out_of_range_fmt(const char*, ...) { abort(); }
}  // namespace std
