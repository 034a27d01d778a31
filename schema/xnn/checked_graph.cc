#include "schema/xnn/checked_graph.h"

#include <algorithm>

#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {

Shape Shape::of(std::span<const int64_t> sizes) {
  Shape shape{.rank = sizes.size()};
  std::copy(sizes.begin(), sizes.end(), shape.sizes.begin());
  return shape;
}

int64_t Shape::elements() const {
  int64_t count = 1;
  for (const int64_t size : span()) count *= size;
  return count;
}

std::string describe(const Node& node) { return cat("node ", node.position, " (", EnumNameXNodeUnion(node.kind), ")"); }

DType storage_type(XNNDatatype datatype) {
  using enum XNNDatatype;
  switch (datatype) {
    case fp32:
      return DType::kF32;
    case fp16:
      return DType::kF16;
    case bf16:
      return DType::kBF16;
    case qint32:
    case qcint32:
    case int32:
      return DType::kI32;
    case quint8:
    case qcint4:
    case qbint4:
      return DType::kU8;
    default:
      return DType::kI8;
  }
}

Family family_of(XNodeUnion kind) {
  using enum XNodeUnion;
  switch (kind) {
    case XNNAdd:
    case XNNSubtract:
    case XNNMultiply:
    case XNNDiv:
    case XNNMinimum:
    case XNNMaximum:
    case XNNPReLU:
      return Family::kBinary;
    case XNNConcatenate2:
    case XNNConcatenate3:
    case XNNConcatenate4:
    case XNNConcatenate5:
      return Family::kConcatenate;
    case XNNConv2d:
    case XNNDepthwiseConv2d:
    case XNNConvTranspose2d:
      return Family::kConvolution;
    case XNNAvgPooling2d:
    case XNNMaxPooling2d:
    case XNNArgMaxPooling2d:
      return Family::kPool;
    case XNNConvert:
      return Family::kConvert;
    case XNNCopy:
      return Family::kCopy;
    case XNNSoftmax:
      return Family::kSoftmax;
    case XNNFullyConnected:
      return Family::kFullyConnected;
    case XNNBatchMatrixMultiply:
      return Family::kMatmul;
    case XNNGlobalAvgPooling2d:
      return Family::kMean;
    case XNNStaticResizeBilinear2D:
      return Family::kResize;
    case XNNStaticConstantPad:
      return Family::kPad;
    case XNNStaticReshape:
      return Family::kReshape;
    case XNNStaticSlice:
      return Family::kSlice;
    case XNNStaticTranspose:
      return Family::kTranspose;
    case XNNScaledDotProductAttention:
      return Family::kAttention;
    default:
      return Family::kUnary;
  }
}

std::array<Window, 2> windows_of(const Node& node) {
  if (node.family == Family::kConvolution) {
    const auto& conv = node.as<ConvNode>();
    return {{{conv.kernel_height(), conv.subsampling_height(), conv.dilation_height(), conv.padding_top(),
              conv.padding_bottom(), conv.adjustment_height()},
             {conv.kernel_width(), conv.subsampling_width(), conv.dilation_width(), conv.padding_left(),
              conv.padding_right(), conv.adjustment_width()}}};
  }
  if (node.kind == XNodeUnion::XNNArgMaxPooling2d) {
    const auto& pool = node.as<ArgMaxPoolNode>();
    return {{{pool.pooling_height(), pool.pooling_height(), 1, pool.padding_top(), pool.padding_bottom()},
             {pool.pooling_width(), pool.pooling_width(), 1, pool.padding_left(), pool.padding_right()}}};
  }
  const auto& pool = node.as<PoolNode>();
  const bool dilates = node.kind == XNodeUnion::XNNMaxPooling2d;
  return {{{pool.pooling_height(), pool.stride_height(), dilates ? pool.dilation_height() : 1, pool.padding_top(),
            pool.padding_bottom()},
           {pool.pooling_width(), pool.stride_width(), dilates ? pool.dilation_width() : 1, pool.padding_left(),
            pool.padding_right()}}};
}

Channels channels_of(const CheckedGraph& graph, const Node& node) {
  if (node.family == Family::kFullyConnected) {
    const Shape& filter = graph.values[node.inputs[1]].shape;
    return (node.flags & kTransposeWeights) != 0 ? Channels{filter[0], filter[1]} : Channels{filter[1], filter[0]};
  }
  const auto& conv = node.as<ConvNode>();
  const int64_t groups = conv.groups();
  if (node.kind == XNodeUnion::XNNDepthwiseConv2d) {
    return {groups, groups * (conv.group_output_channels() / conv.group_input_channels())};
  }
  return {groups * conv.group_input_channels(), groups * conv.group_output_channels()};
}

}  // namespace xg::xnn
