#pragma once

// Elementwise arithmetic.

#include <limits>

#include "graph/builder.h"

namespace xg::graph::compose {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each takes numbers in the dtype of `x`.
inline Value plus(const Builder& b, Value x, double number) { return number == 0 ? x : b.binary(Fn::kAdd, x, number); }

inline Value times(const Builder& b, Value x, double number) {
  return number == 1 ? x : b.binary(Fn::kMultiply, x, number);
}
inline Value like(const Builder& b, Value x, double number) { return b.scalar(number, x->dtype); }
inline Value is_nan(const Builder& b, Value x) { return b.binary(Fn::kNotEqual, x, x); }
Value plus_optional(const Builder& b, Value x, Value addend);

// The extremes of a dtype, which for floats are the infinities.
Value lowest_value(const Builder& b, DType dtype);
Value highest_value(const Builder& b, DType dtype);

// The root of x * x + y * y, with no square that could overflow or vanish.
Value length_of(const Builder& b, Value x, Value y);
Value log_sigmoid(const Builder& b, Value x);

// Keys's cubic convolution kernel with parameter `a`, at a distance that is not negative.
Value cubic_weight(const Builder& b, Value distance, double a);
Value equals_number(const Builder& b, Value x, double number);
Value is_finite(const Builder& b, Value x);

// True of -0 too, which only its reciprocal shows.
Value sign_bit(const Builder& b, Value x);

}  // namespace xg::graph::compose
