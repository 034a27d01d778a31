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

Value filter_weight(const Builder& b, Value distance, const Blend& how) {
  return how.radius == 1 ? b.clamp(b.sub(like(b, distance, 1), distance), 0, 1)
                         : cubic_weight(b, distance, how.cubic_parameter);
}

// A row of zeros stays one.
Value with_unit_sums(const Builder& b, Value weights) {
  const Value total = b.reduce(ReduceOp::kSum, weights, {1});
  return b.where(b.cast(total, DType::kBool), b.div(weights, total), weights);
}

Filter stretched_filter(const Builder& b, const ResizedAxis& axis, int radius, DType dtype) {
  const Value stretch = b.clamp(axis.step(b, dtype), 1, kInfinity);
  const Value centre = b.unsqueeze(axis.centres(b, dtype), 1);
  const Value first =
      b.clamp(b.unary(Fn::kFloor, plus(b, b.sub(centre, times(b, stretch, radius)), 0.5)), 0, kInfinity);
  // No step is longer than this, whether it comes from the sizes, the corners or a factor.
  const Size longest_step = ceil_divide(axis.in, axis.aligns_corners ? maximum(axis.out - 1, 1) : axis.out);
  const Value position = b.add(first, b.cast(b.iota(longest_step * (2 * int64_t{radius}) + 1, 1, 2), dtype));
  const Value distance = b.unary(Fn::kAbs, b.div(plus(b, b.sub(position, centre), 0.5), stretch));
  const Value end = b.unary(Fn::kFloor, plus(b, b.add(centre, times(b, stretch, radius)), 0.5));
  const Value counts = b.binary(Fn::kAnd, is_within(b, position, axis.in), b.binary(Fn::kLess, position, end));
  return {position, counts,
          with_unit_sums(b, b.where(counts, filter_weight(b, distance, {radius, -0.5}), b.scalar(0, dtype)))};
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

Value blended(const Builder& b, Value x, const ResizedAxis& axis, Value source, const Blend& how) {
  if (how.excludes_outside && how.radius > 1) return blended_widely(b, x, axis, source, how, like(b, x, 1), how.radius);
  if (how.radius == 1) source = b.clamp(source, 0, kInfinity);
  const Value left = b.unary(Fn::kFloor, source);
  Value sum = nullptr;
  for (int tap = 1 - how.radius; tap <= how.radius; ++tap) {
    const Value position = plus(b, left, tap);
    const Value share = b.sub(source, left);
    const Value weight = how.radius > 1
                             ? cubic_weight(b, b.unary(Fn::kAbs, b.sub(source, position)), how.cubic_parameter)
                         : tap == 1 ? share
                                    : b.sub(like(b, x, 1), share);
    sum = plus_optional(b, b.mul(axis.take(b, x, position), b.along_axis(weight, axis.axis, x->rank())), sum);
  }
  return sum;
}

Value blended_widely(const Builder& b, Value x, const ResizedAxis& axis, Value source, const Blend& how, Value squeeze,
                     const Size& reach) {
  const Value centre = b.unsqueeze(source, 1);
  const Value offsets = b.cast(b.sub(b.iota(reach * 2, 1, 2), b.size_value(reach - 1)), x->dtype);
  const Value position = b.add(b.unary(Fn::kFloor, centre), offsets);
  const Value distance = b.mul(b.unary(Fn::kAbs, b.sub(position, centre)), squeeze);
  Value weight = filter_weight(b, distance, how);
  if (how.excludes_outside) weight = b.where(is_within(b, position, axis.in), weight, like(b, x, 0));
  weight = b.reshape(with_unit_sums(b, weight), joined(weight->shape, Shape(x->rank() - 1 - axis.axis, 1)));
  return b.reduce(ReduceOp::kSum, b.mul(axis.take(b, x, position), weight), {axis.axis + 1}, false);
}

Value resize_linearly(const Builder& b, Value x, const std::vector<ResizedAxis>& axes) {
  if (axes.size() == 2 && x->dtype == DType::kF32 && axes[0].steps_by_size_ratio() && axes[1].steps_by_size_ratio()) {
    return channels_first(b, b.make(Resize{axes[1].out, axes[0].out, axes[0].aligns_corners}, {channels_last(b, x)}));
  }
  for (const ResizedAxis& axis : axes) {
    if (axis.in == axis.out) {
      x = b.add(x, times(b, x, 0));  // PyTorch blends each element with itself, which makes NaN of an infinity.
      continue;
    }
    x = blended(b, x, axis, axis.sources(b, x->dtype), {1});
  }
  return x;
}

Value resize_cubically(const Builder& b, Value x, const std::vector<ResizedAxis>& axes) {
  for (const ResizedAxis& axis : axes) x = blended(b, x, axis, axis.sources(b, x->dtype), {2});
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
