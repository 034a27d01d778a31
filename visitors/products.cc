// Linear layers, convolutions and matrix products, in every quantization scheme.

#include <algorithm>
#include <cfloat>

#include "graph/quantized.h"
#include "graph/reference/interpreter.h"
#include "graph/reference/streaming.h"
#include "schema/xnn/payload.h"
#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;
using xnn::XNNDatatype;
using Granularity = QuantizedWeight::Granularity;

bool has_usable_scales(const QuantizedWeight& weight) {
  return all_elements(weight.scales, [](double scale) { return scale >= FLT_MIN && scale <= FLT_MAX; });
}

// Whether every sum of a layer fits XNNPACK's 32 bits, with inputs up to `reach` steps from their zero point and a bias
// of up to `bias` steps.
bool sums_fit_int32(const Builder& b, const QuantizedWeight& weight, double reach, double bias = 0) {
  const Size depth = floor_divide(element_count(weight.integers->shape), weight.channels() * weight.groups);
  const auto fits = [&](double weights) { return weights * reach + bias <= INT32_MAX; };
  if (fits(UINT8_MAX * static_cast<double>(depth.value()))) return true;
  const Shape blocks = {weight.channels() * weight.groups, depth};
  const auto widened = [&](Value integers) { return b.cast(integers, DType::kF64); };
  const Value steps = b.sub(widened(b.reshape(weight.integers, blocks)),
                            widened(b.reshape(weight.zero_points, {element_count(weight.zero_points->shape), 1})));
  double total = 0;
  int64_t count = 0;
  bool all_fit = true;
  for_each_slab(steps, [&](const Tensor& slab) {
    for (const double step : slab.floats()) {
      total = (count++ % depth.value() == 0 ? 0 : total) + std::abs(step);
      all_fit = all_fit && fits(total);
    }
  });
  return all_fit;
}

constexpr const char* kSumsTooLong = "its sums could pass the 32 bits that XNNPACK has for them";

// The operands of a linear layer or a convolution.
class Layer {
 public:
  Layer(XnnBuilder& x, Value node, bool is_depthwise = false)
      : x_(x), node_(node), is_depthwise_(is_depthwise), weight_(quantized_weight(node->input(1))) {}

  std::vector<Id> operands() {
    if (x_.result_quantization()) return static_int8();
    const Value input = node_->input(0);
    const Value bias = node_->optional_input(2);
    const bool is_linear = node_->is<Linear>();
    const bool is_constant = node_->input(1)->is_constant && (bias == nullptr || bias->is_constant);
    decline_unless(is_constant || (is_linear && !weight_), "its weights or its bias are not constant");
    std::vector<Id> ids;
    // XNNPACK multiplies by 4-bit weights in the upper half of a byte.
    if (weight_ && is_dynamic(input) &&
        sums_fit_int32(x_, *weight_, weight_->fits_int4() ? 16 * UINT8_MAX : UINT8_MAX)) {
      ids = {x_.dynamic_integers(input, is_linear ? 1 : 3), symmetric_filter(is_linear)};
    } else if (weight_ && is_linear) {
      decline_unless(weight_->granularity != Granularity::kGroup,
                     "XNNPACK takes weights in groups only if they are symmetric, 4-bit and in groups of a multiple of "
                     "32, and the input is quantized at run time");
      ids = {x_.operand(input), symmetric_filter(true)};
    } else {
      if (weight_) x_.note("a convolution that XNNPACK cannot run in int8 has its weights stored as float32");
      ids = {x_.operand(input), floats(laid_out(node_->input(1)))};
    }
    if (bias != nullptr) ids.push_back(floats(bias));
    return ids;
  }

  static bool is_dynamic(Value input) {
    const Value choice = dynamic_choice(input);
    return choice != nullptr && choice->as<ChooseQParams>()->formula == QuantFormula::kXnnpack;
  }

 private:
  // A depthwise filter has its channels last.
  Value laid_out(Value filter) const {
    if (!is_depthwise_) return filter;
    return filter->is<Cast>() ? x_.cast(laid_out(filter->input(0)), filter->dtype) : x_.transpose(filter, 0, 3);
  }

  Id floats(Value value) { return value->is_constant ? x_.float_weights(value) : x_.operand(value); }

  Value vector_of(DType dtype, const std::vector<double>& values) const {
    return x_.constant(Tensor::from_floats(dtype, {std::ssize(values)}, values));
  }

  Id symmetric_filter(bool may_pack) {
    const QuantizedWeight& weight = *weight_;
    decline_unless(weight.range.dtype == DType::kI8 && weight.is_symmetric(),
                   "XNNPACK needs int8 or 4-bit weights with no zero point");
    decline_unless(has_usable_scales(weight), "XNNPACK needs weight scales that are positive");
    const Value integers = laid_out(weight.integers);
    // 4-bit rows of odd length are misread by XNNPACK on Arm, and by ExecuTorch 1.4.1 everywhere.
    const bool packs = may_pack && weight.fits_int4() && integers->shape.back().example() % 2 == 0;
    XnnValue filter = {.datatype = packs ? XNNDatatype::qcint4 : XNNDatatype::qcint8,
                       .shape = integers->shape,
                       .data = packs ? x_.make(PackInt4{}, {integers}) : integers,
                       .channel_dim = is_depthwise_ ? 3 : 0};
    if (weight.granularity == Granularity::kGroup) {
      decline_unless(packs, "XNNPACK takes groups only of 4-bit weights");
      filter.datatype = XNNDatatype::qbint4;
      filter.group_size = static_cast<int32_t>(attribute(weight.group_size()));
      filter.scales = x_.cast(weight.scales, DType::kBF16);
    } else {
      filter.scales = vector_of(DType::kF32, weight.channel_scales());
    }
    x_.count_implicit_dequantize();
    return x_.add_value(std::move(filter));
  }

