#include "runtime/delegate/define_node.h"

#include <algorithm>

#include "runtime/parts.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::runtime {
namespace {

using enum xnn::XNodeUnion;
using xnn::Family;

constexpr std::pair<xnn::XNodeUnion, xnn_unary_operator> kUnary[] = {
    {XNNAbs, xnn_unary_abs},
    {XNNCeiling, xnn_unary_ceiling},
    {XNNClamp, xnn_unary_clamp},
    {XNNConvert, xnn_unary_convert},
    {XNNCos, xnn_unary_cosine},
    {XNNELU, xnn_unary_elu},
    {XNNExp, xnn_unary_exp},
    {XNNFloor, xnn_unary_floor},
    {XNNGelu, xnn_unary_gelu},
    {XNNHardswish, xnn_unary_hardswish},
    {XNNLeakyReLU, xnn_unary_leaky_relu},
    {XNNLog, xnn_unary_log},
    {XNNNegate, xnn_unary_negate},
    {XNNReciprocalSquareRoot, xnn_unary_reciprocal_square_root},
    {XNNSigmoid, xnn_unary_sigmoid},
    {XNNSin, xnn_unary_sine},
    {XNNSquare, xnn_unary_square},
    {XNNSquareRoot, xnn_unary_square_root},
    {XNNTanh, xnn_unary_tanh},
};

constexpr std::pair<xnn::XNodeUnion, xnn_binary_operator> kBinary[] = {
    {XNNAdd, xnn_binary_add},           {XNNDiv, xnn_binary_divide},        {XNNMaximum, xnn_binary_maximum},
    {XNNMinimum, xnn_binary_minimum},   {XNNMultiply, xnn_binary_multiply}, {XNNPReLU, xnn_binary_prelu},
    {XNNSubtract, xnn_binary_subtract},
};

template <typename Table>
auto operator_for(const Table& table, xnn::XNodeUnion kind) {
  return std::find_if(std::begin(table), std::end(table), [&](const auto& row) { return row.first == kind; })->second;
}

std::array<size_t, xnn::kMaxDims> per_axis(const flatbuffers::Vector<uint32_t>* numbers) {
  std::array<size_t, xnn::kMaxDims> result{};
  if (numbers != nullptr) std::copy(numbers->begin(), numbers->end(), result.begin());
  return result;
}

uint32_t translate_flag(uint32_t flags, uint32_t ours, uint32_t theirs) { return (flags & ours) != 0 ? theirs : 0; }

xnn_status define_unary(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids) {
  xnn_unary_params parameters{};
  if (node.kind == XNNClamp) parameters.clamp = {node.min, node.max};
  if (node.kind == XNNELU) parameters.elu = {node.as<xnn::EluNode>().alpha()};
  if (node.kind == XNNLeakyReLU) parameters.leaky_relu = {node.as<xnn::LeakyReluNode>().negative_slope()};
  return xnn_define_unary(subgraph, operator_for(kUnary, node.kind), &parameters, ids.inputs[0], ids.output, 0);
}

xnn_status define_convolution(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids) {
  const auto& c = node.as<xnn::ConvNode>();
  const auto& in = ids.inputs;
  if (node.kind == XNNDepthwiseConv2d) {
    return xnn_define_depthwise_convolution_2d(subgraph, c.padding_top(), c.padding_right(), c.padding_bottom(),
                                               c.padding_left(), c.kernel_height(), c.kernel_width(),
                                               c.subsampling_height(), c.subsampling_width(), c.dilation_height(),
                                               c.dilation_width(), c.group_output_channels() / c.group_input_channels(),
                                               c.groups(), node.min, node.max, in[0], in[1], in[2], ids.output, 0);
  }
  if (node.kind == XNNConvTranspose2d) {
    return xnn_define_deconvolution_2d(
        subgraph, c.padding_top(), c.padding_right(), c.padding_bottom(), c.padding_left(), c.adjustment_height(),
        c.adjustment_width(), c.kernel_height(), c.kernel_width(), c.subsampling_height(), c.subsampling_width(),
        c.dilation_height(), c.dilation_width(), c.groups(), c.group_input_channels(), c.group_output_channels(),
        node.min, node.max, in[0], in[1], in[2], ids.output, 0);
  }
  return xnn_define_convolution_2d(subgraph, c.padding_top(), c.padding_right(), c.padding_bottom(), c.padding_left(),
                                   c.kernel_height(), c.kernel_width(), c.subsampling_height(), c.subsampling_width(),
                                   c.dilation_height(), c.dilation_width(), c.groups(), c.group_input_channels(),
                                   c.group_output_channels(), node.min, node.max, in[0], in[1], in[2], ids.output, 0);
}

xnn_status define_pool(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids) {
  if (node.kind == XNNArgMaxPooling2d) {
    const auto& p = node.as<xnn::ArgMaxPoolNode>();
    return xnn_define_argmax_pooling_2d(subgraph, p.padding_top(), p.padding_right(), p.padding_bottom(),
                                        p.padding_left(), p.pooling_height(), p.pooling_width(), ids.inputs[0],
                                        ids.output, ids.index_output, 0);
  }
  const auto& p = node.as<xnn::PoolNode>();
  if (node.kind == XNNAvgPooling2d) {
    return xnn_define_average_pooling_2d(subgraph, p.padding_top(), p.padding_right(), p.padding_bottom(),
                                         p.padding_left(), p.pooling_height(), p.pooling_width(), p.stride_height(),
                                         p.stride_width(), node.min, node.max, ids.inputs[0], ids.output, 0);
  }
  return xnn_define_max_pooling_2d(subgraph, p.padding_top(), p.padding_right(), p.padding_bottom(), p.padding_left(),
                                   p.pooling_height(), p.pooling_width(), p.stride_height(), p.stride_width(),
                                   p.dilation_height(), p.dilation_width(), node.min, node.max, ids.inputs[0],
                                   ids.output, 0);
}

xnn_status define_concatenate(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids) {
  const auto axis = static_cast<int32_t>(node.as<xnn::CatNode>().axis());
  const auto& in = ids.inputs;
  switch (node.input_count) {
    case 1:
      return xnn_define_copy(subgraph, in[0], ids.output, 0);
    case 2:
      return xnn_define_concatenate2(subgraph, axis, in[0], in[1], ids.output, 0);
    case 3:
      return xnn_define_concatenate3(subgraph, axis, in[0], in[1], in[2], ids.output, 0);
    case 4:
      return xnn_define_concatenate4(subgraph, axis, in[0], in[1], in[2], in[3], ids.output, 0);
    default:
      return xnn_define_concatenate5(subgraph, axis, in[0], in[1], in[2], in[3], in[4], ids.output, 0);
  }
}

template <Family kFamily>
xnn_status define_as(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids, size_t rank) {
  const auto& in = ids.inputs;
  const uint32_t out = ids.output;
  if constexpr (!kIsBuilt<kFamily>) return xnn_status_unsupported_parameter;
  switch (kFamily) {
    case Family::kUnary:
    case Family::kConvert:
      return define_unary(subgraph, node, ids);
    case Family::kBinary:
      return xnn_define_binary(subgraph, operator_for(kBinary, node.kind), nullptr, in[0], in[1], out, 0);
    case Family::kSoftmax:
      return xnn_define_softmax(subgraph, in[0], out, 0);
    case Family::kFullyConnected:
      return xnn_define_fully_connected(subgraph, node.min, node.max, in[0], in[1], in[2], out,
                                        translate_flag(node.flags, xnn::kTransposeWeights, XNN_FLAG_TRANSPOSE_WEIGHTS));
    case Family::kMatmul:
      return xnn_define_batch_matrix_multiply(subgraph, in[0], in[1], out,
                                              translate_flag(node.flags, xnn::kTransposeWeights, XNN_FLAG_TRANSPOSE_B));
    case Family::kAttention:
#ifdef XNN_VALUE_FLAG_PERSISTENT  // Later versions of XNNPACK have neither this flag nor the node.
      return xnn_define_scaled_dot_product_attention(subgraph, xnn_attention_logits_cap_type_none, nullptr, in[0],
                                                     in[1], in[2], in[3], in[4], out, 0);
#else
      return xnn_status_unsupported_parameter;
#endif
    case Family::kConvolution:
      return define_convolution(subgraph, node, ids);
    case Family::kPool:
      return define_pool(subgraph, node, ids);
    case Family::kMean: {
      const size_t axes[] = {rank - 3, rank - 2};
      return xnn_define_static_reduce(subgraph, xnn_reduce_mean, 2, axes, in[0], out,
                                      translate_flag(node.flags, xnn::kKeepDims, XNN_FLAG_KEEP_DIMS));
    }
    case Family::kResize: {
      const auto& resize = node.as<xnn::ResizeNode>();
      return xnn_define_static_resize_bilinear_2d(
          subgraph, resize.new_height(), resize.new_width(), in[0], out,
          translate_flag(node.flags, xnn::kAlignCorners, XNN_FLAG_ALIGN_CORNERS));
    }
    case Family::kCopy:
    case Family::kReshape:
      return xnn_define_copy(subgraph, in[0], out, 0);
    case Family::kTranspose:
      return xnn_define_static_transpose(subgraph, rank, per_axis(node.as<xnn::TransposeNode>().perm()).data(), in[0],
                                         out, 0);
    case Family::kSlice: {
      const auto& slice = node.as<xnn::SliceNode>();
      return xnn_define_static_slice(subgraph, rank, per_axis(slice.offsets()).data(), per_axis(slice.sizes()).data(),
                                     in[0], out, 0);
    }
    case Family::kPad: {
      const auto& pad = node.as<xnn::PadNode>();
      return xnn_define_static_constant_pad(subgraph, per_axis(pad.pre_paddings()).data(),
                                            per_axis(pad.post_paddings()).data(), pad.padding_value(), in[0], out, 0);
    }
    case Family::kConcatenate:
      return define_concatenate(subgraph, node, ids);
  }
  return xnn_status_invalid_parameter;
}

// A function for each family, so that the linker can drop those that are not built.
constexpr auto kDefiners = []<size_t... kFamilies>(std::index_sequence<kFamilies...>) {
  return std::array{define_as<static_cast<Family>(kFamilies)>...};
}(std::make_index_sequence<kFamilyParts.size()>());

}  // namespace

xnn_status define_node(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids, size_t rank) {
  return kDefiners[static_cast<size_t>(node.family)](subgraph, node, ids, rank);
}

}  // namespace xg::runtime
