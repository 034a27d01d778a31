#include "schema/xnn/node_rules.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/checked.h"
#include "base/half.h"
#include "base/limits.h"
#include "schema/require.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {
namespace {

using Numbers = flatbuffers::Vector<uint32_t>;

// Keeps XNNPACK's 32-bit arithmetic on windows, and ours on sizes, from overflowing.
constexpr int64_t kMaxWindow = int64_t{1} << 20;
constexpr int64_t kMaxChannels = int64_t{1} << 28;

bool is_one_of(XNNDatatype datatype, std::initializer_list<XNNDatatype> allowed) {
  return std::find(allowed.begin(), allowed.end(), datatype) != allowed.end();
}

bool is_static_int8(const Value& value) { return value.datatype == qint8 || value.datatype == quint8; }

struct Product {
  XNNDatatype input, filter, bias, output;
  bool convolution;  // Convolutions take it too, and not only fully connected nodes.
};

constexpr Product kProducts[] = {
    {fp32, fp32, fp32, fp32, true},        {fp16, fp32, fp32, fp16, true},         {qint8, qint8, qint32, qint8, true},
    {qint8, qcint8, qcint32, qint8, true}, {quint8, quint8, qint32, quint8, true}, {qdint8, qcint8, fp32, fp32, true},
    {qdint8, qcint8, fp32, fp16, true},    {fp16, fp16, fp16, fp16, false},        {fp32, qcint8, fp32, fp32, false},
    {fp32, qcint4, fp32, fp32, false},     {qdint8, qcint4, fp32, fp32, false},    {qdint8, qcint4, fp32, fp16, false},
    {qdint8, qbint4, fp32, fp32, false},   {qdint8, qbint4, fp32, fp16, false},
};

class NodeChecker {
 public:
  NodeChecker(const CheckedGraph& graph, const Node& node)
      : graph_(graph), node_(node), in_(graph.input(node, 0)), out_(graph.values[node.output]) {}

  Status check() const {
    XG_TRY(check_bounds());
    switch (node_.family) {
      case Family::kUnary:
        return check_unary();
      case Family::kConvert:
        return check_convert();
      case Family::kBinary:
        return check_binary();
      case Family::kSoftmax:
      case Family::kAttention:
        return uniform({fp32, fp16});
      case Family::kMean:
        return uniform({fp32, fp16, qint8, quint8});
      case Family::kFullyConnected:
        return check_fully_connected();
      case Family::kMatmul:
        return check_matmul();
      case Family::kConvolution:
        return check_convolution();
      case Family::kPool:
        return check_pool();
      case Family::kCopy:
        return moves({fp32, fp16, bf16, int32, qint8, quint8});
      case Family::kReshape:
        return check_reshape();
      default:
        XG_TRY(moves({fp32, fp16, qint8, quint8}));
        return check_movement();
    }
  }

 private:
  const Value& input(size_t index) const { return graph_.input(node_, index); }

  Status datatypes_fit(bool fit) const {
    if (fit) return {};
    std::string list;
    for (const uint32_t index : node_.used_inputs()) {
      list += cat(list.empty() ? "" : ", ", EnumNameXNNDatatype(graph_.values[index].datatype));
    }
    return failure(Code::kUnsupported, "XNNPACK cannot run it from ", list, " to ", EnumNameXNNDatatype(out_.datatype));
  }

  Status uniform(std::initializer_list<XNNDatatype> allowed) const {
    bool fit = is_one_of(out_.datatype, allowed);
    for (const uint32_t index : node_.used_inputs()) fit = fit && graph_.values[index].datatype == out_.datatype;
    return datatypes_fit(fit);
  }

  Status moves(std::initializer_list<XNNDatatype> allowed) const {
    XG_TRY(uniform(allowed));
    for (const uint32_t index : node_.used_inputs()) {
      const Value& value = graph_.values[index];
      XG_TRY(unsupported_unless(value.scale == out_.scale && value.zero_point == out_.zero_point,
                                "its inputs and its output must have the same scale and zero point"));
    }
    return {};
  }

  // Outside such a range XNNPACK's fixed-point arithmetic overflows, and it gives wrong numbers without a word.
  static Status ratio_within(float ratio, float lowest, float highest) {
    return unsupported_unless(ratio >= lowest && ratio <= highest, "the ratio of its input and output scales is ",
                              ratio, ", but XNNPACK is only right from ", lowest, " to ", highest);
  }

