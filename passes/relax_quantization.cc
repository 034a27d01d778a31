// Changes a quantized product to the one that XNNPACK computes, so that the reference interpreter and the runtime
// agree on it. Each change that can show in a result is noted for the user.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/quantized.h"
#include "graph/reference/interpreter.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;
using Granularity = QuantizedWeight::Granularity;

bool is_usable_scale(double scale) { return scale >= FLT_MIN && scale <= 1e38; }

Value with_parts(Rewriter& r, const QuantizedWeight& weight, Value integers, Value scales) {
  return r.make(Dequantize{weight.range}, {integers, scales, weight.zero_points});
}

// XNNPACK refuses a scale of 0, and loses a static bias to a tiny one. A block that holds only zeros may have any
// scale, so it gets one like the others'.
Value with_typical_scales(Rewriter& r, const QuantizedWeight& weight) {
  const Shape blocks = {weight.channels(), weight.groups, 1};
  const Size length = floor_divide(element_count(weight.integers->shape), element_count(blocks));
  const Value integers = r.reshape(weight.integers, {blocks[0], blocks[1], length});
  const Value scales = r.reshape(weight.scales, blocks);
  const Value vanishes = r.binary(Fn::kLess, r.unary(Fn::kAbs, scales), FLT_MIN);
  const Value any = r.reduce(ReduceOp::kMaximum, r.cast(integers, DType::kBool), {2});
  const Value is_zero = r.binary(Fn::kOr, vanishes, r.unary(Fn::kNot, any));
  std::vector<double> others = evaluate_constant(r.where(is_zero, r.scalar(0), scales)).floats();
  std::erase_if(others, [](double scale) { return !is_usable_scale(scale); });
  const auto middle = others.begin() + std::ssize(others) / 2;
  std::ranges::nth_element(others, middle);
  const Value typical = r.scalar(others.empty() ? 0x1p-10 : *middle);
  return with_parts(r, weight,
                    r.reshape(r.where(vanishes, r.integer(0, integers->dtype), integers), weight.integers->shape),
                    r.reshape(r.where(is_zero, typical, scales), weight.scales->shape));
}

// The bias in units of input scale x weight scale, or nothing if int32 cannot hold that.
std::optional<std::vector<double>> rounded_bias(Value bias, float input_scale, const QuantizedWeight& weight) {
  std::vector<double> values = evaluate_constant(bias).floats();
  const std::vector<double> scales = weight.channel_scales();
  for (size_t i = 0; i < values.size(); ++i) {
    const std::optional<int32_t> steps = bias_steps(values[i], input_scale, scales[i]);
    if (!steps) return std::nullopt;
    values[i] = *steps * (input_scale * scales[i]);
  }
  return values;
}

// ONNX Runtime lets a bias fill all 32 bits, where XNNPACK needs room for the sums too. The weights of such a channel
// are as nothing beside its bias, and lose their last bit.
Value with_room_for_bias(Rewriter& r, const QuantizedWeight& weight, Value bias, float input_scale) {
  std::vector<double> factors = evaluate_constant(bias).floats();
  const std::vector<double> scales = weight.channel_scales();
  for (size_t i = 0; i < factors.size(); ++i) {
    if (!bias_steps(factors[i], input_scale, scales[i] * 2)) return nullptr;
    factors[i] = bias_steps(factors[i], input_scale, scales[i]) ? 1 : 2;
  }
  r.graph().note("a channel whose bias fills int32 has its weights rounded to 7 bits");
  const Value factor = r.constant(Tensor::from_floats(DType::kF32, static_sizes(weight.scales->shape), factors));
  const Value halved = r.unary(Fn::kRound, r.div(r.cast(weight.integers, DType::kF32), factor));
  return with_parts(r, weight, r.cast(halved, weight.integers->dtype), r.mul(weight.scales, factor));
}

