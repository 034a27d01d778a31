#pragma once

// Where Winograd's float32 transforms are as good as a direct convolution.

#include <array>
#include <span>

#include "runtime/fast_paths/simd/winograd_loops.h"

namespace xg::runtime {

// How much each pixel of a tile can add to an output.
using TileMagnitudes = std::array<float, kWinogradPoints>;

// Whether the tile is finite, and each window of its first `rows` x `columns` outputs holds a fair share of it. The
// error from the other pixels is then small beside what the window's own can give; an empty window must stay exactly 0.
bool is_even_tile(const TileMagnitudes& magnitudes, int64_t rows, int64_t columns);

// Raises each of `channel_weights` to the largest magnitude that the filter [9][channels] has for that channel. Returns
// whether the filter needs direct sums: if it is not finite, or was set and not learned. Such a filter counts or picks,
// and what it gives is then compared exactly.
bool study_filter(std::span<const float> filter, std::span<float> channel_weights);

}  // namespace xg::runtime
