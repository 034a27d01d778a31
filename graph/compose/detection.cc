#include "graph/compose/detection.h"

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/convolutions.h"
#include "graph/compose/grids.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// The two pixels that each sample of each bin blends along one axis, as [bins, 2 * samples].
struct AxisTaps {
  Value index;
  Value weight;
  Size samples;
};

AxisTaps region_taps(const Builder& b, Value region, int coordinate, const Size& bins, const Size& pixels,
                     const RegionPooling& how) {
  const DType dtype = region->dtype;
  const auto corner = [&](int index) {
    return plus(b, times(b, b.select(region, 0, index), how.scale), how.is_aligned ? -0.5 : 0);
  };
  const Value start = corner(coordinate);
  const Value extent = b.clamp(b.sub(corner(coordinate + 2), start), how.is_aligned ? -kInfinity : 1, kInfinity);
  const Value bin = b.div(extent, b.size_value(bins, dtype));
  const int least = how.takes_maximum ? 1 : 0;
  const Size samples =
      how.samples > 0
          ? how.samples
          : b.measure(b.cast(b.clamp(b.unary(Fn::kCeil, bin), least, kInfinity), DType::kI64), INT64_MAX, least);
  const Value within =
      b.div(b.mul(plus(b, b.cast(b.iota(samples, 1, 2), dtype), 0.5), bin), b.size_value(samples, dtype));
  const Value place = b.add(b.add(start, b.mul(b.cast(b.iota(bins, 0, 2), dtype), bin)), within);
  const Value is_inside = b.binary(Fn::kAnd, b.binary(Fn::kLessEqual, like(b, place, -1), place),
                                   b.binary(Fn::kLessEqual, place, b.size_value(pixels, dtype)));
  const auto if_inside = [&](Value value) { return b.where(is_inside, value, like(b, value, 0)); };
  const Value clamped = if_inside(clamp_index(b, place, pixels));
  const Value low = b.cast(clamped, DType::kI64);
  const Value share = b.sub(clamped, b.cast(low, dtype));
  return {b.concat({low, if_inside(clamp_index(b, plus(b, low, 1), pixels))}, 1),
          b.concat({if_inside(b.sub(like(b, share, 1), share)), share}, 1), samples};
}

}  // namespace

// Each iteration keeps the best box that is left, and drops those that it overlaps.
Value non_maximum_suppression(const Builder& b, Value boxes, Value scores, Value threshold, Value most) {
  XG_REQUIRE(boxes->rank() == 2 && boxes->shape[1] == 4 && scores->rank() == 1, "it needs boxes [N, 4] and scores [N]");
  const Size count = b.graph().unify(boxes->shape[0], scores->shape[0], "the counts of boxes and scores");
  if (count == 0) return b.iota(0);
  const Value order = b.make(Sort{0, count, true}, {scores});
  Values sides;
  for (int side = 0; side < 4; ++side) sides.push_back(b.gather(b.select(boxes, 1, side), 0, order));
  const Value areas = b.mul(b.sub(sides[2], sides[0]), b.sub(sides[3], sides[1]));
  const auto keep_best = [&](Value, const Values& left) {
    const Value best = b.reduce(ReduceOp::kArgMax, left[0], {0});
    const auto own = [&](Value all) { return b.gather(all, 0, best); };
    const auto overlap = [&](int axis) {
      const Value end = b.binary(Fn::kMinimum, own(sides[axis + 2]), sides[axis + 2]);
      return b.clamp(b.sub(end, b.binary(Fn::kMaximum, own(sides[axis]), sides[axis])), 0, kInfinity);
    };
    const Value shared = b.mul(overlap(0), overlap(1));
    const Value ratio = b.cast(b.div(shared, b.sub(b.add(own(areas), areas), shared)), threshold->dtype);
    const Value leaves =
        b.binary(Fn::kOr, b.binary(Fn::kLess, threshold, ratio), b.binary(Fn::kEqual, b.iota(count), best));
    const Value stay = b.where(leaves, like(b, left[0], 0), left[0]);
    return Iteration{{stay}, {b.reshape(own(order), {})}, b.reduce(ReduceOp::kMaximum, stay, {0})};
  };
  return loop(b, most, b.size_value(at_most(1, count), DType::kBool), {b.full({count}, 1)}, keep_best)[1];
}