// The float tensor that was quantized at run time on its way to a product, as the product sees it; or null.
Value dynamic_source(Rewriter& r, Value x, bool is_convolution) {
  Values views;
  for (; x->is<Reshape>() || x->is<Permute>() || (x->is<Pad>() && uniform_value(x->input(1)) == 0); x = x->input(0)) {
    views.push_back(x);
  }
  const Value scale = dynamic_choice(x);
  if (scale == nullptr) return nullptr;
  const auto& choice = *scale->as<ChooseQParams>();
  Value source = scale->input(0);
  // Fewer bits, or symmetric steps, are a different model and not a different rounding.
  if (choice.formula == QuantFormula::kSymmetric || choice.range.max - choice.range.min < 254) return nullptr;
  const auto keeps_rows = [](Value view) {
    return !view->is<Pad>() && view->rank() > 0 && view->shape.back() == view->input(0)->shape.back() &&
           (!view->is<Permute>() || view->as<Permute>()->order.back() == view->rank() - 1);
  };
  if (element_count(choice.blocks) != 1) {
    const bool is_per_token = choice.blocks.back() == 1 && std::ranges::all_of(views, keeps_rows) &&
                              std::equal(choice.blocks.begin(), choice.blocks.end() - 1, source->shape.begin());
    if (is_convolution || !is_per_token) return nullptr;
  }
  for (auto view = views.rbegin(); view != views.rend(); ++view) {
    Values operands = (*view)->inputs;
    operands[0] = source;
    source = r.make((*view)->op, operands);
  }
  return source;
}

bool feeds_static_quantize(const Users& users, Value product) {
  if (users.count(product) != 1 || users.is_result(product)) return false;
  const Value user = users.of(product).front();
  return user->is<Clamp>() ? feeds_static_quantize(users, user) : static_parameters(user).has_value();
}

Value bfloat16_scales(Rewriter& r, const QuantizedWeight& weight) {
  const Value narrowed = r.cast(r.cast(weight.scales, DType::kBF16), DType::kF32);
  if (!all_elements(r.binary(Fn::kEqual, narrowed, weight.scales), [](double same) { return same != 0; })) {
    r.graph().note("the scales of 4-bit groups are rounded to bfloat16");
  }
  return narrowed;
}

// x times (q - zero point) * scale is a symmetric product, less a small one of the sums of x over each group. Those
// are of x before it is quantized, whose integers never leave the product.
Value without_zero_points(Rewriter& r, Value node, const QuantizedWeight& weight, Value x) {
  const Value scales = bfloat16_scales(r, weight);
  const Value symmetric =
      r.make(Dequantize{weight.range}, {weight.integers, scales, r.full(scales->shape, 0, DType::kI8)});
  const Value offsets = r.mul(r.cast(weight.zero_points, DType::kF32), scales);
  r.graph().note("the zero points of 4-bit groups meet the input as it was before its dynamic quantization");
  Shape groups = x->shape;
  groups.back() = weight.groups;
  groups.emplace_back(weight.group_size());
  const Value sums = r.reduce(ReduceOp::kSum, r.reshape(dynamic_choice(x)->input(0), groups), {x->rank()}, false);
  return r.sub(r.linear(x, symmetric, node->optional_input(2)), r.linear(sums, offsets));
}

// The same for a convolution, and exactly: one more channel, of ones, gives the sum of each window.
Value with_summing_channel(Rewriter& r, Value node, const QuantizedWeight& weight, Value x) {
  const Size channels = weight.channels();
  const Shape none(4, 0);
  const Shape one_more = {1, 0, 0, 0};
  const Value scales = r.pad(r.broadcast(weight.scales, {channels, 1, 1, 1}), none, one_more, 1);
  const Value symmetric = r.make(Dequantize{weight.range}, {r.pad(weight.integers, none, one_more, 1), scales,
                                                            r.full(scales->shape, 0, DType::kI8)});
  const Value bias = node->optional_input(2);
  const Value all = r.make(node->op, {x, symmetric, bias != nullptr ? r.pad(bias, {0}, {1}) : nullptr});
  const Value offsets = r.along_axis(r.mul(r.cast(weight.zero_points, DType::kF32), weight.scales), 3, 4);
  return r.sub(r.slice(all, 3, 0, channels), r.mul(r.slice(all, 3, channels, 1), offsets));
}

