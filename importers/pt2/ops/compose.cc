#include "importers/pt2/ops/compose.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/queries.h"

namespace xg::importers::pt2 {

Value is_within(const Builder& b, Value index, const Size& size) {
  return b.binary(Fn::kAnd, b.binary(Fn::kLessEqual, like(b, index, 0), index),
                  b.binary(Fn::kLess, index, b.size_value(size, index->dtype)));
}

Value clamp_index(const Builder& b, Value index, const Size& size) {
  return b.binary(Fn::kMinimum, b.binary(Fn::kMaximum, index, 0.0), b.size_value(size - 1, index->dtype));
}

Value scaled_by(const Builder& b, Value x, const Arg& factor) {
  if (!factor.given() || (factor.is_literal() && factor.real() == 1)) return x;
  return b.binary(x->dtype == DType::kBool ? Fn::kAnd : Fn::kMultiply, x, factor.as(x->dtype));
}

Value plus_optional(const Builder& b, Value x, Value addend) { return addend != nullptr ? b.add(x, addend) : x; }

Operands promoted_pair(Call& c, const Arg& a, const Arg& b, bool to_float) {
  DType dtype = promoted_logical_dtype({a, b});
  if (to_float && !is_float(dtype)) dtype = DType::kF32;
  const auto converted = [&](const Arg& operand) {
    const Value x = operand.as(compute_dtype(dtype));
    return operand.is_literal() && is_half(dtype) ? as_stored(c, x, dtype) : c.rounded(x, dtype);
  };
  return {converted(a), converted(b)};
}

void require_integer_divisor(Call& c, Value dividend, Value divisor) {
  if (is_float(divisor->dtype)) return;
  if (divisor->is_constant && graph::all_elements(divisor, [](double x) { return x != 0; })) return;
  if (const auto* size = divisor->as<graph::SizeValue>(); size != nullptr && size->size.lowest() > 0) return;
  const Size count = element_count(dividend->shape);
  if (count == Size(0)) return;
  Value holds = c.cast(divisor, DType::kBool);
  if (count.lowest() == 0) holds = c.binary(Fn::kOr, holds, c.size_value(equals(count, 0), DType::kBool));
  c.require_true(holds, "an integer is divided by zero");
}

Value lowest_value(const Builder& b, DType dtype) {
  return is_float(dtype) ? b.scalar(-kInfinity, dtype) : b.integer(info(dtype).lowest, dtype);
}

Value highest_value(const Builder& b, DType dtype) {
  return is_float(dtype) ? b.scalar(kInfinity, dtype) : b.integer(info(dtype).highest, dtype);
}

Value rounded_to(const Builder& b, Value x, DType logical) {
  return b.cast(b.cast(x, logical), compute_dtype(logical));
}

Axes axis_range(int first, int end) {
  Axes axes;
  for (int axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

Shape part_of(const Shape& shape, int first, int end) {
  XG_REQUIRE(first >= 0 && first <= end && end <= std::ssize(shape), "a tensor of shape ", text(shape),
             " has too few axes");
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Shape with_size(Shape shape, int axis, const Size& size) {
  shape.at(axis) = size;
  return shape;
}

Shape spliced(const Shape& shape, int first, int end, const Shape& replacement) {
  return joined(joined(part_of(shape, 0, first), replacement), part_of(shape, end, static_cast<int>(shape.size())));
}

Shape broadcast_shape(const Builder& b, const std::vector<Shape>& shapes) {
  Shape result;
  for (const Shape& shape : shapes) {
    if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
    for (size_t i = 0; i < shape.size(); ++i) {
      Size& size = result[result.size() - shape.size() + i];
      if (shape[i] != Size(1)) size = size == Size(1) ? shape[i] : b.graph().unify(size, shape[i], "broadcast sizes");
    }
  }
  return result;
}

Value merge_axes(const Builder& b, Value x, int first, int end) {
  return b.reshape(x, spliced(x->shape, first, end, {element_count(part_of(x->shape, first, end))}));
}

Value stack(const Builder& b, Values parts, int axis) {
  for (Value& part : parts) part = b.unsqueeze(part, axis);
  return b.concat(std::move(parts), axis);
}

Value channels_last(const Builder& b, Value x) { return b.move_axis(x, 1, x->rank() - 1); }
Value channels_first(const Builder& b, Value x) { return b.move_axis(x, x->rank() - 1, 1); }

Value pad_axis(const Builder& b, Value x, int axis, const Size& before, const Size& after) {
  const Shape none(x->rank(), 0);
  return pad_or_cut(b, x, with_size(none, axis, before), with_size(none, axis, after), like(b, x, 0));
}

Value pad_or_cut(const Builder& b, Value x, Shape before, Shape after, Value fill) {
  const Shape none(x->rank(), 0);
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Size cut_before = maximum(-before.at(axis), 0);
    const Size cut_after = maximum(-after.at(axis), 0);
    if (cut_before == Size(0) && cut_after == Size(0)) continue;
    x = b.slice(x, axis, cut_before, x->shape[axis] - cut_before - cut_after);
    before[axis] = before[axis] + cut_before;
    after[axis] = after[axis] + cut_after;
  }
  return before == none && after == none ? x : b.make(graph::Pad{std::move(before), std::move(after)}, {x, fill});
}

Value vector_norm(const Builder& b, Value x, double p, const Axes& axes) {
  const auto sum = [&](Value terms) { return b.reduce(ReduceOp::kSum, terms, axes); };
  if (p == 2) return b.unary(Fn::kSqrt, sum(b.unary(Fn::kSquare, x)));
  if (p == 0) return sum(b.cast(b.cast(x, DType::kBool), x->dtype));
  const Value magnitude = b.unary(Fn::kAbs, x);
  if (p == 1) return sum(magnitude);
  if (std::isinf(p)) return b.reduce(p > 0 ? ReduceOp::kMaximum : ReduceOp::kMinimum, magnitude, axes);
  return b.binary(Fn::kPow, sum(b.binary(Fn::kPow, magnitude, p)), 1 / p);
}

Value length_of(const Builder& b, Value x, Value y) {
  x = b.unary(Fn::kAbs, x);
  y = b.unary(Fn::kAbs, y);
  const Value longer = b.binary(Fn::kMaximum, x, y);
  const Value unit = x->dtype == DType::kF64 ? b.clamp(longer, DBL_MIN, DBL_MAX) : b.clamp(longer, FLT_MIN, FLT_MAX);
  const Value ratio = b.div(b.binary(Fn::kMinimum, x, y), unit);
  return b.mul(longer, b.unary(Fn::kSqrt, plus(b, b.unary(Fn::kSquare, ratio), 1)));
}

Value normalized(const Builder& b, graph::NormalizeOp op, Value x, int axis, double eps, Value weight, Value bias) {
  using enum graph::NormalizeOp;
  if (x->dtype != DType::kF64) return b.make(graph::Normalize{op, axis, static_cast<float>(eps)}, {x, weight, bias});
  if (x->shape.at(axis) == Size(0)) return x;
  const auto along = [&](ReduceOp how, Value terms) { return b.reduce(how, terms, {axis}); };
  if (op == kSoftmax || op == kLogSoftmax) {
    x = b.sub(x, along(ReduceOp::kMaximum, x));
    const Value powers = b.unary(Fn::kExp, x);
    const Value total = along(ReduceOp::kSum, powers);
    return op == kSoftmax ? b.div(powers, total) : b.sub(x, b.unary(Fn::kLog, total));
  }
  if (op == kLayer) x = b.sub(x, along(ReduceOp::kMean, x));
  x = b.mul(x, b.unary(Fn::kRsqrt, plus(b, along(ReduceOp::kMean, b.unary(Fn::kSquare, x)), eps)));
  return plus_optional(b, weight != nullptr ? b.mul(x, weight) : x, bias);
}

Value safe_softmax(const Builder& b, Value x, int axis) {
  if (x->shape.at(axis) == Size(0)) return x;
  const Value is_hidden = b.binary(Fn::kEqual, b.reduce(ReduceOp::kMaximum, x, {axis}), -kInfinity);
  return b.where(is_hidden, like(b, x, 0), normalized(b, graph::NormalizeOp::kSoftmax, x, axis));
}

Value log_sigmoid(const Builder& b, Value x) {
  const Value tail = b.unary(Fn::kLog1p, b.unary(Fn::kExp, b.unary(Fn::kNegate, b.unary(Fn::kAbs, x))));
  return b.sub(b.clamp(x, -kInfinity, 0), tail);
}

Value cubic_weight(const Builder& b, Value distance, double a) {
  const auto polynomial = [&](double c3, double c2, double c1, double c0) {
    return plus(b, b.mul(plus(b, b.mul(plus(b, times(b, distance, c3), c2), distance), c1), distance), c0);
  };
  const Value outer =
      b.where(b.binary(Fn::kLess, distance, 2.0), polynomial(a, -5 * a, 8 * a, -4 * a), like(b, distance, 0));
  return b.where(b.binary(Fn::kLess, distance, 1.0), polynomial(a + 2, -(a + 3), 0, 1), outer);
}

void refuse_training_mode() { refuse("the model was exported in training mode; call eval() on it before exporting"); }

}  // namespace xg::importers::pt2
