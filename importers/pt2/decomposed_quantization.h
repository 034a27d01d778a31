#pragma once

#include "graph/graph.h"

namespace xg::importers::pt2 {

// run_decompositions() writes torchao's affine operators out as float arithmetic, which would store a 4-bit weight as
// float32. This puts the quantization ops back where the arithmetic is exactly theirs.
void recompose_quantization(graph::Graph& graph);

}  // namespace xg::importers::pt2
