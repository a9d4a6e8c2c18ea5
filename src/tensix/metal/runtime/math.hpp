// The math thread's calls that move tiles. They run within the unpack thread's build.

#pragma once

#define TILECHECK_AT_llk_math_eltwise_unary_datacopy , TILECHECK_KEEP,
#define TILECHECK_AT_llk_math_eltwise_unary_datacopy_block , TILECHECK_KEEP,
#define TILECHECK_AT_llk_math_fast_tilize_block_ , TILECHECK_KEEP,
#define TILECHECK_AT_llk_math_fast_untilize_block , TILECHECK_KEEP,
#define TILECHECK_AT_llk_math_transpose_dest , TILECHECK_KEEP,

template <auto...>
void llk_math_eltwise_unary_datacopy(uint32_t target, auto...) {
  tilecheck::metal::call<tilecheck::metal::Service::copy>(target, 1);
}

template <auto...>
void llk_math_eltwise_unary_datacopy_block(uint32_t first, uint32_t tiles, auto...) {
  tilecheck::metal::call<tilecheck::metal::Service::copy>(first, tiles);
}

template <auto...>
void llk_math_fast_tilize_block_(uint32_t first, uint32_t, uint32_t tiles, uint32_t times = 1) {
  tilecheck::metal::call<tilecheck::metal::Service::copy>(first, tiles * times);
}

template <auto...>
void llk_math_fast_untilize_block(uint32_t first, uint32_t tiles) {
  tilecheck::metal::call<tilecheck::metal::Service::copy>(first, tiles);
}

template <bool kSwapsFaces = true, auto...>
void llk_math_transpose_dest(uint32_t tile) {
  tilecheck::metal::call<tilecheck::metal::Service::transpose>(tile, kSwapsFaces);
}
