#pragma once

// Activations that are no one function of the graph.

#include "graph/builder.h"

namespace xg::graph::compose {

inline constexpr double kSeluAlpha = 1.6732632423543772;
inline constexpr double kSeluScale = 1.0507009873554805;

Value scaled_elu(const Builder& b, Value x, double alpha, double scale, double input_scale);
// Above the threshold, it is x itself.
Value softplus(const Builder& b, Value x, double beta, double threshold);
Value mish(const Builder& b, Value x);
Value swish(const Builder& b, Value x, double steepness);

}  // namespace xg::graph::compose
