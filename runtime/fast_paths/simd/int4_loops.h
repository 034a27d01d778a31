#pragma once

// int8 x int4, in blocks of 32 columns. A panel is a series of groups: the words of the group's blocks, just as the
// file has them with eight nibbles each, and then the group's bfloat16 scales. Scale i shares a word with scale
// i + panel width / 2.

#include "runtime/fast_paths/simd/product_loops.h"

namespace xg::runtime {

inline constexpr int64_t kInt4Block = 32;

struct Int4Panel {
  const std::byte* bytes;
  int64_t groups;
  int64_t blocks_per_group;
};

// A panel as signed bytes, with a float scale for each block and channel.
struct WideInt4Panel {
  int32_t* words;
  float* scales;
  int32_t* offsets;  // For each block and channel, what undoes the 128 that a row has added.
  int64_t blocks;
};

// Both products make the same integer of each block, and add those in the same order, so they give the same bits.
struct Int4Loops {
  // Puts the even columns of every eight before the odd ones, as the nibbles come. A row that is to meet a packed panel
  // gets a correction for each block; one for a wide panel gets none, and has 128 added instead.
  void (*arrange_row)(int8_t* row, int64_t blocks, int32_t* corrections);
  void (*multiply_row)(const int8_t* row, const int32_t* corrections, const Int4Panel& panel, float* sums);

  void (*widen)(const Int4Panel& panel, const WideInt4Panel& wide);
  void (*multiply_rows)(const int8_t* rows, int64_t stride, int64_t count, const WideInt4Panel& wide, Upcoming upcoming,
                        float* sums);

  // Takes each row's zero point out of the sums. `scales` may be null.
  void (*finish)(const float* sums, const RowQuantization* rows, const float* weight_sums, const float* scales,
                 const FloatFinish& finish, const Block<float>& out);
};

const Int4Loops& int4_loops();

}  // namespace xg::runtime
