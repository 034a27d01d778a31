#include "importers/pt2/decomposed_quantization.h"

#include <cmath>
#include <optional>

#include "graph/quantized.h"
#include "graph/rewriter.h"

namespace xg::importers::pt2 {
namespace {

using namespace graph;

// These take and give null for no match, so that they can be nested. They see through roundings to 16 bits, which the
// operators themselves are computed without.
Value unrounded(Value node) {
  if (node == nullptr || !node->is<Cast>()) return node;
  const Value narrow = node->dtype == DType::kF32 ? node->input(0) : node;
  const bool is_rounding = narrow->is<Cast>() && is_half(narrow->dtype) && narrow->input(0)->dtype == DType::kF32;
  return is_rounding ? unrounded(narrow->input(0)) : node;
}
Value operand_of(Value node, Fn fn, size_t index = 0) {
  return node != nullptr && node->is(fn) ? unrounded(node->input(index)) : nullptr;
}
Value operand_beside(Value node, Fn fn, double second) {
  const Value first = operand_of(node, fn);
  return first != nullptr && uniform_value(node->input(1)) == second && first->shape == node->shape ? first : nullptr;
}
Value unshaped(Value node) {
  return node != nullptr && node->is<Reshape>() ? unshaped(unrounded(node->input(0))) : node;
}
Value cast_source(Value node, DType from) {
  node = unshaped(node);
  const Value source = node != nullptr && node->is<Cast>() ? unrounded(node->input(0)) : nullptr;
  return source != nullptr && source->dtype == from ? source : nullptr;
}
Value clamped_to_int8(Value node) {
  return node != nullptr && node->op == Op(Clamp{-128, 127}) ? unrounded(node->input(0)) : nullptr;
}

// (integers - zero_point) * scale, all in float32.
struct Dequantized {
  Value integers;
  Value zero_point;  // May be null.
  Value scale;
};

std::optional<Dequantized> match_dequantize(Value node) {
  if (!node->is(Fn::kMultiply) || node->dtype != DType::kF32) return std::nullopt;
  const Value shifted = unrounded(node->input(0));
  const Value zero_point = operand_of(shifted, Fn::kSubtract, 1);
  const Value widened = zero_point != nullptr ? unrounded(shifted->input(0)) : shifted;
  const Value scale = unrounded(node->input(1));
  if (!widened->is<Cast>() || widened->input(0)->dtype != DType::kI8 || widened->shape != node->shape)
    return std::nullopt;
  if (zero_point != nullptr && zero_point->shape != scale->shape) return std::nullopt;
  return Dequantized{widened->input(0), zero_point, scale};
}

Value weight(const Builder& b, const Dequantized& parts) {
  const Shape& shape = parts.integers->shape;
  const Shape& blocks = parts.scale->shape;
  if (shape.size() < 2 || blocks.size() != shape.size() || blocks[0] != shape[0]) return nullptr;
  const bool has_groups = element_count(blocks) != shape[0];
  if (has_groups && (shape.size() != 3 || blocks[2] != 1)) return nullptr;
  Value zero_point = b.full(blocks, 0, DType::kI8);
  if (parts.zero_point != nullptr) {
    const auto fits_int8 = [](double value) { return value >= -128 && value <= 127 && value == std::round(value); };
    if (!all_elements(parts.zero_point, fits_int8)) return nullptr;
    zero_point = b.cast(parts.zero_point, DType::kI8);
  }
  // The range went with the operator, so the values must tell.
  const bool fits_int4 = all_elements(parts.integers, [](double value) { return value >= -8 && value <= 7; });
  const Dequantize op{fits_int4 ? QuantRange{DType::kI8, -8, 7} : kInt8Range};
  if (!has_groups) return b.make(op, {parts.integers, parts.scale, zero_point});
  const auto matrix = [&](Value x) { return b.reshape(x, {x->shape[0], x->shape[1] * x->shape[2]}); };
  return b.reshape(b.make(op, {matrix(parts.integers), matrix(parts.scale), matrix(zero_point)}), shape);
}

// Whether `bound` is min(x, 0) or max(x, 0) over each block.
bool is_end_of_range(Value bound, Fn fn, Value x, const Shape& blocks) {
  const Value extreme = unshaped(operand_beside(bound, fn, 0));
  const auto* reduce = extreme != nullptr ? extreme->as<Reduce>() : nullptr;
  return reduce != nullptr && reduce->op == (fn == Fn::kMinimum ? ReduceOp::kMinimum : ReduceOp::kMaximum) &&
         unrounded(extreme->input(0)) == x && extreme->shape == blocks;
}

// An activation that is quantized to int8 with QuantFormula::kAsymmetric, and at once dequantized.
Value activation(const Builder& b, const Dequantized& parts) {
  const Value sum = parts.integers->is<Cast>() ? clamped_to_int8(unrounded(parts.integers->input(0))) : nullptr;
  const Value steps = operand_of(operand_of(sum, Fn::kAdd), Fn::kRound);
  const Value x = operand_of(steps, Fn::kMultiply);
  if (x == nullptr || x->shape != sum->shape || unrounded(sum->input(1)) != parts.zero_point) return nullptr;
  if (operand_of(operand_beside(unrounded(steps->input(1)), Fn::kMultiply, 1), Fn::kReciprocal) != parts.scale)
    return nullptr;

  const Shape& blocks = parts.scale->shape;
  const Value scale = unshaped(parts.scale);
  const auto* floor = scale->as<Clamp>();
  if (floor == nullptr || !std::isinf(floor->max)) return nullptr;
  const Value span = operand_beside(unrounded(scale->input(0)), Fn::kDivide, 255);
  const Value low = operand_of(span, Fn::kSubtract, 1);
  if (!is_end_of_range(low, Fn::kMinimum, x, blocks) ||
      !is_end_of_range(unrounded(span->input(0)), Fn::kMaximum, x, blocks))
    return nullptr;

  const Value offset = clamped_to_int8(cast_source(cast_source(parts.zero_point, DType::kI8), DType::kF32));
  const Value ratio = operand_of(operand_of(offset, Fn::kSubtract, 1), Fn::kRound);
  if (operand_of(ratio, Fn::kDivide) != low || unrounded(ratio->input(1)) != scale ||
      uniform_value(offset->input(0)) != -128)
    return nullptr;

  const auto chosen = [&](QuantParameter parameter) {
    return b.make(ChooseQParams{parameter, QuantFormula::kAsymmetric, kInt8Range, blocks, floor->min}, {x});
  };
  Values operands = {x, chosen(QuantParameter::kScale), chosen(QuantParameter::kZeroPoint)};
  operands[0] = b.make(Quantize{kInt8Range}, operands);
  return b.make(Dequantize{kInt8Range}, operands);
}

// Rounded to the model's 16-bit floats, a weight would be stored as those.
Value unrounded_weight(Value cast) {
  const Value weight = unrounded(cast);
  return weight != cast && cast->dtype == DType::kF32 && quantized_weight(unshaped(weight)) ? weight : nullptr;
}

// Int8WeightOnlyConfig multiplies by the integers as floats, and scales the product.
Value with_integer_weight(const Builder& b, Value linear) {
  Value weight = linear->input(1);
  Values views;
  for (; weight->is<Permute>() || weight->is<Reshape>(); weight = weight->input(0)) views.push_back(weight);
  if (linear->is_constant || !weight->is_constant || weight->dtype != DType::kF32) return nullptr;
  Value integers = cast_source(weight, DType::kI8);
  if (integers == nullptr) return nullptr;
  for (auto view = views.rbegin(); view != views.rend(); ++view) integers = b.make((*view)->op, {integers});
  return b.linear(linear->input(0), dequantize(b, integers, {1, 0, kInt8Range}), linear->optional_input(2));
}

}  // namespace

void recompose_quantization(Graph& graph) {
  Rewriter::run(graph, [](Rewriter& r, Value node) -> Value {
    if (node->is<Cast>()) return unrounded_weight(node);
    if (node->is<Linear>()) return with_integer_weight(r, node);
    const std::optional<Dequantized> parts = match_dequantize(node);
    if (!parts) return nullptr;
    return node->is_constant ? weight(r, *parts) : activation(r, *parts);
  });
}

}  // namespace xg::importers::pt2
