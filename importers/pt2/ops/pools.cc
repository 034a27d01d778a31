#include "graph/compose/pools.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "graph/compose/windows.h"
#include "importers/pt2/ops/table.h"
#include "importers/pt2/ops/windows.h"

namespace xg::importers::pt2 {
namespace {

Size input_size(Value x, const WindowAxes& axes, size_t i) { return x->shape.at(x->rank() - axes.size() + i); }

WindowAxes read_pool_window(Call& c, Value x, int spatial_rank) {
  WindowAxes axes = read_window(c, c["kernel_size"].per_axis(spatial_rank, 0), true);
  if (!c["ceil_mode"].flag()) return axes;
  for (size_t i = 0; i < axes.size(); ++i) axes[i].after = overhanging_padding(axes[i], input_size(x, axes, i));
  return axes;
}

template <int kRank>
Values max_pool(Call& c) {
  const Value x = c.self().tensor();
  const WindowAxes axes = read_pool_window(c, x, kRank);
  const Value maxima = pooled(c, Pool::kMaximum, x, axes);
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
  if (!c["count_include_pad"].flag(true) && !divisor.given()) return pooled(c, Pool::kAverage, x, axes);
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
  x = pooled(c, Pool::kAverage, pad_or_cut(c, x, before, after, like(c, x, 0)), axes);
  return times(c, x, volume / divisor.real(volume));
}

template <int kRank>
Value adaptive_avg_pool(Call& c) {
  c.ignore({"output_size"});
  return adaptive_pool(c, Pool::kAverage, c.self().floats(), kRank, c.result_shape());
}

template <int kRank>
Values adaptive_max_pool(Call& c) {
  const Value x = c.self().tensor();
  c.ignore({"output_size"});
  const Value maxima = adaptive_pool(c, Pool::kMaximum, x, kRank, c.result_shape());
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
