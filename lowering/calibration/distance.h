#pragma once

// How far a quantized model's outputs are from the float model's.

#include <optional>
#include <span>
#include <vector>

#include "lowering/calibration/graph_runner.h"
#include "lowering/calibration/signal_to_noise.h"

namespace xg::lowering {

graph::Values float_outputs(const std::vector<graph::Port>& outputs);

struct Distance {
  double sqnr_db;            // Of the worst output.
  std::optional<double> kl;  // The mean over the rows of the first.
};

class DistanceMeter {
 public:
  // With `has_distribution`, the first value's last axis holds logits, or if it is a softmax, probabilities.
  DistanceMeter(const graph::Values& values, bool has_distribution);

  void add(size_t value, std::span<const float> wanted, std::span<const float> got);
  Distance result() const;

 private:
  double divergence(std::span<const float> wanted, std::span<const float> got) const;

  std::vector<SignalToNoise> ratios_;
  size_t classes_ = 0;
  bool has_probabilities_ = false;
  double divergence_ = 0;
  size_t rows_ = 0;
};

}  // namespace xg::lowering
