#pragma once

// Symmetric weights. Only the scales are computed here: the integers stay an expression until they are written.

#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "passes/quantizer/layers.h"

namespace xg::passes {

// For some weights, a lower limit on each channel's scale.
using LeastScales = std::unordered_map<graph::Value, std::vector<double>>;

// For the node of each layer that has a weight: the Dequantize of a Quantize of that weight, with the scales that give
// the least squared error. Or what the plan has; or the weight rounded to float16. Tied layers get the same one.
std::unordered_map<graph::Value, graph::Value> quantize_weights(graph::Graph& graph, const std::vector<Layer>& layers,
                                                                LeastScales least_scales,
                                                                const QuantizerOptions& options);

// The bfloat16 scale of a 4-bit group with the least squared error, where each weight's counts by its importance.
float best_group_scale(std::span<const float> weights, std::span<const float> importance);

// From int8 [N, K] within [-8, 7] and bfloat16 [N, groups].
graph::Value dequantized_groups(graph::Graph& graph, graph::Tensor integers, graph::Tensor scales);

// Shows each channel of a float32 constant in turn.
void for_each_channel(graph::Value weight,
                      const std::function<void(int64_t channel, std::span<const float> row)>& take);

}  // namespace xg::passes
