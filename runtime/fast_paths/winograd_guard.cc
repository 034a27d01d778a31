#include "runtime/fast_paths/winograd_guard.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace xg::runtime {
namespace {

// An even image gives each window a quarter.
constexpr float kLeastShare = 1.0F / 64;
// The transforms scale values up and down, which must neither overflow nor lose digits.
constexpr float kLargestSafe = 1e30F;
constexpr float kSmallestSafe = 1e-30F;

// The bits of a float's mantissa that are zero in an integer below 32, or such a one times a power of two.
constexpr uint32_t kFineBits = (1U << 19) - 1;

struct FilterCounts {
  uint32_t zeros = 0;
  uint32_t bits = 0;     // Of all weights, together.
  uint32_t largest = 0;  // Magnitudes order as their bits do, with NaN last.
};

// The compiler vectorizes a fixed count.
template <size_t kCount>
void study_weights(const float* __restrict weights, float* __restrict channel_weights, FilterCounts& shared) {
  FilterCounts counts = shared;
  for (size_t i = 0; i < kCount; ++i) {
    const uint32_t magnitude = std::bit_cast<uint32_t>(weights[i]) & INT32_MAX;
    counts.zeros += magnitude == 0 ? 1 : 0;
    counts.bits |= magnitude;
    counts.largest = std::max(counts.largest, magnitude);
    channel_weights[i] = std::max(channel_weights[i], std::bit_cast<float>(magnitude));
  }
  shared = counts;
}

}  // namespace

bool is_even_tile(const TileMagnitudes& magnitudes, int64_t rows, int64_t columns) {
  std::array<std::array<float, kWinogradOutputs>, kWinogradInputs> runs;  // Of three pixels.
  float total = 0;
  for (int64_t y = 0; y < kWinogradInputs; ++y) {
    const float* line = &magnitudes[y * kWinogradInputs];
    for (int64_t x = 0; x < kWinogradOutputs; ++x) runs[y][x] = line[x] + line[x + 1] + line[x + 2];
    total += runs[y][0] + runs[y][3];
  }
  float least = total;
  for (int64_t y = 0; y < std::min(rows, kWinogradOutputs); ++y) {
    for (int64_t x = 0; x < std::min(columns, kWinogradOutputs); ++x) {
      least = std::min(least, runs[y][x] + runs[y + 1][x] + runs[y + 2][x]);
    }
  }
  return total == 0 || (total > kSmallestSafe && total < kLargestSafe && least >= total * kLeastShare);
}

bool study_filter(std::span<const float> filter, std::span<float> channel_weights) {
  constexpr size_t kBlock = 16;
  const size_t channels = channel_weights.size();
  FilterCounts counts;
  for (size_t tap = 0; tap < filter.size(); tap += channels) {
    size_t i = 0;
    for (; i + kBlock <= channels; i += kBlock) study_weights<kBlock>(&filter[tap + i], &channel_weights[i], counts);
    for (; i < channels; ++i) study_weights<1>(&filter[tap + i], &channel_weights[i], counts);
  }
  if (counts.zeros == filter.size()) return false;
  return counts.largest > std::bit_cast<uint32_t>(kLargestSafe) || (counts.bits & kFineBits) == 0 ||
         counts.zeros > filter.size() * 3 / 4;
}

}  // namespace xg::runtime
