#pragma once

// Small compositions that several families share.

#include <limits>

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each takes numbers in the dtype of `x`.
inline Value plus(const Builder& b, Value x, double number) { return number == 0 ? x : b.binary(Fn::kAdd, x, number); }
inline Value times(const Builder& b, Value x, double number) {
  return number == 1 ? x : b.binary(Fn::kMultiply, x, number);
}
inline Value like(const Builder& b, Value x, double number) { return b.scalar(number, x->dtype); }
inline Value is_nan(const Builder& b, Value x) { return b.binary(Fn::kNotEqual, x, x); }
Value is_within(const Builder& b, Value index, const Size& size);  // 0 <= index < size
Value clamp_index(const Builder& b, Value index, const Size& size);

Value scaled_by(const Builder& b, Value x, const Arg& factor);  // None is 1.
Value plus_optional(const Builder& b, Value x, Value addend);

struct Operands {
  Value a;
  Value b;
};

// In their common dtype, and rounded to it if they are numbers or the call rounds that. With `to_float`,
// integers become float32.
Operands promoted_pair(Call& c, const Arg& a, const Arg& b, bool to_float = false);

// Fails the call if an integer `divisor` is 0 anywhere that it divides, as PyTorch does.
void require_integer_divisor(Call& c, Value dividend, Value divisor);

// The extremes of a dtype, which for floats are the infinities.
Value lowest_value(const Builder& b, DType dtype);
Value highest_value(const Builder& b, DType dtype);

// A cast to a logical dtype. A 16-bit float is rounded, and then held as float32.
Value rounded_to(const Builder& b, Value x, DType logical);

Axes axis_range(int first, int end);
Shape part_of(const Shape& shape, int first, int end);
Shape joined(Shape front, const Shape& back);
Shape with_size(Shape shape, int axis, const Size& size);
// `shape`, with the axes from `first` to before `end` replaced.
Shape spliced(const Shape& shape, int first, int end, const Shape& replacement);
Shape broadcast_shape(const Builder& b, const std::vector<Shape>& shapes);

Value merge_axes(const Builder& b, Value x, int first, int end);
Value stack(const Builder& b, Values parts, int axis);
Value channels_last(const Builder& b, Value x);
Value channels_first(const Builder& b, Value x);

// Pads one axis with zeros. A negative amount cuts instead.
Value pad_axis(const Builder& b, Value x, int axis, const Size& before, const Size& after);
Value pad_or_cut(const Builder& b, Value x, Shape before, Shape after, Value fill);

// The p-norm over some axes, which stay with size 1.
Value vector_norm(const Builder& b, Value x, double p, const Axes& axes);

// The root of x * x + y * y, with no square that could overflow or vanish.
Value length_of(const Builder& b, Value x, Value y);

// graph::Normalize, which for float64 is written out. A weight and a bias need `axis` to be the last.
Value normalized(const Builder& b, graph::NormalizeOp op, Value x, int axis, double eps = 0, Value weight = nullptr,
                 Value bias = nullptr);

Value safe_softmax(const Builder& b, Value x, int axis);  // A row that is masked everywhere gives zeros.

Value log_sigmoid(const Builder& b, Value x);

// Keys's cubic convolution kernel with parameter `a`, at a distance that is not negative.
Value cubic_weight(const Builder& b, Value distance, double a);

[[noreturn]] void refuse_training_mode();

}  // namespace xg::importers::pt2
