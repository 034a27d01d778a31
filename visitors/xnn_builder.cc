#include "visitors/xnn_builder.h"

#include <algorithm>

#include "graph/quantized.h"
#include "schema/xnn/payload.h"

namespace xg::visitors {
namespace {

using graph::Value;
using xnn::XNNDatatype;
using xnn::XNodeUnion;

XnnValue holding(Value value) {
  decline_unless(value->shape.size() <= xnn::kMaxDims, "XNNPACK takes at most ", xnn::kMaxDims, " axes");
  constexpr std::pair<DType, XNNDatatype> kDatatypes[] = {{DType::kF32, XNNDatatype::fp32},
                                                          {DType::kF16, XNNDatatype::fp16},
                                                          {DType::kI8, XNNDatatype::qint8},
                                                          {DType::kU8, XNNDatatype::quint8}};
  const auto* found = std::ranges::find(kDatatypes, value->dtype, &std::pair<DType, XNNDatatype>::first);
  decline_unless(found != std::end(kDatatypes), "XNNPACK has no ", name_of(value->dtype), " tensors");
  return {.source = value, .datatype = found->second, .shape = value->shape};
}

XnnValue holding(Value value, const graph::PortQuantization& parameters) {
  decline_unless(graph::is_reversible(parameters), "XNNPACK needs a positive scale, not ", parameters.scale);
  XnnValue held = holding(value);
  held.scale = parameters.scale;
  held.zero_point = parameters.zero_point;
  return held;
}

// Those whose bounds every reader of the format applies.
bool takes_bounds(XNodeUnion kind) {
  using enum XNodeUnion;
  constexpr XNodeUnion kKinds[] = {XNNAdd,          XNNSubtract,       XNNMultiply,        XNNDiv,
                                   XNNClamp,        XNNFullyConnected, XNNConv2d,          XNNDepthwiseConv2d,
                                   XNNAvgPooling2d, XNNMaxPooling2d,   XNNConvTranspose2d, XNNGlobalAvgPooling2d};
  return std::ranges::count(kKinds, kind) > 0;
}

}  // namespace

uint32_t attribute(const graph::Size& size) {
  decline_unless(size.is_static(), "XNNPACK needs a fixed size here, not ", size.text());
  decline_unless(size.value() >= 0 && size.value() < INT32_MAX, "the size ", size.value(), " is too large for XNNPACK");
  return static_cast<uint32_t>(size.value());
}

XnnBuilder::XnnBuilder(graph::Graph& graph, Mode mode, Value node, const Target& target)
    : Builder(graph), mode_(mode), node_(node), target_(target) {
  if (!target.quantization) return;
  // A range narrower than the dtype's is one more pair of bounds.
  const auto& [scale, zero_point, range] = *target.quantization;
  const DTypeInfo& type = info(range.dtype);
  const float min = range.min > type.lowest ? static_cast<float>(range.min - zero_point) * scale : -INFINITY;
  const float max = range.max < type.highest ? static_cast<float>(range.max - zero_point) * scale : INFINITY;
  decline_unless(min <= max, "XNNPACK needs a positive scale, not ", scale);
  target_.bounds = {std::clamp(target.bounds.min, min, max), std::clamp(target.bounds.max, min, max)};
}

Id XnnBuilder::add_value(XnnValue value) {
  piece_.values.push_back(std::move(value));
  return static_cast<Id>(piece_.values.size() - 1);
}

Id XnnBuilder::read(XnnValue value) {
  const Value source = value.source;
  if (source->is_constant && (mode_ != Mode::kFastest || is_worth_storing(source))) {
    value.data = std::exchange(value.source, nullptr);
  } else if (std::ranges::count(piece_.inputs, source) == 0) {
    piece_.inputs.push_back(source);
  }
  return add_value(std::move(value));
}

Id XnnBuilder::elements(Value value) { return read(holding(value)); }

Id XnnBuilder::integers(Value value, const graph::PortQuantization& parameters) {
  return read(holding(value, parameters));
}

Id XnnBuilder::operand(Value value) {
  if (!target_.quantization) {
    decline_unless(value->dtype == DType::kF32, "XNNPACK has no ", name_of(value->dtype), " arithmetic");
    return elements(value);
  }
  const auto parameters = value->is<graph::Dequantize>() ? graph::static_parameters(value) : std::nullopt;
  if (!parameters) throw Refusal{"an operand is not quantized"};
  count_implicit_dequantize();
  return integers(value->input(0), *parameters);
}

Id XnnBuilder::dynamic_integers(Value dequantize, int nonbatch_dims) {
  const Value quantize = dequantize->input(0);
  const Id floats = elements(quantize->input(0));
  const Id quantized = add_value(
      {.source = quantize, .datatype = XNNDatatype::qdint8, .shape = quantize->shape, .nonbatch_dims = nonbatch_dims});
  piece_.nodes.push_back({XNodeUnion::XNNConvert, xnn::UnaryNodeT(), {floats}, quantized, {}, quantize->origin});
  count_implicit_dequantize();
  return quantized;
}

Id XnnBuilder::float_weights(Value value) {
  const bool stays_narrow = mode_ != Mode::kExecuTorch && value->is<graph::Cast>() && is_half(value->input(0)->dtype);
  return add_value({.shape = value->shape, .data = stays_narrow ? value->input(0) : value});
}

XnnValue XnnBuilder::result_value() const {
  return target_.quantization ? holding(target_.result, *target_.quantization) : holding(target_.result);
}

Id XnnBuilder::emit_partial(XNodeUnion kind, Attributes attributes, std::vector<Id> inputs, Bounds bounds) {
  const Id output = add_value({.shape = target_.result->shape});
  piece_.nodes.push_back({kind, std::move(attributes), std::move(inputs), output, bounds, node_->origin});
  return output;
}

void XnnBuilder::emit(XNodeUnion kind, Attributes attributes, std::vector<Id> inputs) {
  const bool is_bounded = target_.bounds != Bounds();
  decline_unless(target_.bounds.min < target_.bounds.max, "its bounds are equal");
  if (is_bounded && !takes_bounds(kind)) {
    XnnValue unbounded = result_value();
    unbounded.source = nullptr;
    const Id temporary = add_value(std::move(unbounded));
    piece_.nodes.push_back({kind, std::move(attributes), std::move(inputs), temporary, {}, node_->origin});
    return emit(XNodeUnion::XNNClamp, xnn::UnaryNodeT(), {temporary});
  }
  const Id output = add_value(result_value());
  piece_.nodes.push_back({kind, std::move(attributes), std::move(inputs), output, target_.bounds, node_->origin});
}

void XnnBuilder::emit_movement(XNodeUnion kind, Attributes attributes, std::vector<Id> inputs) {
  decline_unless(!target_.quantization, "it moves floats");
  emit(kind, std::move(attributes), std::move(inputs));
  piece_.nodes.front().only_moves = true;
}

void XnnBuilder::caveat(const std::string& text) {
  decline_unless(mode_ != Mode::kFastest, text);
  note(text);
}

}  // namespace xg::visitors
