#pragma once

#include <cmath>

namespace xg::lowering {

struct SignalToNoise {
  double signal = 0;  // Sums of squares.
  double noise = 0;

  // An infinity that both have, as in masked logits, is neither.
  void add(double wanted, double got) {
    if (!std::isfinite(wanted) && (wanted == got || (std::isnan(wanted) && std::isnan(got)))) return;
    signal += wanted * wanted;
    noise += (wanted - got) * (wanted - got);
  }

  double decibels() const {
    if (!std::isfinite(noise)) return -HUGE_VAL;
    return noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise);
  }
};

}  // namespace xg::lowering