  Id unsigned_filter() {
    const std::optional<PortQuantization> parameters = static_parameters(node_->input(1));
    if (!parameters) throw Refusal{"XNNPACK takes uint8 weights only with one scale for all"};
    x_.count_implicit_dequantize();
    return x_.integers(laid_out(weight_->integers), *parameters);
  }

  std::vector<Id> static_int8() {
    decline_unless(weight_ && weight_->granularity != Granularity::kGroup, "its weights are not int8");
    const bool is_unsigned = weight_->range.dtype == DType::kU8;
    std::vector<Id> ids = {x_.operand(node_->input(0)), is_unsigned ? unsigned_filter() : symmetric_filter(false)};
    const Value bias = node_->optional_input(2);
    const int32_t zero_point = x_.value(ids[0]).zero_point;
    const double reach = std::abs(zero_point - (is_unsigned ? 127.5 : -0.5)) + 127.5;
    if (bias == nullptr) {
      decline_unless(sums_fit_int32(x_, *weight_, reach), kSumsTooLong);
      return ids;
    }
    decline_unless(bias->is_constant, "its bias is not constant");
    const float input_scale = x_.value(ids[0]).scale;
    std::vector<double> steps = evaluate_constant(bias).floats();
    std::vector<double> scales = weight_->channel_scales();
    for (size_t i = 0; i < steps.size(); ++i) {
      const std::optional<int32_t> rounded = bias_steps(steps[i], input_scale, scales[i]);
      if (!rounded) throw Refusal{"its bias does not fit int32 at these scales"};
      steps[i] = *rounded;
      scales[i] = std::clamp<double>(scales[i] * input_scale, FLT_MIN, FLT_MAX);
    }
    const auto [least, most] = std::ranges::minmax(steps);
    decline_unless(sums_fit_int32(x_, *weight_, reach, std::max(-least, most)), kSumsTooLong);
    ids.push_back(x_.add_value({.datatype = is_unsigned ? XNNDatatype::qint32 : XNNDatatype::qcint32,
                                .shape = bias->shape,
                                .data = vector_of(DType::kI32, steps),
                                .scale = static_cast<float>(scales[0]),
                                .scales = is_unsigned ? nullptr : vector_of(DType::kF32, scales)}));
    return ids;
  }

  XnnBuilder& x_;
  Value node_;
  bool is_depthwise_;
  std::optional<QuantizedWeight> weight_;
};

xnn::ConvNodeT conv_table(Value node, const Window& window, int64_t groups) {
  auto table = with_padding<xnn::ConvNodeT>(window);
  table.kernel_height = attribute(window.size[0]);
  table.kernel_width = attribute(window.size[1]);
  table.subsampling_height = attribute(window.stride[0]);
  table.subsampling_width = attribute(window.stride[1]);
  table.groups = attribute(groups);
  table.group_input_channels = attribute(node->input(1)->shape[3]);
  table.group_output_channels = attribute(node->shape[3]) / table.groups;
  return table;
}

}  // namespace

void visit_linear(XnnBuilder& x, Value node) {
  const std::vector<Id> ids = Layer(x, node).operands();
  // With a float input and quantized weights, XNNPACK would scale the bias too.
  if (ids.size() == 3 && x.value(ids[0]).datatype == XNNDatatype::fp32 && x.value(ids[1]).scales != nullptr) {
    const Id product = x.emit_partial(XNNFullyConnected, xnn::FullyConnectedNodeT(), {ids[0], ids[1]});
    return x.emit(XNNAdd, xnn::BinaryNodeT(), {product, ids[2]});
  }
  x.emit(XNNFullyConnected, xnn::FullyConnectedNodeT(), ids);
}

void visit_conv(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Conv>();
  const bool is_depthwise = op.groups > 1 && node->input(1)->shape[3] == 1 && !Layer::is_dynamic(node->input(0));
  x.emit(is_depthwise ? XNNDepthwiseConv2d : XNNConv2d, conv_table(node, op.window, op.groups),
         Layer(x, node, is_depthwise).operands());
}

void visit_conv_transpose(XnnBuilder& x, Value node) {
  const auto& op = *node->as<ConvTranspose>();
  xnn::ConvNodeT table = conv_table(node, op.window, op.groups);
  table.adjustment_height = attribute(op.output_padding[0]);
  table.adjustment_width = attribute(op.output_padding[1]);
  x.emit(XNNConvTranspose2d, table, Layer(x, node).operands());
}

void visit_matmul(XnnBuilder& x, Value node) {
  Value second = node->input(1);
  Axes swapped = identity_order(node->rank());
  std::swap(swapped[node->rank() - 2], swapped[node->rank() - 1]);
  xnn::BinaryNodeT table;
  if (second->op == Op(Permute{swapped})) {
    table.flags = xnn::kTransposeWeights;
    second = second->input(0);
  }
  x.emit(XNNBatchMatrixMultiply, table, {x.operand(node->input(0)), x.operand(second)});
}

}  // namespace xg::visitors
