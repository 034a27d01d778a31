#pragma once

// Resizing by interpolation, with channels first.

#include <cmath>
#include <cstdint>
#include <vector>

#include "graph/builder.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"

namespace xg::graph::compose {

// One axis of a resize. Coordinates are worked out in the dtype that PyTorch uses, since they are then rounded.
struct ResizedAxis {
  int axis;
  Size in;
  Size out;
  double factor;  // As the user gave it, or 0.
  bool aligns_corners;

  // The distance in the input between two neighbours of the output.
  Value step(const Builder& b, DType dtype) const {
    if (aligns_corners) return b.div(b.size_value(in - 1, dtype), b.size_value(maximum(out - 1, 1), dtype));
    return factor > 0 ? b.scalar(1 / factor, dtype) : b.div(b.size_value(in, dtype), b.size_value(out, dtype));
  }

  // Where the middle of each output element lies, if input element i covers [i, i + 1).
  Value centres(const Builder& b, DType dtype) const {
    return b.mul(plus(b, b.cast(b.iota(out), dtype), 0.5), step(b, dtype));
  }

  // The same, if input element i lies at i.
  Value sources(const Builder& b, DType dtype) const {
    return aligns_corners ? b.mul(b.cast(b.iota(out), dtype), step(b, dtype)) : plus(b, centres(b, dtype), -0.5);
  }

  Value take(const Builder& b, Value x, Value position) const {
    return b.take(x, axis, clamp_index(b, b.cast(position, DType::kI64), in));
  }

  bool steps_by_size_ratio() const {
    const double scaled = factor * 1024;
    if (aligns_corners || factor <= 0) return true;
    if (in.is_static() && out.is_static())
      return static_cast<double>(in.value()) * factor == static_cast<double>(out.value());
    return scaled == std::floor(scaled) && scaled < 0x1p30 && in * static_cast<int64_t>(scaled) == out * 1024;
  }
};

struct Blend {
  int radius;  // 1 is linear, and 2 cubic.
  double cubic_parameter = -0.75;
  bool excludes_outside = false;  // Otherwise the edges repeat.
};

// Along one axis, at the positions `source`, where input element i lies at i.
Value blended(const Builder& b, Value x, const ResizedAxis& axis, Value source, const Blend& how);
// The same, with distances multiplied by `squeeze`, so that elements up to `reach` away count.
Value blended_widely(const Builder& b, Value x, const ResizedAxis& axis, Value source, const Blend& how, Value squeeze,
                     const Size& reach);

// These three take the axes from the last backwards.
Value resize_linearly(const Builder& b, Value x, const std::vector<ResizedAxis>& axes);
Value resize_cubically(const Builder& b, Value x, const std::vector<ResizedAxis>& axes);

// When shrinking, the filter, linear with radius 1 or cubic with 2, is stretched over all the elements that an output
// stands for. This one takes uint8 too.
Value resize_antialiased(const Builder& b, Value x, const std::vector<ResizedAxis>& axes, int radius);

}  // namespace xg::graph::compose
