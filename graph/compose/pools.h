#pragma once

// Pools, with channels first.

#include <cstdint>

#include "graph/builder.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/windows.h"

namespace xg::graph::compose {

enum class Pool : uint8_t { kMaximum, kAverage };

// Runs a 2-D pool over one to three axes. Both kinds of pool are separable, so the depth can be pooled afterwards.
Value pooled(const Builder& b, Pool pool, Value input, const WindowAxes& axes);

// Each element's position among the last axes, counted as if they were flattened.
Value positions_in(const Builder& b, Value x, int spatial_rank);

// The position of each window's first maximum, or of its last NaN. A negative position is padding.
Value winning_position(const Builder& b, Value windows, Value positions, const Axes& window_axes);

// Window i of an adaptive pool runs from floor(i * in / out) to before ceil((i + 1) * in / out).
struct AdaptiveAxis {
  AdaptiveAxis(const Builder& b, const Size& in, const Size& out) {
    const Value steps = b.mul(b.iota(out, 0, 2), b.size_value(in));
    const Value start = b.div(steps, b.size_value(out));
    const Value end = b.div(b.add(steps, b.size_value(in + out - 1)), b.size_value(out));
    const Value reach = b.add(start, b.iota(minimum(ceil_divide(in, out) + 1, in), 1, 2));
    index = b.binary(Fn::kMinimum, reach, plus(b, end, -1));
    is_inside = b.binary(Fn::kLess, reach, end);
    length = b.sub(end, start);
  }

  Value index;  // [out, longest window]. A shorter window repeats its last element.
  Value is_inside;
  Value length;  // [out, 1]
};

// Pools the last `spatial_rank` axes to those of `shape`, which is the result's.
Value adaptive_pool(const Builder& b, Pool pool, Value x, int spatial_rank, const Shape& shape);

}  // namespace xg::graph::compose
