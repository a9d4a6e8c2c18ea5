#include "core/vectorised.hpp"

namespace tilecheck {

VectorWidth vector_width = [] {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
    return VectorWidth::baseline;
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512vl")
             ? VectorWidth::avx512
             : VectorWidth::avx2;
#else
  return VectorWidth::baseline;
#endif
}();

}  // namespace tilecheck
