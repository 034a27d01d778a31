#pragma once

// int8 products for CPUs that add four byte products to a 32-bit sum in one instruction. Rows are unsigned and weights
// signed. Sums stay in registers until they are outputs.

#include "runtime/fast_paths/simd/product_loops.h"

namespace xg::runtime {

struct ByteFactors {
  const uint8_t* rows;
  int64_t stride;  // In bytes. A row's last word may run past its end, where it meets weights of 0.
  const void* panel;
  int64_t depth;  // In words.
  Upcoming upcoming;
};

struct StaticFinish {
  const int32_t* bias;
  const float* scales;
  Int8Range range;
};

struct DynamicFinish {
  const RowQuantization* rows;  // As they were before they were made unsigned.
  const int32_t* weight_sums;
  const float* scales;
  FloatFinish floats;
};

struct DotLoops {
  // Adds 128, to whole vectors. `to` may be `from`.
  void (*make_unsigned)(const int8_t* from, int64_t count, uint8_t* to);
  void (*multiply_static)(const ByteFactors& factors, const StaticFinish& finish, const Block<int8_t>& out);
  void (*multiply_dynamic)(const ByteFactors& factors, const DynamicFinish& finish, const Block<float>& out);
};

const DotLoops& dot_loops();

}  // namespace xg::runtime
