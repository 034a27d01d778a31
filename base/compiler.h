#pragma once

// What GCC and Clang offer, and MSVC does not. None of it changes a result.

#if defined(__GNUC__) || defined(__clang__)
#define XG_HAS_GNU_EXTENSIONS 1
#define XG_INLINED_LAMBDA __attribute__((always_inline))
#define XG_NOINLINE __attribute__((noinline))
#define XG_PRAGMA(text) _Pragma(#text)
#define XG_UNROLL_BY(count) XG_PRAGMA(GCC unroll count)
// Locality 3 is the first level of cache, and 2 the second.
#define XG_PREFETCH(address, locality) __builtin_prefetch(address, 0, locality)
#else
#define XG_HAS_GNU_EXTENSIONS 0
#define XG_INLINED_LAMBDA
#define XG_NOINLINE __declspec(noinline)
#define XG_UNROLL_BY(count)
#define XG_PREFETCH(address, locality) static_cast<void>(address)
#endif
