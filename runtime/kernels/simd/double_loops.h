#pragma once

// The inner loop of the float64 product.

#include <cstdint>

namespace xg::runtime {

inline constexpr int64_t kDoubleTileRows = 4;
inline constexpr int64_t kDoubleTileColumns = 16;

// Adds left [depth, tile rows] x right [depth, tile columns] to a tile of sums, whose rows lie `stride` apart. Columns
// past the first `columns` may be left out.
using DoubleTileLoop = void (*)(const double* left, const double* right, int64_t depth, int64_t columns, double* sums,
                                int64_t stride);

DoubleTileLoop double_tile_loop();

}  // namespace xg::runtime
