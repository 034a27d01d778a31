#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"
#include "importers/pt2/ops/windows.h"

namespace xg::importers::pt2 {
namespace {

// From [in, out / groups, kernel...] to [out, in / groups, kernel...].
Value swap_channel_roles(Call& c, Value weight, int64_t groups) {
  if (groups == 1) return c.transpose(weight, 0, 1);
  const Value grouped =
      c.reshape(weight, spliced(weight->shape, 0, 1, {groups, floor_divide(weight->shape[0], groups)}));
  return merge_axes(c, c.transpose(grouped, 1, 2), 0, 2);
}

// Along the depth, a transposed convolution is a plain one of the flipped kernel, over planes spread apart by zeros.
Value spread_depth(Call& c, Value x, const WindowAxis& depth, int64_t output_padding) {
  x = merge_axes(c, pad_axis(c, c.unsqueeze(x, 2), 2, 0, depth.stride - 1), 1, 3);
  const int64_t margin = depth.span() - 1;
  return pad_axis(c, x, 1, margin - depth.before, margin - depth.after + output_padding - (depth.stride - 1));
}

Value convolve(Call& c, bool transposed) {
  c.ignore({"benchmark", "deterministic", "cudnn_enabled", "allow_tf32"});
  Value weight = c["weight"].floats();
  XG_REQUIRE(weight->rank() >= 3 && weight->rank() <= 5, "its weight must have 3 to 5 axes");
  const int spatial_rank = weight->rank() - 2;
  const WindowAxes axes = read_window(c, static_sizes(part_of(weight->shape, 2, weight->rank())));
  const std::vector<int64_t> extra = c["output_padding"].per_axis(spatial_rank, 0);
  const int64_t groups = c["groups"].integer(1);
  XG_REQUIRE(groups > 0, "the number of groups must be positive");
  weight = channels_last(c, transposed ? swap_channel_roles(c, weight, groups) : weight);

  const auto on_planes = [&](Value images, Value kernel) {
    const Values operands = {images, kernel, c["bias"].optional_floats()};
    if (!transposed) return c.make(graph::Conv{plane_of(axes), groups}, operands);
    const graph::Window::Pair output_padding = {spatial_rank > 1 ? extra[spatial_rank - 2] : 0, extra.back()};
    return c.make(graph::ConvTranspose{plane_of(axes), groups, output_padding}, operands);
  };

  Value x = channels_last(c, with_batch(c, c.self().floats(), spatial_rank));
  if (spatial_rank == 1) {
    x = c.squeeze(on_planes(c.unsqueeze(x, 1), c.unsqueeze(weight, 1)), {1});
  } else if (spatial_rank == 2) {
    x = on_planes(x, weight);
  } else {
    // Each window of planes becomes one image, with the depth folded into its channels.
    const WindowAxis& depth = axes.front();
    x = transposed ? spread_depth(c, x, depth, extra.front()) : pad_axis(c, x, 1, depth.before, depth.after);
    x = c.make(graph::Unfold{1, depth.size, transposed ? 1 : depth.stride, depth.dilation}, {x});
    const Value kernel = merge_axes(c, c.move_axis(transposed ? c.flip(weight, 1) : weight, 1, 4), 3, 5);
    const Value planes = on_planes(merge_axes(c, merge_axes(c, x, 4, 6), 0, 2), kernel);
    x = c.reshape(planes, spliced(planes->shape, 0, 1, part_of(x->shape, 0, 2)));
  }
  return batched_like(c, channels_first(c, x), c.self().tensor());
}

// [N, C, H, W] to [N, C * kh * kw, windows]
Value columns_of(Call& c, Value images, const WindowAxes& axes, Value fill) {
  const Value windows = c.permute(unfold_windows(c, images, axes, fill), {0, 1, 4, 5, 2, 3});
  return merge_axes(c, merge_axes(c, windows, 4, 6), 1, 4);
}

Value im2col(Call& c) {
  const Value x = c.self().tensor();
  const Value columns =
      columns_of(c, with_batch(c, x, 2), read_window(c, c["kernel_size"].per_axis(2, 0)), like(c, x, 0));
  return x->rank() == 3 ? c.squeeze(columns, {0}) : columns;
}

// Adds each element to the pixel that im2col would have taken it from. The padding goes to one pixel more.
Value col2im(Call& c) {
  c.ignore({"output_size"});
  const Value x = c.with_rank(c.self().tensor(), 3);
  const Shape shape = c.result_shape();
  const Shape image = part_of(shape, static_cast<int>(shape.size()) - 3, static_cast<int>(shape.size()));
  const Size pixels = image[1] * image[2];
  const Value sources = columns_of(c, c.reshape(c.iota(pixels), {1, 1, image[1], image[2]}),
                                   read_window(c, c["kernel_size"].per_axis(2, 0)), c.size_value(pixels));
  const Size count = element_count(sources->shape);
  const Value sums = c.make(graph::Scatter{2, graph::ScatterMode::kAdd},
                            {c.full({x->shape[0], image[0], pixels + 1}, 0, x->dtype),
                             c.reshape(sources, {1, 1, count}), c.reshape(x, {x->shape[0], image[0], count})});
  return c.reshape(c.slice(sums, 2, 0, pixels), shape);
}

constexpr Row kConvolutionRows[] = {
    {"conv1d conv2d conv3d", [](Call& c) { return convolve(c, false); }},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", [](Call& c) { return convolve(c, true); }},
    {"convolution _convolution", [](Call& c) { return convolve(c, c["transposed"].flag()); }},
    {"im2col", im2col},
    {"col2im", col2im},
};

}  // namespace

Family convolution_family() { return {"Convolutions", kConvolutionRows}; }

}  // namespace xg::importers::pt2
