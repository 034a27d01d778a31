#include "importers/onnx/integer_products.h"

#include <cfloat>

#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "graph/queries.h"

namespace xg::importers::onnx {
namespace {

constexpr int kByteOffset = 128;

Value raised_to_unsigned(const Builder& b, Value x) { return b.binary(Fn::kXor, b.cast(x, DType::kU8), kByteOffset); }

// Undoes raised_to_unsigned, also from behind what only moves or picks elements.
Value lowered_to_signed(const Builder& b, Value x) {
  Values moves;
  Value source = x;
  for (; source->is_view() || source->is<graph::MaxPool>(); source = source->input(0)) moves.push_back(source);
  const bool was_raised = source->is(Fn::kXor) && uniform_value(source->input(1)) == kByteOffset &&
                          source->input(0)->is<graph::Cast>() && source->input(0)->input(0)->dtype == DType::kI8 &&
                          source->input(0)->shape == source->shape;
  if (!was_raised) return b.cast(b.binary(Fn::kXor, x, kByteOffset), DType::kI8);
  source = source->input(0)->input(0);
  for (auto move = moves.rbegin(); move != moves.rend(); ++move) source = b.make((*move)->op, {source});
  return source;
}

Value unreshaped(Value x) { return x->is<graph::Reshape>() ? x->input(0) : x; }

}  // namespace

Quantized IntegerProducts::as_signed(Quantized x) const {
  if (x.range.dtype != DType::kU8) return x;
  const int64_t offset = (x.range.max + 1) / 2;
  const auto shift = static_cast<double>(-offset);
  x.integers =
      offset == kByteOffset ? lowered_to_signed(b_, x.integers) : plus(b_, b_.cast(x.integers, DType::kI8), shift);
  return {x.integers,
          x.scale,
          plus(b_, is_float(x.zero_point->dtype) ? x.zero_point : b_.cast(x.zero_point, DType::kI32), shift),
          {DType::kI8, -offset, offset - 1}};
}

Value IntegerProducts::quantize(Value x, Value scale, Value zero_point, const graph::QuantRange& range) const {
  if (!prefers_signed_ || range.dtype != DType::kU8 || range.max != UINT8_MAX) {
    return b_.make(graph::Quantize{range}, {x, scale, zero_point});
  }
  const Value lowered = plus(b_, b_.cast(zero_point, DType::kI32), -kByteOffset);
  return raised_to_unsigned(b_, b_.make(graph::Quantize{graph::kInt8Range}, {x, scale, lowered}));
}

Value IntegerProducts::dequantize(const Quantized& x) const {
  if (const auto found = dynamic_.find(x.integers); found != dynamic_.end()) {
    const auto& [source, own] = found->second;
    if (unreshaped(x.scale) == unreshaped(own.scale) && unreshaped(x.zero_point) == unreshaped(own.zero_point)) {
      return round_trip(source, false);
    }
  }
  const Quantized held = prefers_signed_ || x.range.max < INT8_MAX ? as_signed(x) : x;
  return b_.make(graph::Dequantize{held.range}, {held.integers, held.scale, held.zero_point});
}

Value IntegerProducts::dynamic_weights(const Quantized& weights) const { return dequantize(as_signed(weights)); }

Quantized IntegerProducts::quantize_dynamically(Value x) {
  const Axes axes = axis_range(0, x->rank());
  const Value low = b_.clamp(b_.reduce(ReduceOp::kMinimum, x, axes, false), -kInfinity, 0);
  const Value span = b_.sub(b_.clamp(b_.reduce(ReduceOp::kMaximum, x, axes, false), 0, kInfinity), low);
  const Value scale = b_.where(equals_number(b_, span, 0), b_.scalar(1), b_.binary(Fn::kDivide, span, UINT8_MAX));
  const auto steps = [&](Value y) { return b_.unary(Fn::kRound, b_.div(y, scale)); };
  const Value zero_point = b_.clamp(b_.unary(Fn::kNegate, steps(low)), 0, UINT8_MAX);
  const Value integers = b_.cast(b_.clamp(b_.add(steps(x), zero_point), 0, UINT8_MAX), DType::kU8);
  const Quantized result = {integers, scale, b_.cast(zero_point, DType::kU8), type_info(Type::kU8).range};
  dynamic_.try_emplace(integers, x, result);
  return result;
}

Value IntegerProducts::round_trip(Value x, bool by_row) const {
  const Shape blocks = by_row ? with_size(x->shape, x->rank() - 1, 1) : Shape(x->rank(), 1);
  const auto chosen = [&](graph::QuantParameter parameter) {
    return b_.make(
        graph::ChooseQParams{parameter, graph::QuantFormula::kAsymmetric, graph::kInt8Range, blocks, FLT_MIN}, {x});
  };
  const Value scale = chosen(graph::QuantParameter::kScale);
  const Value zero_point = chosen(graph::QuantParameter::kZeroPoint);
  const Value integers = b_.make(graph::Quantize{graph::kInt8Range}, {x, scale, zero_point});
  return b_.make(graph::Dequantize{graph::kInt8Range}, {integers, scale, zero_point});
}

Value IntegerProducts::multiplied(Value x, Value weights) const {
  if (weights->rank() != 2 || !weights->is_constant || x->rank() == 0 || dynamic_choice(x) == nullptr) {
    return matmul(b_, x, weights);
  }
  // XNNPACK chooses a scale for each row of a linear, but one for each image of a convolution. ONNX has one for all.
  const Size rows = element_count(part_of(x->shape, 0, x->rank() - 1));
  const Value filters = b_.reshape(b_.transpose(weights, 0, 1), {weights->shape[1], 1, 1, weights->shape[0]});
  const Value sums = b_.make(graph::Conv{}, {b_.reshape(x, {1, 1, rows, x->shape.back()}), filters});
  return b_.reshape(sums, with_size(x->shape, x->rank() - 1, weights->shape[1]));
}

Value IntegerProducts::product(const Product& product) {
  // float64 holds every such sum exactly.
  const auto steps = [&](const Quantized& x) {
    return b_.sub(b_.cast(x.integers, DType::kF64), b_.cast(x.zero_point, DType::kF64));
  };
  const Value sums = b_.cast(product.apply(steps(product.input), steps(product.weights)), DType::kI32);
  products_.try_emplace(sums, product);
  return sums;
}

Value IntegerProducts::scaled(Value a, Value b) const {
  if (!a->is<graph::Cast>() || a->dtype != DType::kF32 || b->dtype != DType::kF32 || b->rank() > a->rank())
    return nullptr;
  Value sums = a->input(0);
  Value bias = nullptr;
  if (sums->is(Fn::kAdd) && sums->input(0)->shape == sums->shape) {
    bias = sums->input(1);
    sums = sums->input(0);
  }
  const auto found = products_.find(sums);
  if (found == products_.end()) return nullptr;
  Product layer = found->second;
  Value of_input = b->is_constant ? b_.scalar(1) : b;
  Value of_weights = b->is_constant ? b : b_.scalar(1);
  if (const auto [constant, other] = split_operands(unreshaped(b));
      unreshaped(b)->is(Fn::kMultiply) && constant != nullptr) {
    if (element_count(other->shape) == 1)
      std::tie(of_input, of_weights) = std::pair(other, b_.reshape(constant, b->shape));
  }
  const Value weights = layer.weights.integers;
  if (!weights->is_constant || layer.weight_axis < 0 || element_count(of_input->shape) != 1 ||
      element_count(layer.input.zero_point->shape) != 1 ||
      !varies_only_along(b_.with_rank(of_weights, a->rank()), layer.result_axis, a->shape) ||
      !varies_only_along(layer.weights.zero_point, layer.weight_axis, weights->shape)) {
    return nullptr;
  }
  layer.input.scale = b_.reshape(of_input, {});
  layer.input.zero_point = b_.reshape(layer.input.zero_point, {});
  const Value scales = b_.along_axis(of_weights, layer.weight_axis, weights->rank());
  const Shape blocks = broadcast_shape(b_, {scales->shape, layer.weights.zero_point->shape});
  layer.weights.scale = b_.broadcast(scales, blocks);
  layer.weights.zero_point = b_.broadcast(layer.weights.zero_point, blocks);
  b_.graph().set_origin(sums->origin);
  const Value result = layer.apply(dequantize(layer.input), dynamic_weights(layer.weights));
  return bias != nullptr ? b_.add(result, b_.mul(b_.cast(bias, DType::kF32), b)) : result;
}

}  // namespace xg::importers::onnx
