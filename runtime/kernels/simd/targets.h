#pragma once

#include "base/compiler.h"

// Include this before any Highway header. Every target costs code, so few are built: on x86 SSE2, AVX2 and AVX-512
// with VNNI; on Arm plain NEON and NEON with dot products.
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_NEON | HWY_ALL_SVE | HWY_RVV)

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define XG_UNROLL XG_UNROLL_BY(24)
