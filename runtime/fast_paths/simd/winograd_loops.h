#pragma once

// The three transforms of Winograd's F(4x4, 3x3), in float32 or in exact integers. Strides count words of 32 bits,
// which hold one float or two int16.

#include "runtime/fast_paths/simd/product_loops.h"

namespace xg::runtime {

inline constexpr int64_t kWinogradOutputs = 4;  // Along each side of a tile.
inline constexpr int64_t kWinogradInputs = 6;
inline constexpr int64_t kWinogradPoints = kWinogradInputs * kWinogradInputs;

// Integer sums come out modulo 2^26, which the products of this many channels cannot reach.
inline constexpr int64_t kWinogradChannels = 128;

struct WinogradTransforms {
  // Reads `channels` from each of a tile's 36 pixels, starting at channel `first`. Writes whole vectors.
  void (*input)(const void* const* pixels, int64_t first, int64_t channels, int32_t* to, int64_t point_stride);
  // Makes the panels of one row of six points from weights [words][9 taps][panel width]. A word of int8 weights holds
  // channels 0, 2, 1 and 3, and gives two words.
  void (*filter)(const int32_t* weights, int64_t words, int64_t row, int32_t* to, int64_t point_stride);
  // From products [36 points][tiles][panel width] to sums [tiles][16 pixels][panel width], which it may add to.
  void (*output)(const int32_t* products, int64_t point_stride, int64_t tiles, int64_t channels, bool add,
                 int32_t* sums);
};

struct WinogradLoops {
  WinogradTransforms floats;
  WinogradTransforms integers;

  // For each of `count` dense pixels, the sum over its channels of |value| * weight. `weights` is padded with zeros.
  void (*weigh_pixels)(const float* pixels, int64_t count, int64_t channels, const float* weights, float* to);
  // A float tile's sums [16 pixels][panel width] with no transform, from the same weights.
  void (*convolve_directly)(const void* const* pixels, int64_t channels, const float* weights, float* sums);
};

const WinogradLoops& winograd_loops();

}  // namespace xg::runtime
