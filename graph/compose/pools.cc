#include "graph/compose/pools.h"

#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {

Value pooled(const Builder& b, Pool pool, Value input, const WindowAxes& axes) {
  const auto on_planes = [&](const WindowAxes& some, Value images) {
    const Window window = plane_of(some);
    return b.make(pool == Pool::kMaximum ? Op(MaxPool{window}) : Op(AvgPool{window}), {images});
  };
  Value x = channels_last(b, with_batch(b, input, static_cast<int>(axes.size())));
  if (axes.size() == 1) {
    x = b.squeeze(on_planes(axes, b.unsqueeze(x, 1)), {1});
  } else if (axes.size() == 2) {
    x = on_planes(axes, x);
  } else {
    const Value planes = on_planes(axes, merge_axes(b, x, 0, 2));
    const Shape plane = part_of(planes->shape, 1, 3);
    x = b.reshape(planes, {x->shape[0], x->shape[1], element_count(plane), x->shape[4]});
    x = on_planes({axes.front(), WindowAxis()}, x);
    x = b.reshape(x, spliced(x->shape, 2, 3, plane));
  }
  return batched_like(b, channels_first(b, x), input);
}

Value positions_in(const Builder& b, Value x, int spatial_rank) {
  const Shape space = part_of(x->shape, x->rank() - spatial_rank, x->rank());
  return b.with_rank(b.reshape(b.iota(element_count(space)), space), x->rank());
}

Value winning_position(const Builder& b, Value windows, Value positions, const Axes& window_axes) {
  const Value peak = b.reduce(ReduceOp::kMaximum, windows, window_axes);
  const Value wins =
      b.binary(Fn::kAnd, b.binary(Fn::kEqual, windows, peak), b.binary(Fn::kLessEqual, b.integer(0), positions));
  const Value first = b.reduce(ReduceOp::kMinimum, b.where(wins, positions, b.integer(INT64_MAX)), window_axes);
  const Value last_nan =
      b.reduce(ReduceOp::kMaximum, b.where(is_nan(b, windows), positions, b.integer(-1)), window_axes);
  return b.squeeze(b.where(is_nan(b, peak), last_nan, first), window_axes);
}

Value adaptive_pool(const Builder& b, Pool pool, Value x, int spatial_rank, const Shape& shape) {
  const ReduceOp op = pool == Pool::kMaximum ? ReduceOp::kMaximum : ReduceOp::kMean;
  const int first = x->rank() - spatial_rank;
  const Shape in = part_of(x->shape, first, x->rank());
  const Shape out = part_of(shape, first, x->rank());
  if (in == out) return x;
  if (element_count(out) == Size(0)) return b.full(shape, 0, x->dtype);
  if (element_count(out) == Size(1)) return b.reduce(op, x, axis_range(first, x->rank()));

  WindowAxes tiles;
  for (int i = 0; i < spatial_rank; ++i) {
    const std::optional<Size> ratio = exact_quotient(in[i], out[i]);
    if (ratio && ratio->is_static()) tiles.push_back({ratio->value(), ratio->value()});
  }
  if (std::ssize(tiles) == spatial_rank) return pooled(b, pool, x, tiles);

  for (int axis = first; axis < first + spatial_rank; ++axis) {
    if (in[axis - first] == out[axis - first]) continue;
    const AdaptiveAxis windows(b, in[axis - first], out[axis - first]);
    const auto aligned = [&](Value table) {
      return b.reshape(table, joined(table->shape, Shape(first + spatial_rank - 1 - axis, 1)));
    };
    x = b.take(x, axis, windows.index);
    if (pool == Pool::kMaximum) {
      x = b.reduce(op, x, {axis + 1});
    } else {
      x = b.reduce(ReduceOp::kSum, b.where(aligned(windows.is_inside), x, like(b, x, 0)), {axis + 1});
      x = b.div(x, aligned(b.cast(windows.length, x->dtype)));
    }
    x = b.squeeze(x, {axis + 1});
  }
  return x;
}

}  // namespace xg::graph::compose
