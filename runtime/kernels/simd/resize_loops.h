#pragma once

// The inner loop of a bilinear resize.

#include <cstdint>

namespace xg::runtime {

// Two neighbours, as offsets in elements, and how much of the second a result takes.
struct Blend {
  int64_t first;
  int64_t second;
  float share;
};

// Writes one line of `columns` pixels. Reads up to a vector past a pixel.
using BlendLoop = void (*)(const float* image, const Blend& down, const Blend* across, int64_t columns,
                           int64_t channels, float* line);

BlendLoop blend_loop();

}  // namespace xg::runtime