  Status check_bounds() const {
    XG_TRY(invalid_unless(node_.min <= node_.max, "its bounds ", node_.min, " and ", node_.max, " hold no number"));
    if (out_.datatype == int32) return unsupported_unless(!node_.is_bounded(), "XNNPACK cannot bound an int32 result");
    if (out_.datatype != fp16 || node_.family == Family::kUnary || node_.family == Family::kBinary) return {};
    return unsupported_unless(f16_to_float(float_to_f16(node_.min)) < f16_to_float(float_to_f16(node_.max)),
                              "its bounds are equal in fp16");
  }

  Status check_unary() const {
    XG_TRY(uniform({fp32, fp16, bf16, qint8, quint8}));
    if (node_.kind == XNodeUnion::XNNELU) {
      return invalid_unless(std::isfinite(node_.as<EluNode>().alpha()), "its alpha is not finite");
    }
    if (node_.kind != XNodeUnion::XNNLeakyReLU) return {};
    const float slope = node_.as<LeakyReluNode>().negative_slope();
    XG_TRY(invalid_unless(std::isfinite(slope), "its slope is not finite"));
    if (!is_static_int8(out_)) return {};
    XG_TRY(ratio_within(in_.scale / out_.scale, 0x1p-8F, 0x1p7F));
    return ratio_within(std::fabs(slope) * in_.scale / out_.scale, 0, 127);
  }

  Status check_convert() const {
    if (out_.datatype == qdint8) return datatypes_fit(is_one_of(in_.datatype, {fp32, fp16}));
    XG_TRY(datatypes_fit(is_one_of(in_.datatype, {fp32, fp16, bf16, int32, qint8, quint8}) &&
                         is_one_of(out_.datatype, {fp32, fp16, bf16, qint8, quint8})));
    if (!is_static_int8(in_) || in_.datatype != out_.datatype) return {};
    return ratio_within(in_.scale / out_.scale, 0x1p-8F, 0x1p7F);
  }

  Status check_binary() const {
    if (out_.datatype == int32)
      return node_.kind == XNodeUnion::XNNDiv || node_.kind == XNodeUnion::XNNPReLU ? datatypes_fit(false)
                                                                                    : uniform({int32});
    XG_TRY(uniform({fp32, fp16, bf16, qint8, quint8}));
    if (!is_static_int8(out_)) return {};
    if (node_.kind == XNodeUnion::XNNMultiply)
      return ratio_within(in_.scale * input(1).scale / out_.scale, 0x1p-32F, 255.99F);
    if (node_.kind != XNodeUnion::XNNAdd && node_.kind != XNodeUnion::XNNSubtract) return {};
    return ratio_within(std::max(in_.scale, input(1).scale) / out_.scale, 0x1p-10F, 0x1p14F);
  }

  Status check_product_types() const {
    const bool convolution = node_.family == Family::kConvolution;
    return datatypes_fit(std::any_of(std::begin(kProducts), std::end(kProducts), [&](const Product& product) {
      return product.input == in_.datatype && product.filter == input(1).datatype && product.output == out_.datatype &&
             (node_.input_count == 2 || product.bias == input(2).datatype) && (product.convolution || !convolution);
    }));
  }

  float largest_filter_scale() const {
    if (input(1).scales == kNoId) return input(1).scale;
    const Constant& scales = graph_.constants[input(1).scales];
    float largest = 0;
    for (size_t offset = 0; scales.data != nullptr && offset + sizeof(float) <= scales.size; offset += sizeof(float)) {
      float scale = 0;
      std::memcpy(&scale, scales.data + offset, sizeof scale);
      largest = std::max(largest, scale);
    }
    return largest;
  }

  Status check_weights(uint32_t channel_dim, uint32_t nonbatch_dims) const {
    const Value& filter = input(1);
    XG_TRY(invalid_unless(filter.shape.elements() > 0, "its filter is empty"));
    if (node_.input_count == 3) {
      const int64_t channels = channels_of(graph_, node_).out;
      XG_TRY(invalid_unless(input(2).shape.elements() == channels && input(2).shape.from_end(0) == channels,
                            "its bias has shape ", input(2).shape.span(), ", for ", channels, " channels"));
    }
    XG_TRY(unsupported_unless(filter.scales == kNoId || filter.channel_dim == channel_dim,
                              "its filter has scales along axis ", filter.channel_dim,
                              ", not along its output channels"));
    XG_TRY(unsupported_unless(filter.datatype != qint8 || filter.zero_point == 0, "its filter has a zero point"));
    XG_TRY(unsupported_unless(in_.datatype != qdint8 || in_.nonbatch_dims == nonbatch_dims,
                              "its input is quantized over ", in_.nonbatch_dims, " axes, not ", nonbatch_dims));
    if (!is_static_int8(in_)) return {};
    const float ratio = in_.scale * largest_filter_scale() / out_.scale;
    return unsupported_unless(ratio < 256, "input scale x filter scale / output scale is ", ratio,
                              ", and must be below 256");
  }

