#include <algorithm>
#include <cmath>

#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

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

// From the last axis backwards, which is the order of PyTorch's sums.
std::vector<ResizedAxis> resized_axes(Call& c) {
  c.ignore({"output_size"});
  const Shape& in = c.self().alias().shape();
  const Shape out = c.result_shape();
  const int rank = static_cast<int>(in.size());
  XG_REQUIRE(rank >= 3 && rank <= 5 && out.size() == in.size(), "its input must have 3 to 5 axes");
  const std::vector<Arg> listed = c["scale_factors"].items();
  const Arg named[] = {c.either("scales_w", "scales"), c["scales_h"], c["scales_d"]};
  std::vector<ResizedAxis> axes;
  for (int axis = rank - 1; axis >= 2; --axis) {
    const Arg factor = listed.empty() ? named[rank - 1 - axis] : listed.at(axis - 2);
    axes.push_back({axis, in[axis], out[axis], factor.real(0), c["align_corners"].flag()});
  }
  return axes;
}

bool lies_channels_last(const TensorMeta& meta) {
  const graph::Dims sizes = meta.example_sizes();
  Axes order = axis_range(0, static_cast<int>(sizes.size()));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const graph::Dims strides = graph::dense_strides(graph::permuted(sizes, order));
  for (size_t i = 0; i < order.size(); ++i) {
    if (sizes[order[i]] != 1 && meta.strides[order[i]] != strides[i]) return false;
  }
  return true;
}

// Whether PyTorch takes its kernel for small or channels-last images, which picks pixels in its own way.
Size takes_pixel_kernel(Call& c, const std::vector<ResizedAxis>& axes) {
  if (axes.size() == 1) return 0;
  const Size is_deep = lies_channels_last(*c.self().datum().meta) ? at_most(4, c.self().alias().shape()[1]) : 0;
  return axes.size() == 2 ? maximum(at_most(axes[0].out + axes[1].out, 128), is_deep) : is_deep;
}

template <bool exact>
Value nearest(Call& c) {
  Value x = c.self().tensor();
  const std::vector<ResizedAxis> axes = resized_axes(c);
  const Size by_pixel = takes_pixel_kernel(c, axes);
  for (const ResizedAxis& axis : axes) {
    if (axis.out == axis.in && axis.steps_by_size_ratio()) continue;
    const auto positions = [&](DType dtype) {
      const Value starts = c.mul(c.cast(c.iota(axis.out), dtype), axis.step(c, dtype));
      return c.cast(exact ? axis.centres(c, dtype) : starts, DType::kF32);
    };
    const auto choose = [&](const Size& condition, Value a, Value b) {
      if (condition.is_static() || a == b) return condition == Size(0) ? b : a;
      return c.where(c.size_value(condition, DType::kBool), a, b);
    };
    // That kernel has float32 positions, and goes by the sizes alone where they stay or double.
    Value position = positions(DType::kF32);
    if (x->dtype == DType::kF64) position = choose(by_pixel, position, positions(DType::kF64));
    for (int64_t ratio = 1; ratio <= 2 && !exact && !axis.steps_by_size_ratio(); ++ratio) {
      const Value plain = times(c, c.cast(c.iota(axis.out), DType::kF32), 1 / static_cast<double>(ratio));
      position = choose(by_pixel * equals(axis.out, axis.in * ratio), plain, position);
    }
    x = axis.take(c, x, position);
  }
  return x;
}

Value float_input(Call& c) {
  if (!is_float(c.self().logical_dtype()))
    refuse("integers can only be resized by nearest neighbour; cast them to float");
  return c.self().tensor();
}

