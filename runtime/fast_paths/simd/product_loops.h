#pragma once

// The inner loops that several products share. They work on words of 32 bits: one float, two int16 or four bytes,
// which follow each other along the depth. A panel holds one word for each of its channels, depth by depth.

#include <cstddef>
#include <cstdint>

namespace xg::runtime {

inline constexpr int64_t kProductRows = 6;  // Of a tile in registers.

// A stride for rows of this many words. It is an odd number of cache lines, so that the rows do not evict each other.
constexpr int64_t spread_stride(int64_t words) { return ((words + 15) / 16 * 16) | 16; }

// Where a channel lies in a panel once 16-bit lanes have been interleaved, which works within blocks of 128 bits.
constexpr int64_t interleaved_lane(int64_t channel, int64_t panel_width) {
  return channel / 4 % 2 * panel_width / 2 + channel / 8 * 4 + channel % 4;
}

// The rows and the channels that a loop produces. Unless it is a layer's output, a row has room for a whole panel.
template <typename T>
struct Block {
  T* data;
  int64_t stride;
  int64_t rows;
  int64_t channels;
};

// The weights that come next, to be fetched from memory during a product.
struct Upcoming {
  const void* data;
  int64_t bytes;
};

struct Factors {
  const void* rows;
  int64_t stride;  // In words, as is the depth.
  const void* panel;
  int64_t depth;
  Upcoming upcoming;
};

struct FloatFinish {
  const float* bias;
  float min;
  float max;
};

struct Int8Range {
  int32_t zero_point;
  int32_t min;
  int32_t max;
};

// XNNPACK's parameters for a dynamically quantized row.
struct RowQuantization {
  float scale;
  int32_t zero_point;
};

// Turns int32 sums into a layer's output.
struct IntegerFinish {
  const int32_t* row_terms;  // Added to each row's sums, unless null.
  const float* scales;       // Of each channel.
};

inline constexpr int64_t kFewHalfRows = 3;

// For a panel of 16-bit floats.
struct HalfLoops {
  void (*multiply)(const Factors& factors, const FloatFinish* finish, Block<float> out);  // Up to kFewHalfRows.
  void (*widen)(const void* panel, int64_t depth, float* to);
};

struct ProductLoops {
  int64_t panel_width;
  int64_t panels_at_once;  // How many full panels multiply_floats() and the DotLoops can take in one call.

  // Without a finish it stores plain sums.
  void (*multiply_floats)(const Factors& factors, const FloatFinish* finish, const Block<float>& out);
  HalfLoops float16;
  HalfLoops bfloat16;
  void (*multiply_pairs)(const Factors& factors, Block<int32_t> out);

  // Each reads sums [rows][panel_width].
  void (*finish_floats)(const float* sums, const FloatFinish& finish, const Block<float>& out);
  void (*requantize)(const int32_t* sums, const IntegerFinish& how, const int32_t* bias, Int8Range range,
                     const Block<int8_t>& out);
  void (*dequantize)(const int32_t* sums, const IntegerFinish& how, const RowQuantization* rows,
                     const FloatFinish& finish, Block<float> out);

  // Fills the row with its zero point up to a multiple of 64.
  RowQuantization (*quantize_row)(const float* from, int64_t count, int8_t* to);
  int32_t (*sum_bytes)(const int8_t* bytes, int64_t count);

  // The elementwise maximum of rows, within bounds. NaN wins.
  void (*largest_of)(const float* const* rows, int64_t count, int64_t length, float min, float max, float* to);
};

const ProductLoops& product_loops();

}  // namespace xg::runtime
