#pragma once

#include <cstddef>
#include <vector>

#include "passes/quantizer/layers.h"

namespace xg::passes {

// A few channels of a norm's result, or a few columns of the linears that alone read it, are often far larger than the
// rest, and set the scale for all. This divides each channel of the norm by a factor and multiplies the columns by it,
// so that both are flatter and the product is the same. Updates `layers`, and returns how many norms it changed.
size_t balance_norms(graph::Graph& graph, std::vector<Layer>& layers);

}  // namespace xg::passes
