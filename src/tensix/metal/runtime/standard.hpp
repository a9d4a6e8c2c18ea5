// Comes before every kernel, precompiled.

#pragma once

// As with the vendor's compiler, uint32_t is an unsigned long. Overloads depend on that.
#undef __INT32_TYPE__
#undef __UINT32_TYPE__
#define __INT32_TYPE__ long int
#define __UINT32_TYPE__ long unsigned int

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <limits>
#include <new>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "services.hpp"

namespace tilecheck::metal {

template <Service kService>
[[gnu::always_inline]] inline void call(uint32_t a = 0, uint32_t b = 0, uint32_t c = 0,
                                        uint32_t d = 0, uint32_t e = 0, uint32_t f = 0,
                                        uint32_t g = 0) {
  register uint32_t a0 asm("a0") = a;
  register uint32_t a1 asm("a1") = b;
  register uint32_t a2 asm("a2") = c;
  register uint32_t a3 asm("a3") = d;
  register uint32_t a4 asm("a4") = e;
  register uint32_t a5 asm("a5") = f;
  register uint32_t a6 asm("a6") = g;
  register uint32_t a7 asm("a7") = static_cast<uint32_t>(kService);
  asm volatile("ecall" ::"r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a6), "r"(a7)
               : "memory");
}

extern "C" void (*tilecheck_initialisers[])();
extern "C" void (*tilecheck_initialisers_end[])();

/// Call it when the set-up is done.
[[gnu::always_inline]] inline void run(auto kernel) {
  call<Service::ready>();
  for (auto* next = tilecheck_initialisers; next != tilecheck_initialisers_end; ++next) (*next)();
  kernel();
  call<Service::exit>();
}

}  // namespace tilecheck::metal
