#pragma once

#include <cstddef>
#include <vector>

#include "passes/quantizer/layers.h"

namespace xg::passes {

// Static int8: calibrates, then quantizes the layers and the arithmetic between them. Returns how much of that
// arithmetic there is.
size_t quantize_with_fixed_scales(graph::Graph& graph, const std::vector<Layer>& layers,
                                  const QuantizerOptions& options, const SkipList& skipped);

}  // namespace xg::passes
