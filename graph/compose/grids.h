#pragma once

// Sampling an image at any points.

#include <cstdint>

#include "graph/builder.h"

namespace xg::graph::compose {

// The numbers are PyTorch's.
struct Sampling {
  enum Interpolation : uint8_t { kLinear, kNearest, kCubic };
  enum Outside : uint8_t { kZeros, kBorder, kReflection };

  Interpolation interpolation;
  Outside outside;
  bool aligns_corners;
};

// Samples x [N, C, space...] at the coordinates [N, points..., axes], which run from -1 to 1, the last axis's first.
Value sampled(const Builder& b, Value x, Value coordinates, const Sampling& how);

// The points that the maps `theta` [N, axes, axes + 1] give for an image of this size, [N, C, space...].
Value affine_grid(const Builder& b, Value theta, const Shape& size, bool aligns_corners);

}  // namespace xg::graph::compose
