#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace xg::passes {

// Counts numbers by their leading bits. The bins thus widen with the magnitude, and one pass serves any range.
class Histogram {
 public:
  void add(std::span<const float> numbers);  // Leaves out infinities and NaN.

  // The int8 scale and zero point with the least squared error over all that was added.
  graph::PortQuantization choose_parameters() const;

 private:
  static constexpr int kFractionBits = 7;

  std::array<std::vector<uint64_t>, 512> counts_;  // By sign and exponent, then by the leading bits of the fraction.
  float lowest_ = 0;
  float highest_ = 0;
};

}  // namespace xg::passes
