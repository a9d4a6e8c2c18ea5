#pragma once

#include <cstdint>

/// One build runs on any x86-64, yet its hot loops use the widest vectors that the processor has.
/// The results are the same bits, as nothing is contracted or reordered.
namespace tilecheck {

enum class VectorWidth : uint8_t { baseline, avx2, avx512 };

/// The widest that this processor has. Tests and benchmarks lower it, before any thread starts.
extern VectorWidth vector_width;

// A build with sanitizers would only take longer to compile.
#if defined(__x86_64__) && !defined(_GLIBCXX_ASSERTIONS)

// By value, so that the compiler knows that the loop's stores leave its captures alone.
template <class Loop>
[[gnu::target("avx2,bmi2"), gnu::flatten]] auto with_avx2(Loop loop) {
  return loop();
}

template <class Loop>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,bmi2"), gnu::flatten]] auto with_avx512(
    Loop loop) {
  return loop();
}

/// Calls `loop`, which is compiled once for each width with all that it calls. Keep it small.
template <class Loop>
auto vectorised(const Loop& loop) {
  if (vector_width == VectorWidth::avx512) return with_avx512(loop);
  if (vector_width == VectorWidth::avx2) return with_avx2(loop);
  return loop();
}

#else

template <class Loop>
auto vectorised(const Loop& loop) {
  return loop();
}

#endif

}  // namespace tilecheck
