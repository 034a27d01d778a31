#pragma once

// The fast paths themselves. Each works on any CPU; match_fast_path() decides where it pays.

#include <memory>
#include <vector>

#include "runtime/fast_paths/layer.h"

namespace xg::runtime {

// A float32 convolution or fully connected layer.
std::unique_ptr<FastPath> make_float_product(const Layer& layer);
// A static int8 convolution or fully connected layer, or dynamic ones with int8 filters.
std::unique_ptr<FastPath> make_int8_product(const std::vector<Layer>& layers);
// The same layers, for CPUs with VNNI.
std::unique_ptr<FastPath> make_int8_dot_product(const std::vector<Layer>& layers);
// Dynamic fully connected layers with 4-bit filters.
std::unique_ptr<FastPath> make_int4_product(const std::vector<Layer>& layers);
// A float32 or static int8 convolution, 3x3 with stride and dilation 1.
std::unique_ptr<FastPath> make_winograd(const Layer& layer);
// A static int8 depthwise convolution.
std::unique_ptr<FastPath> make_int8_depthwise(const Layer& layer);
// A float32 or static int8 depthwise convolution, 3x3, with a horizontal stride of 1 or 2 and no horizontal dilation.
std::unique_ptr<FastPath> make_sliding_depthwise(const Layer& layer);
// A graph of one float32 max pool, from an argument to an argument.
std::unique_ptr<FastPath> make_max_pool(const xnn::CheckedGraph& graph);

}  // namespace xg::runtime
