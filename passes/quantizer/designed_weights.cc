#include "passes/quantizer/designed_weights.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "passes/quantizer/weights.h"

namespace xg::passes {
namespace {

using Row = std::span<const float>;

bool has_mirrored_magnitudes(Row row, float tolerance) {
  return std::equal(row.begin(), row.end(), row.rbegin(),
                    [&](float a, float b) { return std::abs(std::abs(a) - std::abs(b)) <= tolerance; });
}

// Sinusoids and linear-phase filters mirror about their middle; those of a Fourier transform after the first sample.
bool is_wave(Row row) {
  constexpr float kRounding = 1e-3F;
  const auto [low, high] = std::ranges::minmax(row);
  const float tolerance = kRounding * std::max({-low, high, 1e-6F});
  return has_mirrored_magnitudes(row, tolerance) || has_mirrored_magnitudes(row.subspan(1), tolerance);
}

// One run of numbers of one sign between zeros, as a mel filter is.
bool is_band(Row row) {
  const auto is_zero = [](float x) { return x == 0; };
  const auto first = std::find_if_not(row.begin(), row.end(), is_zero);
  const auto last = std::find_if(first, row.end(), [&](float x) { return is_zero(x) || (x < 0) != (*first < 0); });
  return 2 * (last - first) <= std::ssize(row) && std::all_of(last, row.end(), is_zero);
}

}  // namespace

bool looks_designed(graph::Value weight) {
  // A shorter row could mirror by chance.
  constexpr size_t kShortestRow = 8;
  bool all_fit = true;
  bool any_varies = false;  // Zeros and ones are how an untrained layer starts.
  for_each_channel(weight, [&](int64_t /*channel*/, Row row) {
    all_fit = all_fit && row.size() >= kShortestRow && (is_band(row) || is_wave(row));
    any_varies = any_varies || std::ranges::adjacent_find(row, std::not_equal_to()) != row.end();
  });
  return all_fit && any_varies;
}

}  // namespace xg::passes
