#include "passes/quantizer/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "graph/quantized.h"

namespace xg::passes {
namespace {

using graph::kInt8Range;
using graph::PortQuantization;

constexpr int kFloatFractionBits = 23;

struct Bin {
  double middle;
  double count;
};

// Zero is exact, since padding and ReLU depend on that.
PortQuantization parameters_for(double low, double high) {
  constexpr double kLeastScale = 0x1p-60;  // The product of two scales stays a normal float.
  const double scale = std::max((high - low) / 255, kLeastScale);
  return {static_cast<float>(scale), static_cast<int32_t>(kInt8Range.min - std::llround(low / scale)), kInt8Range};
}

double squared_error(const std::vector<Bin>& bins, const PortQuantization& parameters) {
  // A few calls understate the tails, so what is cut off counts for more than what is rounded.
  constexpr double kClippingWeight = 2;
  const double step = parameters.scale;
  const double low = static_cast<double>(kInt8Range.min - parameters.zero_point) * step;
  const double high = static_cast<double>(kInt8Range.max - parameters.zero_point) * step;
  double error = 0;
  for (const auto& [x, count] : bins) {
    const double clipped = std::max({low - x, x - high, step / 2}) - step / 2;
    const double rounded = std::abs(x) < step / 2 ? x * x : step * step / 12;
    error += count * (rounded + kClippingWeight * clipped * (clipped + step));
  }
  return error;
}

}  // namespace

void Histogram::add(std::span<const float> numbers) {
  for (const float number : numbers) {
    if (!std::isfinite(number)) continue;
    const uint32_t bits = std::bit_cast<uint32_t>(number) >> (kFloatFractionBits - kFractionBits);
    std::vector<uint64_t>& counts = counts_[bits >> kFractionBits];
    if (counts.empty()) counts.resize(size_t{1} << kFractionBits);
    ++counts[bits % (1U << kFractionBits)];
    lowest_ = std::min(lowest_, number);
    highest_ = std::max(highest_, number);
  }
}

PortQuantization Histogram::choose_parameters() const {
  if (lowest_ == highest_) return parameters_for(-1, 1);
  std::vector<Bin> bins;
  for (uint32_t exponent = 0; exponent < counts_.size(); ++exponent) {
    for (uint32_t fraction = 0; fraction < counts_[exponent].size(); ++fraction) {
      if (counts_[exponent][fraction] == 0) continue;
      const uint32_t bits = (((exponent << kFractionBits | fraction) << 1) + 1)
                            << (kFloatFractionBits - kFractionBits - 1);
      bins.push_back({std::clamp(std::bit_cast<float>(bits), lowest_, highest_),
                      static_cast<double>(counts_[exponent][fraction])});
    }
  }

  // Each end in turn is drawn in by up to a factor of 16, while the other stays.
  constexpr int kRounds = 2;
  constexpr int kCandidates = 128;
  const std::array<double, 2> extremes = {lowest_, highest_};
  std::array<double, 2> best = extremes;
  double least = squared_error(bins, parameters_for(best[0], best[1]));
  for (int turn = 0; turn < 2 * kRounds; ++turn) {
    const int end = turn % 2;
    for (int candidate = 0; candidate < kCandidates && extremes[end] != 0; ++candidate) {
      std::array<double, 2> ends = best;
      ends[end] = extremes[end] * std::exp2(-4.0 * candidate / kCandidates);
      const double error = squared_error(bins, parameters_for(ends[0], ends[1]));
      if (error >= least) continue;
      least = error;
      best = ends;
    }
  }
  return parameters_for(best[0], best[1]);
}

}  // namespace xg::passes
