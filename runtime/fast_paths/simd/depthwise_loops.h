#pragma once

// A 3x3 depthwise window slides along a line, so that each column of three inputs is read once. Other windows work on
// a patch, in which a pixel is one panel of channels.

#include "runtime/fast_paths/simd/product_loops.h"

namespace xg::runtime {

// One line of the output, and the three lines of the input that it is made from.
struct DepthwiseLine {
  const void* inputs[3];
  int64_t in_width;
  int64_t before;  // Columns of padding.
  int64_t stride;  // 1 or 2.
  int64_t width;
  int64_t channels;
  const std::byte* panels;
  void* out;
  const std::byte* upcoming;  // The input that the next line will be the first to read.
};

// A float panel holds the biases and then each tap's weights.
inline constexpr int64_t kFloatDepthwiseWords = 10;
// An int8 panel holds the biases for inputs made unsigned, the scales, and then each column's three weights in a word.
inline constexpr int64_t kInt8DepthwiseWords = 5;

// The windows of one line of outputs. Distances are in pixels of the patch.
struct PatchWindows {
  const float* first;
  const float* weights;
  int64_t height;
  int64_t width;
  int64_t down;  // Between two taps.
  int64_t across;
  int64_t stride;  // Between two windows.
};

struct DepthwiseLoops {
  void (*slide_floats)(const DepthwiseLine& line, float min, float max);
  // Channels lie as interleaved_lane() says.
  void (*slide_bytes)(const DepthwiseLine& line, int32_t padding, Int8Range range);
  // Pixels `begin` to `end` of `count` come from the input, and the others are zeros.
  void (*fill_patch_line)(const float* from, int64_t stride, int64_t channels, int64_t begin, int64_t end,
                          int64_t count, float* to);
  void (*convolve_patch_line)(const PatchWindows& windows, const FloatFinish& finish, Block<float> out);
};

const DepthwiseLoops& depthwise_loops();

}  // namespace xg::runtime
