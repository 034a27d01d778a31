#pragma once

#include <functional>

#include "graph/graph.h"

namespace xg::graph {

// Computes a constant in dense slabs, in row-major order, each a range of its first axis that is longer than 1. A
// weight of any size is thus transposed, folded and packed in little memory.
void for_each_slab(Value constant, const std::function<void(const Tensor& slab)>& take);

}  // namespace xg::graph
