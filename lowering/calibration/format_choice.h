#pragma once

// --quantize auto: the format of each weight, from its measured effect on the output.

#include "lowering/calibration/trials.h"

namespace xg::lowering {

// Fills the formats of the recipe's plan so that the model keeps to the limits in `options` on `calls`, or says what
// can be had. The graph is the float model, and `saved` the version of it that will be written.
void choose_formats(graph::Graph& graph, const Roots& saved, const Recipe& recipe, const CallSource& calls,
                    bool has_distribution, const LowerOptions& options);

}  // namespace xg::lowering
