#include "graph/compose/resizing.h"

#include <algorithm>
#include <cmath>

#include "graph/compose/arithmetic.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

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
    refuse("integers can only be resized by nearest neighbour, or as uint8 with antialias=True; cast them to float");
  return c.self().tensor();
}

template <auto resize>
Value interpolated(Call& c) {
  const Value x = float_input(c);
  return resize(c, x, resized_axes(c));
}

template <int radius>
Value antialiased(Call& c) {
  const Value x = c.self().logical_dtype() == DType::kU8 ? c.self().tensor() : float_input(c);
  return resize_antialiased(c, x, resized_axes(c), radius);
}

constexpr Row kResizeRows[] = {
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest<false>},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest<true>},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", interpolated<resize_linearly>},
    {"upsample_bicubic2d", interpolated<resize_cubically>},
    {"_upsample_bilinear2d_aa", antialiased<1>},
    {"_upsample_bicubic2d_aa", antialiased<2>},
};

}  // namespace

Family resize_family() { return {"Resizing", kResizeRows}; }

}  // namespace xg::importers::pt2
