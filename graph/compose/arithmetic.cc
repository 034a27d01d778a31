#include "graph/compose/arithmetic.h"

#include <cfloat>
namespace xg::graph::compose {

Value plus_optional(const Builder& b, Value x, Value addend) { return addend != nullptr ? b.add(x, addend) : x; }

Value lowest_value(const Builder& b, DType dtype) {
  return is_float(dtype) ? b.scalar(-kInfinity, dtype) : b.integer(info(dtype).lowest, dtype);
}

Value highest_value(const Builder& b, DType dtype) {
  return is_float(dtype) ? b.scalar(kInfinity, dtype) : b.integer(info(dtype).highest, dtype);
}

Value length_of(const Builder& b, Value x, Value y) {
  x = b.unary(Fn::kAbs, x);
  y = b.unary(Fn::kAbs, y);
  const Value longer = b.binary(Fn::kMaximum, x, y);
  const Value unit = x->dtype == DType::kF64 ? b.clamp(longer, DBL_MIN, DBL_MAX) : b.clamp(longer, FLT_MIN, FLT_MAX);
  const Value ratio = b.div(b.binary(Fn::kMinimum, x, y), unit);
  return b.mul(longer, b.unary(Fn::kSqrt, plus(b, b.unary(Fn::kSquare, ratio), 1)));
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

Value equals_number(const Builder& b, Value x, double number) { return b.binary(Fn::kEqual, x, number); }

Value is_finite(const Builder& b, Value x) { return b.binary(Fn::kLess, b.unary(Fn::kAbs, x), kInfinity); }

Value sign_bit(const Builder& b, Value x) {
  return b.binary(Fn::kLess, b.binary(Fn::kMinimum, x, b.unary(Fn::kReciprocal, x)), 0.0);
}

}  // namespace xg::graph::compose