  Status check_fully_connected() const {
    XG_TRY(check_product_types());
    if (!graph_.has_constant_weights(node_)) return uniform({fp32, fp16}).within("its weights are not constant");
    const Value& filter = input(1);
    const bool transposed = (node_.flags & kTransposeWeights) != 0;
    XG_TRY(invalid_unless(filter.shape.rank == 2, "its filter has shape ", filter.shape.span()));
    XG_TRY(unsupported_unless(!transposed || !is_one_of(filter.datatype, {qcint4, qbint4}),
                              "its 4-bit filter is transposed"));
    XG_TRY(unsupported_unless(in_.datatype != fp32 || filter.scales == kNoId || node_.input_count == 2,
                              "with a float input, XNNPACK multiplies its bias by the filter's scales"));
    XG_TRY(unsupported_unless(in_.datatype != fp32 || filter.datatype != qcint4 || filter.shape[1] % 2 == 0,
                              "with a float input, XNNPACK on Arm misreads 4-bit rows of odd length"));
    return check_weights(transposed ? 1 : 0, 1);
  }

  Status check_matmul() const {
    if (in_.datatype != qdint8) return uniform({fp32, fp16});
    const Shape& second = input(1).shape;
    XG_TRY(datatypes_fit(input(1).datatype == qcint8 && out_.datatype == fp32));
    XG_TRY(unsupported_unless(second.rank >= 2 && second.elements() == second.from_end(0) * second.from_end(1),
                              "its quantized operand has shape ", second.span(), ", and must be one matrix"));
    return check_weights(static_cast<uint32_t>(second.rank) - ((node_.flags & kTransposeWeights) != 0 ? 2 : 1), 1);
  }

  Status check_windows() const {
    const auto windows = windows_of(node_);
    for (const Window& window : windows) {
      XG_TRY(invalid_unless(std::min({window.size, window.stride, window.dilation}) > 0,
                            "its window, stride or dilation is 0"));
      XG_TRY(unsupported_unless(
          std::max({window.size, window.stride, window.dilation, window.before, window.after}) <= kMaxWindow &&
              window.reach() <= kMaxWindow,
          "its window, stride or padding is past the limit of ", kMaxWindow));
    }
    return unsupported_unless(windows[0].size * windows[1].size <= kMaxChannels, "its window is too large");
  }

  Status check_convolution() const {
    XG_TRY(check_product_types());
    XG_TRY(unsupported_unless(graph_.has_constant_weights(node_), "its weights are not constant"));
    XG_TRY(check_windows());
    const auto& conv = node_.as<ConvNode>();
    const int64_t group_in = conv.group_input_channels();
    for (const int64_t count : {int64_t{conv.groups()}, group_in, int64_t{conv.group_output_channels()}}) {
      XG_TRY(invalid_unless(count > 0 && count <= kMaxChannels, "it has ", count, " groups or channels"));
    }
    const bool depthwise = node_.kind == XNodeUnion::XNNDepthwiseConv2d;
    if (in_.datatype == qdint8)
      XG_TRY(datatypes_fit(node_.kind == XNodeUnion::XNNConv2d || (!depthwise && out_.datatype == fp32)));
    const auto [rows, columns] = windows_of(node_);
    if (node_.kind == XNodeUnion::XNNConvTranspose2d) {
      XG_TRY(unsupported_unless(rows.adjustment < rows.stride && columns.adjustment < columns.stride,
                                "its output padding is not below its stride"));
    }
    const int64_t out = channels_of(graph_, node_).out;
    const Shape wanted{4, {depthwise ? 1 : out, rows.size, columns.size, depthwise ? out : group_in}};
    XG_TRY(invalid_unless(input(1).shape == wanted, "its filter has shape ", input(1).shape.span(), ", not ",
                          wanted.span()));
    return check_weights(depthwise ? 3 : 0, 3);
  }

