#include "graph/compose/norms.h"

#include <cmath>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {

Value vector_norm(const Builder& b, Value x, double p, const Axes& axes) {
  const auto sum = [&](Value terms) { return b.reduce(ReduceOp::kSum, terms, axes); };
  if (p == 2) return b.unary(Fn::kSqrt, sum(b.unary(Fn::kSquare, x)));
  if (p == 0) return sum(b.cast(b.cast(x, DType::kBool), x->dtype));
  const Value magnitude = b.unary(Fn::kAbs, x);
  if (p == 1) return sum(magnitude);
  if (std::isinf(p)) return b.reduce(p > 0 ? ReduceOp::kMaximum : ReduceOp::kMinimum, magnitude, axes);
  return b.binary(Fn::kPow, sum(b.binary(Fn::kPow, magnitude, p)), 1 / p);
}

Value normalized(const Builder& b, NormalizeOp op, Value x, int axis, double eps, Value weight, Value bias) {
  using enum NormalizeOp;
  if (x->dtype != DType::kF64) return b.make(Normalize{op, axis, static_cast<float>(eps)}, {x, weight, bias});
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
  return b.where(is_hidden, like(b, x, 0), normalized(b, NormalizeOp::kSoftmax, x, axis));
}

Value reciprocal_deviation(const Builder& b, Value variance, double eps) {
  return b.unary(Fn::kRsqrt, plus(b, variance, eps));
}

Values statistics(const Builder& b, Value x, const Axes& axes, double eps) {
  const Value mean = b.reduce(ReduceOp::kMean, x, axes);
  return {mean, reciprocal_deviation(b, b.reduce(ReduceOp::kMean, b.unary(Fn::kSquare, b.sub(x, mean)), axes), eps)};
}

Value along_channels(const Builder& b, Value vector, Value x) {
  return vector != nullptr ? b.along_axis(b.cast(vector, x->dtype), 1, x->rank()) : nullptr;
}

Value normalized_from(const Builder& b, NormalizeOp op, Value x, int first, double eps, Value weight, Value bias) {
  const Value rows = merge_axes(b, x, first, x->rank());
  const Shape row = {rows->shape.back()};
  const auto fits = [&](Value vector) {
    return vector == nullptr || (vector->rank() <= x->rank() - first && element_count(vector->shape) == row[0]);
  };
  if (!fits(weight) || !fits(bias)) {
    const Value plain = b.reshape(normalized(b, op, rows, first, eps), x->shape);
    return plus_optional(b, weight != nullptr ? b.mul(plain, weight) : plain, bias);
  }
  if (weight == nullptr && bias != nullptr) weight = b.full(row, 1, x->dtype);
  const auto flat = [&](Value vector) { return vector != nullptr ? b.reshape(vector, row) : nullptr; };
  return b.reshape(normalized(b, op, rows, first, eps, flat(weight), flat(bias)), x->shape);
}

Value rows_of_groups(const Builder& b, Value x, const Size& groups) {
  const Size places = element_count(part_of(x->shape, 2, x->rank()));
  return b.reshape(x, {x->shape[0], groups, floor_divide(x->shape[1], groups) * places});
}

Value channel_affine(const Builder& b, Value x, Value weight, Value bias) {
  return plus_optional(b, weight != nullptr ? b.mul(x, along_channels(b, weight, x)) : x, along_channels(b, bias, x));
}

Value batch_normalized(const Builder& b, Value x, Value mean, Value variance, double eps, Value weight, Value bias) {
  Value scale = reciprocal_deviation(b, variance, eps);
  if (weight != nullptr) scale = b.mul(scale, b.cast(weight, x->dtype));
  return channel_affine(b, x, scale,
                        b.sub(bias != nullptr ? b.cast(bias, x->dtype) : like(b, x, 0), b.mul(mean, scale)));
}

Value log_sum_exp(const Builder& b, Value x, Value peak, const Axes& axes) {
  peak = b.where(equals_number(b, b.unary(Fn::kAbs, peak), kInfinity), like(b, x, 0), peak);
  return b.add(b.unary(Fn::kLog, b.reduce(ReduceOp::kSum, b.unary(Fn::kExp, b.sub(x, peak)), axes)), peak);
}

}  // namespace xg::graph::compose
