#pragma once

#include "lowering/calibration/graph_runner.h"
#include "passes/quantizer/quantizer.h"

namespace xg::lowering {

// Rounds each linear that is to have 4 bits so that its errors cancel on the inputs that `calls` give it, and puts the
// results in options.plan.
void compensate(graph::Graph& graph, const CallSource& calls, const passes::QuantizerOptions& options);

}  // namespace xg::lowering
