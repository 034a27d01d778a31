#pragma once

#include <string>
#include <vector>

#include "lowering/calibration/signal_to_noise.h"
#include "lowering/lower.h"

namespace xg::tools {

struct LayerError {
  std::string name;
  std::string operation;
  lowering::SignalToNoise ratio;
};

// Compares each quantized layer with the same layer, on the same inputs, without the rounding that the graph holds: of
// its input and its result, and of its weights unless they came as integers. The worst come first. `graph` has not been
// through the finishing passes.
std::vector<LayerError> rank_layers(graph::Graph& graph, const lowering::CallSource& calls,
                                    const lowering::LowerOptions& options);

}  // namespace xg::tools
