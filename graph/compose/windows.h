#pragma once

// What convolutions and pools share. The graph's windows have two axes, and these have one to three.

#include <cstdint>
#include <vector>

#include "graph/builder.h"

namespace xg::graph::compose {

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
};

using WindowAxes = std::vector<WindowAxis>;

// The last two axes. A single one is the width of an image of height 1.
Window plane_of(const WindowAxes& axes);

// Adds the batch axis that an unbatched input lacks, and takes it from the result again.
Value with_batch(const Builder& b, Value x, int spatial_rank);
Value batched_like(const Builder& b, Value result, Value input);

// Pads the last axes with `fill` and unfolds them: [..., L1, L2] becomes [..., O1, O2, K1, K2].
Value unfold_windows(const Builder& b, Value x, const WindowAxes& axes, Value fill);

// The padding after an axis of this size that lets a last window hang over the end, as long as it starts before that.
int64_t overhanging_padding(const WindowAxis& axis, const Size& size);

}  // namespace xg::graph::compose
