#pragma once

// The inner loops of resizing.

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

inline constexpr int64_t kResampleBand = 64;

// Sums `count` weighted rows of kResampleBand elements.
using ResampleLoop = void (*)(const void* rows, const void* weights, int64_t count, void* sums);

struct ResampleLoops {
  ResampleLoop floats;
  ResampleLoop bytes;  // With int32 weights that have 22 bits of fraction.
};

ResampleLoops resample_loops();

}  // namespace xg::runtime
