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

}  // namespace xg::graph::compose
