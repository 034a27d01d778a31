#include "graph/compose/grids.h"

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// One of the input elements that an output is made of, along one axis or along several.
struct Tap {
  Value index;
  Value weight;
  Value is_inside;
};

class Sampler {
 public:
  using enum Sampling::Interpolation;
  using enum Sampling::Outside;

  Sampler(const Builder& b, const Sampling& how)
      : b_(b), mode_(how.interpolation), outside_(how.outside), aligned_(how.aligns_corners) {}

  // `coordinate` runs from -1 to 1 over the axis.
  std::vector<Tap> taps(Value coordinate, const Size& size) const {
    const Value scaled =
        b_.mul(plus(b_, coordinate, 1), times(b_, b_.size_value(aligned_ ? size - 1 : size, coordinate->dtype), 0.5));
    const Value unbounded = aligned_ ? scaled : plus(b_, scaled, -0.5);
    const Value source = mode_ == kCubic ? unbounded : brought_inside(unbounded, size);
    if (mode_ == kNearest) return {tap(b_.unary(Fn::kRound, source), like(b_, source, 1), size)};
    std::vector<Tap> result;
    for (int offset = mode_ == kCubic ? -1 : 0; offset <= (mode_ == kCubic ? 2 : 1); ++offset) {
      const Value position = plus(b_, b_.unary(Fn::kFloor, source), offset);
      const Value distance = b_.unary(Fn::kAbs, b_.sub(source, position));
      result.push_back(mode_ == kCubic ? tap(brought_inside(position, size), cubic_weight(b_, distance, -0.75), size)
                                       : tap(position, b_.sub(like(b_, source, 1), distance), size));
    }
    return result;
  }

 private:
  Tap tap(Value position, Value weight, const Size& size) const {
    const Value is_inside = is_within(b_, position, size);
    return {b_.cast(b_.where(is_inside, position, like(b_, position, 0)), DType::kI64), weight, is_inside};
  }

  Value brought_inside(Value position, const Size& size) const {
    if (outside_ == kZeros) return position;
    if (outside_ == kReflection) {
      const double edge = aligned_ ? 0 : -0.5;
      const Value span = b_.size_value(maximum(aligned_ ? size - 1 : size, 1), position->dtype);
      const Value phase = b_.binary(Fn::kFmod, b_.unary(Fn::kAbs, plus(b_, position, -edge)), times(b_, span, 2));
      position = plus(b_, b_.sub(span, b_.unary(Fn::kAbs, b_.sub(span, phase))), edge);
    }
    return clamp_index(b_, position, size);
  }

  const Builder& b_;
  Sampling::Interpolation mode_;
  Sampling::Outside outside_;
  bool aligned_;
};

}  // namespace

Value sampled(const Builder& b, Value x, Value coordinates, const Sampling& how) {
  const int spatial_rank = x->rank() - 2;
  XG_REQUIRE(spatial_rank == 2 || spatial_rank == 3, "its input must have 4 or 5 axes");
  const Value grid = b.unsqueeze(merge_axes(b, coordinates, 1, x->rank() - 1), 2);  // [N, points, 1, axes]
  const Sampler sampler(b, how);
  std::vector<Tap> corners;
  for (int axis = 2; axis < x->rank(); ++axis) {
    const std::vector<Tap> taps = sampler.taps(b.select(grid, 3, x->rank() - 1 - axis), x->shape[axis]);
    std::vector<Tap> extended;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps) {
        extended.push_back({b.add(b.mul(corner.index, b.size_value(x->shape[axis])), tap.index),
                            b.mul(corner.weight, tap.weight), b.binary(Fn::kAnd, corner.is_inside, tap.is_inside)});
      }
    }
    corners = corners.empty() ? taps : extended;
  }
  const Value pixels = merge_axes(b, channels_last(b, x), 1, x->rank() - 1);  // Whole pixels are gathered.
  Value sum = nullptr;
  for (const Tap& corner : corners) {
    sum = plus_optional(
        b, b.mul(b.where(corner.is_inside, b.gather(pixels, 1, corner.index), like(b, x, 0)), corner.weight), sum);
  }
  const Shape points = part_of(coordinates->shape, 1, x->rank() - 1);
  return channels_first(b, b.reshape(sum, spliced(sum->shape, 1, 2, points)));
}

Value affine_grid(const Builder& b, Value theta, const Shape& size, bool aligns_corners) {
  const int spatial_rank = static_cast<int>(size.size()) - 2;
  XG_REQUIRE(theta->rank() == 3 && (spatial_rank == 2 || spatial_rank == 3), "its size must have 4 or 5 axes");
  const auto column = [&](int index) {
    const Value values = b.select(theta, 2, index);
    return b.reshape(values, spliced(values->shape, 1, 1, Shape(spatial_rank, 1)));
  };
  Value grid = column(spatial_rank);
  for (int i = 0; i < spatial_rank; ++i) {
    const Size& length = size[2 + i];
    const Value from_middle = b.sub(times(b, b.iota(length, 1 + i, spatial_rank + 2), 2), b.size_value(length - 1));
    const Value coordinate = b.div(b.cast(from_middle, theta->dtype),
                                   b.size_value(aligns_corners ? maximum(length - 1, 1) : length, theta->dtype));
    grid = b.add(grid, b.mul(coordinate, column(spatial_rank - 1 - i)));
  }
  return grid;
}

}  // namespace xg::graph::compose