Value relax(Rewriter& r, Value node) {
  if (node->is_constant || (!node->is<Linear>() && !node->is<Conv>() && !node->is<ConvTranspose>())) return nullptr;
  std::optional<QuantizedWeight> weight = quantized_weight(node->input(1));
  const Value bias = node->optional_input(2);
  if (!weight || (bias != nullptr && !bias->is_constant)) return nullptr;
  Values operands = node->inputs;
  const bool is_symmetric = weight->is_symmetric();
  const bool has_groups = weight->granularity == Granularity::kGroup;
  const std::optional<PortQuantization> input = static_parameters(operands[0]);
  const bool has_static_bias =
      bias != nullptr && input && !has_groups && feeds_static_quantize(r.users(), r.original());

  const bool has_bad_scales =
      !all_elements(weight->scales, is_usable_scale) || (has_static_bias && !rounded_bias(bias, input->scale, *weight));
  // No other scale would make a negative one usable.
  const bool is_mendable =
      has_bad_scales && all_elements(weight->scales, [](double scale) { return scale > -FLT_MIN; });
  if (is_symmetric && is_mendable && weight->granularity != Granularity::kTensor) {
    operands[1] = with_typical_scales(r, *weight);
    weight = quantized_weight(operands[1]);
  }
  if (!weight || !all_elements(weight->scales, is_usable_scale)) return r.make(node->op, operands);

  if (has_static_bias && is_symmetric && weight->granularity == Granularity::kChannel &&
      !rounded_bias(bias, input->scale, *weight)) {
    if (const Value coarser = with_room_for_bias(r, *weight, bias, input->scale)) {
      operands[1] = coarser;
      weight = quantized_weight(coarser).value_or(*weight);
    }
  }
  if (has_static_bias && (is_symmetric || weight->range.dtype == DType::kU8)) {
    if (const std::optional<std::vector<double>> rounded = rounded_bias(bias, input->scale, *weight)) {
      operands[2] = r.constant(Tensor::from_floats(DType::kF32, {weight->channels()}, *rounded));
      r.graph().note("a static int8 layer's bias is rounded to int32, in units of input scale x weight scale");
    }
  }
  const bool is_plain_convolution = node->is<Conv>() && node->as<Conv>()->groups == 1;
  const bool takes_qdint8 =
      weight->range.dtype == DType::kI8 &&
      (has_groups ? weight->fits_int4() && weight->group_size() % 32 == 0 : is_symmetric || is_plain_convolution);
  const Value choice = dynamic_choice(operands[0]);
  const bool is_relaxed = choice != nullptr && choice->as<ChooseQParams>()->formula == QuantFormula::kXnnpack;
  const Value source = takes_qdint8 && !is_relaxed ? dynamic_source(r, operands[0], !node->is<Linear>()) : nullptr;
  if (source != nullptr) {
    r.graph().set_origin(operands[0]->origin);
    operands[0] = dynamic_round_trip(r, source, node->is<Linear>() ? 1 : 3);
    r.graph().set_origin(node->origin);
    r.graph().note("dynamic quantization follows XNNPACK's formula, for each row (each image, for a convolution)");
  }
  if (takes_qdint8 && (source != nullptr || is_relaxed)) {
    if (!is_symmetric) return (has_groups ? without_zero_points : with_summing_channel)(r, node, *weight, operands[0]);
    if (has_groups) operands[1] = with_parts(r, *weight, weight->integers, bfloat16_scales(r, *weight));
  }
  return r.make(node->op, operands);
}

}  // namespace

size_t relax_quantization(Graph& graph) { return Rewriter::run(graph, relax); }

}  // namespace xg::passes