Value resize_linearly(Call& c) {
  Value x = float_input(c);
  const std::vector<ResizedAxis> axes = resized_axes(c);
  if (axes.size() == 2 && x->dtype == DType::kF32 && axes[0].steps_by_size_ratio() && axes[1].steps_by_size_ratio()) {
    return channels_first(
        c, c.make(graph::Resize{axes[1].out, axes[0].out, axes[0].aligns_corners}, {channels_last(c, x)}));
  }
  for (const ResizedAxis& axis : axes) {
    if (axis.in == axis.out) {
      x = c.add(x, times(c, x, 0));  // PyTorch blends each element with itself, which makes NaN of an infinity.
      continue;
    }
    const Value source = c.clamp(axis.sources(c, x->dtype), 0, kInfinity);
    const Value left = c.unary(Fn::kFloor, source);
    const Value weight = c.along_axis(c.sub(source, left), axis.axis, x->rank());
    x = c.add(c.mul(axis.take(c, x, left), c.sub(like(c, x, 1), weight)),
              c.mul(axis.take(c, x, plus(c, left, 1)), weight));
  }
  return x;
}

Value cubic(Call& c) {
  Value x = float_input(c);
  for (const ResizedAxis& axis : resized_axes(c)) {
    const Value source = axis.sources(c, x->dtype);
    Value sum = nullptr;
    for (const int tap : {-1, 0, 1, 2}) {
      const Value position = plus(c, c.unary(Fn::kFloor, source), tap);
      const Value weight = cubic_weight(c, c.unary(Fn::kAbs, c.sub(source, position)), -0.75);
      sum = plus_optional(c, c.mul(axis.take(c, x, position), c.along_axis(weight, axis.axis, x->rank())), sum);
    }
    x = sum;
  }
  return x;
}

// When shrinking, the filter of radius `kRadius` is stretched over all the elements that an output stands for.
template <int kRadius>
Value antialiased(Call& c) {
  Value x = float_input(c);
  for (const ResizedAxis& axis : resized_axes(c)) {
    if (axis.in == axis.out) continue;
    const Value stretch = c.clamp(axis.step(c, x->dtype), 1, kInfinity);
    const Value centre = c.unsqueeze(axis.centres(c, x->dtype), 1);
    const Value first =
        c.clamp(c.unary(Fn::kFloor, plus(c, c.sub(centre, times(c, stretch, kRadius)), 0.5)), 0, kInfinity);
    // No step is longer than this, whether it comes from the sizes, the corners or a factor.
    const Size longest_step = ceil_divide(axis.in, axis.aligns_corners ? maximum(axis.out - 1, 1) : axis.out);
    const Value position = c.add(first, c.cast(c.iota(longest_step * (2 * kRadius) + 1, 1, 2), x->dtype));
    const Value distance = c.unary(Fn::kAbs, c.div(plus(c, c.sub(position, centre), 0.5), stretch));
    Value weight = kRadius == 1 ? c.clamp(c.sub(like(c, x, 1), distance), 0, 1) : cubic_weight(c, distance, -0.5);
    const Value end = c.unary(Fn::kFloor, plus(c, c.add(centre, times(c, stretch, kRadius)), 0.5));
    const Value counts = c.binary(Fn::kAnd, is_within(c, position, axis.in), c.binary(Fn::kLess, position, end));
    weight = c.where(counts, weight, like(c, x, 0));
    const Value total = c.reduce(ReduceOp::kSum, weight, {1});
    weight = c.where(c.cast(total, DType::kBool), c.div(weight, total), weight);
    const Shape taps = joined(weight->shape, Shape(x->rank() - 1 - axis.axis, 1));
    // A weight of 0 would not keep out an infinity that lies past the filter.
    const Value terms =
        c.where(c.reshape(counts, taps), c.mul(axis.take(c, x, position), c.reshape(weight, taps)), like(c, x, 0));
    x = c.reduce(ReduceOp::kSum, terms, {axis.axis + 1}, false);
  }
  return x;
}

constexpr Row kResizeRows[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest<false>},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest<true>},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", resize_linearly},
    {"upsample_bicubic2d", cubic},
    {"_upsample_bilinear2d_aa", antialiased<1>},
    {"_upsample_bicubic2d_aa", antialiased<2>},
};

}  // namespace

Family resize_family() { return {"Resizing", kResizeRows}; }

}  // namespace xg::importers::pt2