  Status check_pool() const {
    XG_TRY(check_windows());
    const auto [rows, columns] = windows_of(node_);
    XG_TRY(unsupported_unless(node_.kind == XNodeUnion::XNNAvgPooling2d || rows.size * columns.size > 1,
                              "its window is 1 x 1"));
    if (node_.kind == XNodeUnion::XNNAvgPooling2d) return uniform({fp32, fp16});
    if (node_.kind == XNodeUnion::XNNArgMaxPooling2d) {
      XG_TRY(unsupported_unless(!rows.is_padded() && !columns.is_padded(), "XNNPACK's indices are wrong with padding"));
      XG_TRY(datatypes_fit(is_one_of(graph_.values[node_.index_output].datatype, {fp32, int32})));
      return uniform({fp32});
    }
    XG_TRY(unsupported_unless(rows.stride <= rows.size && columns.stride <= columns.size,
                              "its stride exceeds its window"));
    const bool one_axis_dilated = (rows.dilation > 1) != (columns.dilation > 1);
    XG_TRY(unsupported_unless(!one_axis_dilated || !(rows.dilation > 1 ? columns : rows).is_padded(),
                              "XNNPACK gets a max pool wrong that is dilated on one axis and padded on the other"));
    return moves({fp32, fp16, qint8, quint8});
  }

  Status check_reshape() const {
    XG_TRY(moves({fp32, fp16, bf16, int32, qint8, quint8}));
    const Numbers* sizes = node_.as<ReshapeNode>().new_shape();
    XG_TRY(invalid_unless(length(sizes) <= kMaxDims, "its new shape has ", length(sizes), " axes"));
    int64_t known = 1;
    size_t inferred = 0;
    for (uint32_t axis = 0; axis < length(sizes); ++axis) {
      inferred += sizes->Get(axis) == 0 ? 1 : 0;
      known = checked_mul<int64_t>(known, std::max(sizes->Get(axis), 1U)).value_or(INT64_MAX);
    }
    XG_TRY(invalid_unless(known <= kMaxTensorBytes, "its new shape is too large"));
    return invalid_unless(inferred <= 1, "its new shape leaves more than one size open");
  }

  static Status check_per_axis(const Numbers* first, const Numbers* second) {
    return invalid_unless(length(first) >= 1 && length(first) <= kMaxDims && length(first) == length(second),
                          "its attributes must have one entry for each of 1 to ", kMaxDims, " axes");
  }

  Status check_movement() const {
    if (node_.family == Family::kTranspose) {
      const Numbers* order = node_.as<TransposeNode>().perm();
      XG_TRY(check_per_axis(order, order));
      uint32_t seen = 0;
      for (const uint32_t axis : *order) seen |= axis < kMaxDims ? 1U << axis : 0;
      return invalid_unless(seen + 1 == 1U << order->size(), "its axes are no permutation");
    }
    if (node_.family == Family::kSlice) {
      const auto& slice = node_.as<SliceNode>();
      XG_TRY(check_per_axis(slice.offsets(), slice.sizes()));
      for (uint32_t axis = 0; axis < slice.sizes()->size(); ++axis) {
        XG_TRY(unsupported_unless(slice.sizes()->Get(axis) != 0 || slice.offsets()->Get(axis) == 0,
                                  "it has size 0 at an offset, which XNNPACK's versions read differently"));
      }
    }
    if (node_.family == Family::kResize) {
      const auto [least, most] = std::minmax({node_.as<ResizeNode>().new_height(), node_.as<ResizeNode>().new_width()});
      return invalid_unless(least > 0 && most <= kMaxWindow, "its new size must be from 1 to ", kMaxWindow);
    }
    if (node_.family != Family::kPad) return {};
    const auto& pad = node_.as<PadNode>();
    XG_TRY(invalid_unless(!is_static_int8(out_) || !std::isnan(pad.padding_value()), "it pads integers with NaN"));
    return check_per_axis(pad.pre_paddings(), pad.post_paddings());
  }

  const CheckedGraph& graph_;
  const Node& node_;
  const Value& in_;
  const Value& out_;
};

}  // namespace

Status check_node(const CheckedGraph& graph, const Node& node) { return NodeChecker(graph, node).check(); }

}  // namespace xg::xnn
