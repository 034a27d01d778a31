#include <algorithm>

#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"
#include "importers/pt2/ops/windows.h"

namespace xg::importers::pt2 {
namespace {

Size input_size(Value x, const WindowAxes& axes, size_t i) { return x->shape.at(x->rank() - axes.size() + i); }

// With ceil_mode, a last window may hang over the end, as long as it starts before the padding there.
WindowAxes read_pool_window(Call& c, Value x, int spatial_rank) {
  WindowAxes axes = read_window(c, c["kernel_size"].per_axis(spatial_rank, 0), true);
  if (!c["ceil_mode"].flag()) return axes;
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    axis.after = std::min(axis.before + axis.stride, axis.span()) - 1;
    const Size unused = modulo(input_size(x, axes, i) + axis.before + axis.after - axis.span(), axis.stride);
    if (unused.is_static()) axis.after = std::max(axis.after - unused.value(), axis.before);
  }
  return axes;
}

// Runs a 2-D pool over one to three axes. Both kinds of pool are separable, so the depth can be pooled afterwards.
template <typename Pool>
Value pooled(Call& c, Value input, const WindowAxes& axes) {
  Value x = channels_last(c, with_batch(c, input, static_cast<int>(axes.size())));
  if (axes.size() == 1) {
    x = c.squeeze(c.make(Pool{plane_of(axes)}, {c.unsqueeze(x, 1)}), {1});
  } else if (axes.size() == 2) {
    x = c.make(Pool{plane_of(axes)}, {x});
  } else {
    const Value planes = c.make(Pool{plane_of(axes)}, {merge_axes(c, x, 0, 2)});
    const Shape plane = part_of(planes->shape, 1, 3);
    x = c.reshape(planes, {x->shape[0], x->shape[1], element_count(plane), x->shape[4]});
    x = c.make(Pool{plane_of({axes.front(), WindowAxis()})}, {x});
    x = c.reshape(x, spliced(x->shape, 2, 3, plane));
  }
  return batched_like(c, channels_first(c, x), input);
}

// Each element's position among the last axes, counted as if they were flattened.
Value positions_in(Call& c, Value x, int spatial_rank) {
  const Shape space = part_of(x->shape, x->rank() - spatial_rank, x->rank());
  return c.with_rank(c.reshape(c.iota(element_count(space)), space), x->rank());
}

// The position of each window's first maximum, or of its last NaN. A negative position is padding.
Value winning_position(Call& c, Value windows, Value positions, const Axes& window_axes) {
  const Value peak = c.reduce(ReduceOp::kMaximum, windows, window_axes);
  const Value wins =
      c.binary(Fn::kAnd, c.binary(Fn::kEqual, windows, peak), c.binary(Fn::kLessEqual, c.integer(0), positions));
  const Value first = c.reduce(ReduceOp::kMinimum, c.where(wins, positions, c.integer(INT64_MAX)), window_axes);
  const Value last_nan =
      c.reduce(ReduceOp::kMaximum, c.where(is_nan(c, windows), positions, c.integer(-1)), window_axes);
  return c.squeeze(c.where(is_nan(c, peak), last_nan, first), window_axes);
}

template <int kRank>
Values max_pool(Call& c) {
  const Value x = c.self().tensor();
  const WindowAxes axes = read_pool_window(c, x, kRank);
  const Value maxima = pooled<graph::MaxPool>(c, x, axes);
  if (!c.is_used(1)) return {maxima};
  return {maxima, winning_position(c, unfold_windows(c, x, axes, lowest_value(c, x->dtype)),
                                   unfold_windows(c, positions_in(c, x, kRank), axes, c.integer(-1)),
                                   axis_range(x->rank(), x->rank() + kRank))};
}

template <int kRank>
Value avg_pool(Call& c) {
  Value x = c.self().floats();
  WindowAxes axes = read_pool_window(c, x, kRank);
  const Arg divisor = c["divisor_override"];
  if (!c["count_include_pad"].flag(true) && !divisor.given()) return pooled<graph::AvgPool>(c, x, axes);
  // Padding that counts is made of real zeros. What ceil_mode adds counts only where the divisor is fixed.
  Shape before(x->rank(), 0);
  Shape after(x->rank(), 0);
  double volume = 1;
  for (int i = 0; i < kRank; ++i) {
    const int64_t counted = divisor.given() ? axes[i].after : std::min(axes[i].after, axes[i].before);
    before.at(x->rank() - kRank + i) = std::exchange(axes[i].before, 0);
    after.at(x->rank() - kRank + i) = counted;
    axes[i].after -= counted;
    volume *= static_cast<double>(axes[i].size);
  }
  x = pooled<graph::AvgPool>(c, pad_or_cut(c, x, before, after, like(c, x, 0)), axes);
  return times(c, x, volume / divisor.real(volume));
}

// Window i of an adaptive pool runs from floor(i * in / out) to before ceil((i + 1) * in / out).
struct AdaptiveAxis {
  AdaptiveAxis(Call& c, const Size& in, const Size& out) {
    const Value steps = c.mul(c.iota(out, 0, 2), c.size_value(in));
    const Value start = c.div(steps, c.size_value(out));
    const Value end = c.div(c.add(steps, c.size_value(in + out - 1)), c.size_value(out));
    const Value reach = c.add(start, c.iota(minimum(ceil_divide(in, out) + 1, in), 1, 2));
    index = c.binary(Fn::kMinimum, reach, plus(c, end, -1));
    is_inside = c.binary(Fn::kLess, reach, end);
    length = c.sub(end, start);
  }

