#pragma once

// How far a result may be from the reference's.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "graph/graph.h"

namespace xg::tools {

// About the rounding error of a node's operands, as a share of each.
double nudge_for(graph::Value node);
graph::Tensor nudged(const graph::Tensor& tensor, double share, int trial, uint32_t seed);

// Says how `got` differs from compute(0), if it does by more than rounding can explain. For any other trial, `compute`
// first nudges the operands of its arithmetic.
std::optional<std::string> find_difference(const graph::Tensor& got, bool is_quantized,
                                           const std::function<graph::Tensor(int trial)>& compute);

}  // namespace xg::tools