Value region_align(const Builder& b, Value x, Value regions, Value images, const RegionPooling& how) {
  XG_REQUIRE(x->rank() == 4 && regions->rank() == 2, "it needs images [N, C, H, W] and a row for each region");
  const Value pixels = merge_axes(b, channels_last(b, x), 0, 3);
  const auto pool = [&](Value index, const Values&) {
    const Value region = row_at(b, regions, 0, index);
    const AxisTaps down = region_taps(b, region, 1, how.height, x->shape[2], how);
    const AxisTaps across = region_taps(b, region, 0, how.width, x->shape[3], how);
    const auto of_rows = [&](Value taps) { return b.unsqueeze(b.unsqueeze(taps, 1), 3); };
    const auto of_columns = [&](Value taps) { return b.unsqueeze(taps, 1); };
    const Value image = b.mul(b.cast(row_at(b, images, 0, index), DType::kI64), b.size_value(x->shape[2]));
    const Value places =
        b.add(b.mul(b.add(image, of_rows(down.index)), b.size_value(x->shape[3])), of_columns(across.index));
    const Value weights = b.unsqueeze(b.mul(of_rows(down.weight), of_columns(across.weight)), 4);
    const Value terms = b.mul(b.take(pixels, 0, places), weights);
    if (how.takes_maximum) return Iteration{{}, {b.reduce(ReduceOp::kMaximum, terms, {2, 3}, false)}};
    const Value samples = b.size_value(maximum(down.samples * across.samples, 1), x->dtype);
    return Iteration{{}, {b.div(b.reduce(ReduceOp::kSum, terms, {2, 3}, false), samples)}};
  };
  return channels_first(b, scan(b, regions->shape[0], {}, pool)[0]);
}

// Samples every tap, and mixes them by a convolution of one pixel.
Value deformed_convolution(const Builder& b, Value x, Value weight, Value offsets, Value mask, Value bias,
                           const WindowAxes& axes, int64_t groups, int64_t offset_groups) {
  XG_REQUIRE(x->rank() == 4 && weight->rank() == 4 && offsets->rank() == 4 && axes.size() == 2 && offset_groups > 0,
             "it needs two spatial axes");
  const Size planes = x->shape[0] * offset_groups;
  const Shape out = part_of(offsets->shape, 2, 4);
  const Shape taps = joined({planes, weight->shape[2], weight->shape[3]}, out);
  const Value moves = b.reshape(offsets, spliced(taps, 3, 3, {2}));
  Values coordinates;
  for (const int i : {1, 0}) {
    const Value plain = b.add(times(b, b.iota(taps[1 + i], 1 + i, 5), static_cast<double>(axes[i].dilation)),
                              times(b, b.iota(out[i], 3 + i, 5), static_cast<double>(axes[i].stride)));
    const Value place =
        b.add(b.cast(plus(b, plain, static_cast<double>(-axes[i].before)), x->dtype), b.select(moves, 3, i));
    coordinates.push_back(plus(b, b.div(plus(b, times(b, place, 2), 1), b.size_value(x->shape[2 + i], x->dtype)), -1));
  }
  const Value images = b.reshape(x, spliced(x->shape, 0, 2, {planes, floor_divide(x->shape[1], offset_groups)}));
  const Value grid = merge_axes(b, merge_axes(b, stack(b, coordinates, 5), 3, 5), 1, 3);
  Value columns = sampled(b, images, grid, {Sampling::kLinear, Sampling::kZeros, false});
  if (mask != nullptr) columns = b.mul(columns, b.reshape(mask, with_size(columns->shape, 1, 1)));
  columns = b.reshape(columns, joined({x->shape[0], x->shape[1] * taps[1] * taps[2]}, out));
  const Value filters = b.reshape(weight, {weight->shape[0], element_count(part_of(weight->shape, 1, 4)), 1, 1});
  return convolved(b, columns, filters, bias, {WindowAxes(2), {0, 0}, groups});
}

}  // namespace xg::graph::compose
