#pragma once

// Convolutions.

#include <cstdint>
#include <vector>

#include "graph/builder.h"
#include "graph/compose/windows.h"

namespace xg::graph::compose {

struct Convolution {
  WindowAxes axes;
  std::vector<int64_t> output_padding;  // For each axis.
  int64_t groups = 1;
  bool transposed = false;
};

// Over one to three axes, with channels first and an optional batch axis. `bias` may be null.
Value convolved(const Builder& b, Value input, Value weight, Value bias, const Convolution& how);

// [N, C, H, W] to [N, C * kh * kw, windows]
Value columns_of(const Builder& b, Value images, const WindowAxes& axes, Value fill);

// Adds up the columns [N, C * taps, windows] into images of this shape, [N, C, space...]. `places` has the pixel of
// each tap of each window, or the count of pixels where that is padding.
Value summed_into_pixels(const Builder& b, Value columns, Value places, const Shape& shape);

}  // namespace xg::graph::compose