  Value index;  // [out, longest window]. A shorter window repeats its last element.
  Value is_inside;
  Value length;  // [out, 1]
};

template <typename Pool>
Value adaptive_pool(Call& c, Value x, int spatial_rank) {
  constexpr bool kIsMax = std::is_same_v<Pool, graph::MaxPool>;
  constexpr ReduceOp kOp = kIsMax ? ReduceOp::kMaximum : ReduceOp::kMean;
  c.ignore({"output_size"});
  const int first = x->rank() - spatial_rank;
  const Shape in = part_of(x->shape, first, x->rank());
  const Shape out = part_of(c.result_shape(), first, x->rank());
  if (in == out) return x;
  if (element_count(out) == Size(0)) return c.full(c.result_shape(), 0, x->dtype);
  if (element_count(out) == Size(1)) return c.reduce(kOp, x, axis_range(first, x->rank()));

  WindowAxes tiles;
  for (int i = 0; i < spatial_rank; ++i) {
    const std::optional<Size> ratio = exact_quotient(in[i], out[i]);
    if (ratio && ratio->is_static()) tiles.push_back({ratio->value(), ratio->value()});
  }
  if (std::ssize(tiles) == spatial_rank) return pooled<Pool>(c, x, tiles);

  for (int axis = first; axis < first + spatial_rank; ++axis) {
    if (in[axis - first] == out[axis - first]) continue;
    const AdaptiveAxis windows(c, in[axis - first], out[axis - first]);
    const auto aligned = [&](Value table) {
      return c.reshape(table, joined(table->shape, Shape(first + spatial_rank - 1 - axis, 1)));
    };
    x = c.take(x, axis, windows.index);
    if (kIsMax) {
      x = c.reduce(kOp, x, {axis + 1});
    } else {
      x = c.reduce(ReduceOp::kSum, c.where(aligned(windows.is_inside), x, like(c, x, 0)), {axis + 1});
      x = c.div(x, aligned(c.cast(windows.length, x->dtype)));
    }
    x = c.squeeze(x, {axis + 1});
  }
  return x;
}

template <int kRank>
Value adaptive_avg_pool(Call& c) {
  return adaptive_pool<graph::AvgPool>(c, c.self().floats(), kRank);
}

template <int kRank>
Values adaptive_max_pool(Call& c) {
  const Value x = c.self().tensor();
  const Value maxima = adaptive_pool<graph::MaxPool>(c, x, kRank);
  if (!c.is_used(1)) return {maxima};
  Value windows = x;
  Value positions = positions_in(c, x, kRank);
  Axes window_axes;
  for (int axis = x->rank() - kRank; axis < x->rank(); ++axis) {
    const Value index = AdaptiveAxis(c, x->shape[axis], maxima->shape[axis]).index;
    const int shifted = axis + static_cast<int>(window_axes.size());
    windows = c.take(windows, shifted, index);
    positions = c.take(positions, shifted, index);
    window_axes.push_back(shifted + 1);
  }
  return {maxima, winning_position(c, windows, positions, window_axes)};
}

template <int kRank>
Value max_unpool(Call& c) {
  c.ignore({"output_size", "stride", "padding"});
  const auto flat = [&](Value x) { return merge_axes(c, x, x->rank() - kRank, x->rank()); };
  const Value x = flat(c.self().tensor());
  const Value zeros = flat(c.full(c.result_shape(), 0, x->dtype));
  return c.reshape(c.make(graph::Scatter{x->rank() - 1}, {zeros, c.as_index(flat(c["indices"].tensor())), x}),
                   c.result_shape());
}

constexpr Row kPoolRows[] = {
    {"max_pool1d max_pool1d_with_indices", max_pool<1>},
    {"max_pool2d max_pool2d_with_indices", max_pool<2>},
    {"max_pool3d max_pool3d_with_indices", max_pool<3>},
    {"avg_pool1d", avg_pool<1>},
    {"avg_pool2d", avg_pool<2>},
    {"avg_pool3d", avg_pool<3>},
    {"adaptive_avg_pool1d", adaptive_avg_pool<1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive_avg_pool<2>},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive_avg_pool<3>},
    {"adaptive_max_pool1d", adaptive_max_pool<1>},
    {"adaptive_max_pool2d", adaptive_max_pool<2>},
    {"adaptive_max_pool3d", adaptive_max_pool<3>},
    {"max_unpool2d", max_unpool<2>},
    {"max_unpool3d", max_unpool<3>},
};

}  // namespace

Family pool_family() { return {"Pools", kPoolRows}; }

}  // namespace xg::importers::pt2
