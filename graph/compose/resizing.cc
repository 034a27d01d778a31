#include "graph/compose/resizing.h"

#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// Each is [outputs, taps].
struct Filter {
  Value positions;
  Value counts;  // Whether the tap does.
  Value weights;
};

Filter stretched_filter(const Builder& b, const ResizedAxis& axis, int radius, DType dtype) {
  const Value stretch = b.clamp(axis.step(b, dtype), 1, kInfinity);
  const Value centre = b.unsqueeze(axis.centres(b, dtype), 1);
  const Value first =
      b.clamp(b.unary(Fn::kFloor, plus(b, b.sub(centre, times(b, stretch, radius)), 0.5)), 0, kInfinity);
  // No step is longer than this, whether it comes from the sizes, the corners or a factor.
  const Size longest_step = ceil_divide(axis.in, axis.aligns_corners ? maximum(axis.out - 1, 1) : axis.out);
  const Value position = b.add(first, b.cast(b.iota(longest_step * (2 * int64_t{radius}) + 1, 1, 2), dtype));
  const Value distance = b.unary(Fn::kAbs, b.div(plus(b, b.sub(position, centre), 0.5), stretch));
  Value weight = radius == 1 ? b.clamp(b.sub(b.scalar(1, dtype), distance), 0, 1) : cubic_weight(b, distance, -0.5);
  const Value end = b.unary(Fn::kFloor, plus(b, b.add(centre, times(b, stretch, radius)), 0.5));
  const Value counts = b.binary(Fn::kAnd, is_within(b, position, axis.in), b.binary(Fn::kLess, position, end));
  weight = b.where(counts, weight, b.scalar(0, dtype));
  const Value total = b.reduce(ReduceOp::kSum, weight, {1});
  return {position, counts, b.where(b.cast(total, DType::kBool), b.div(weight, total), weight)};
}

// PyTorch rounds the weights of bytes to as many bits of fraction as leave the largest an int16.
Value fixed_point(const Builder& b, Value weights) {
  constexpr int kBits = Resample::kFractionBits;
  const Value largest = b.reduce(ReduceOp::kMaximum, weights, {0, 1});
  const Value powers = b.binary(Fn::kShiftLeft, b.integer(2), b.iota(kBits, 1, 2));
  const Value fits = b.binary(Fn::kLess, b.mul(largest, b.cast(powers, DType::kF64)), 32767.5);
  const Value unit = b.cast(b.reduce(ReduceOp::kMaximum, b.where(fits, powers, b.integer(1)), {1}), DType::kF64);
  const Value scaled = b.mul(weights, unit);
  const Value rounded = b.unary(Fn::kTrunc, b.add(scaled, times(b, b.unary(Fn::kSign, scaled), 0.5)));
  return b.cast(b.div(times(b, rounded, 1 << kBits), unit), DType::kI32);
}

}  // namespace

Value resize_linearly(const Builder& b, Value x, const std::vector<ResizedAxis>& axes) {
  if (axes.size() == 2 && x->dtype == DType::kF32 && axes[0].steps_by_size_ratio() && axes[1].steps_by_size_ratio()) {
    return channels_first(b, b.make(Resize{axes[1].out, axes[0].out, axes[0].aligns_corners}, {channels_last(b, x)}));
  }
  for (const ResizedAxis& axis : axes) {
    if (axis.in == axis.out) {
      x = b.add(x, times(b, x, 0));  // PyTorch blends each element with itself, which makes NaN of an infinity.
      continue;
    }
    const Value source = b.clamp(axis.sources(b, x->dtype), 0, kInfinity);
    const Value left = b.unary(Fn::kFloor, source);
    const Value weight = b.along_axis(b.sub(source, left), axis.axis, x->rank());
    x = b.add(b.mul(axis.take(b, x, left), b.sub(like(b, x, 1), weight)),
              b.mul(axis.take(b, x, plus(b, left, 1)), weight));
  }
  return x;
}

Value resize_cubically(const Builder& b, Value x, const std::vector<ResizedAxis>& axes) {
  for (const ResizedAxis& axis : axes) {
    const Value source = axis.sources(b, x->dtype);
    Value sum = nullptr;
    for (const int tap : {-1, 0, 1, 2}) {
      const Value position = plus(b, b.unary(Fn::kFloor, source), tap);
      const Value weight = cubic_weight(b, b.unary(Fn::kAbs, b.sub(source, position)), -0.75);
      sum = plus_optional(b, b.mul(axis.take(b, x, position), b.along_axis(weight, axis.axis, x->rank())), sum);
    }
    x = sum;
  }
  return x;
}

Value resize_antialiased(const Builder& b, Value x, const std::vector<ResizedAxis>& axes, int radius) {
  const int last = x->rank() - 1;
  for (const ResizedAxis& axis : axes) {
    if (axis.in == axis.out) continue;
    const Filter filter = stretched_filter(b, axis, radius, x->dtype == DType::kF32 ? DType::kF32 : DType::kF64);
    if (x->dtype == DType::kF64) {
      const Shape taps = joined(filter.weights->shape, Shape(last - axis.axis, 1));
      const Value terms = b.mul(axis.take(b, x, filter.positions), b.reshape(filter.weights, taps));
      // A weight of 0 would not keep out an infinity that lies past the filter.
      x = b.reduce(ReduceOp::kSum, b.where(b.reshape(filter.counts, taps), terms, like(b, x, 0)), {axis.axis + 1},
                   false);
      continue;
    }
    const Value ranges = b.concat({b.cast(b.slice(filter.positions, 1, 0, 1), DType::kI64),
                                   b.reduce(ReduceOp::kSum, b.cast(filter.counts, DType::kI64), {1})},
                                  1);
    const Value weights = x->dtype == DType::kU8 ? fixed_point(b, filter.weights) : filter.weights;
    x = b.move_axis(b.make(Resample{}, {b.move_axis(x, axis.axis, last), ranges, weights}), last, axis.axis);
  }
  return x;
}

}  // namespace xg::graph::compose
