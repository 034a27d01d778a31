#include "graph/compose/norms.h"

#include <cmath>

#include "graph/compose/arithmetic.h"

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

}  // namespace xg::graph::compose
