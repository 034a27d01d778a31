#include "graph/compose/convolutions.h"

#include "base/error.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// From [in, out / groups, kernel...] to [out, in / groups, kernel...].
Value swap_channel_roles(const Builder& b, Value weight, int64_t groups) {
  if (groups == 1) return b.transpose(weight, 0, 1);
  const Value grouped =
      b.reshape(weight, spliced(weight->shape, 0, 1, {groups, floor_divide(weight->shape[0], groups)}));
  return merge_axes(b, b.transpose(grouped, 1, 2), 0, 2);
}

// Along the depth, a transposed convolution is a plain one of the flipped kernel, over planes spread apart by zeros.
Value spread_depth(const Builder& b, Value x, const WindowAxis& depth, int64_t output_padding) {
  x = merge_axes(b, pad_axis(b, b.unsqueeze(x, 2), 2, 0, depth.stride - 1), 1, 3);
  const int64_t margin = depth.span() - 1;
  return pad_axis(b, x, 1, margin - depth.before, margin - depth.after + output_padding - (depth.stride - 1));
}

}  // namespace

Value convolved(const Builder& b, Value input, Value weight, Value bias, const Convolution& how) {
  const WindowAxes& axes = how.axes;
  const std::vector<int64_t>& extra = how.output_padding;
  const int64_t groups = how.groups;
  const bool transposed = how.transposed;
  const auto spatial_rank = static_cast<int>(axes.size());
  XG_REQUIRE(groups > 0, "the number of groups must be positive");
  weight = channels_last(b, transposed ? swap_channel_roles(b, weight, groups) : weight);

  const auto on_planes = [&](Value images, Value kernel) {
    const Values operands = {images, kernel, bias};
    if (!transposed) return b.make(Conv{plane_of(axes), groups}, operands);
    const Window::Pair output_padding = {spatial_rank > 1 ? extra[spatial_rank - 2] : 0, extra.back()};
    return b.make(ConvTranspose{plane_of(axes), groups, output_padding}, operands);
  };

  Value x = channels_last(b, with_batch(b, input, spatial_rank));
  if (spatial_rank == 1) {
    x = b.squeeze(on_planes(b.unsqueeze(x, 1), b.unsqueeze(weight, 1)), {1});
  } else if (spatial_rank == 2) {
    x = on_planes(x, weight);
  } else {
    // Each window of planes becomes one image, with the depth folded into its channels.
    const WindowAxis& depth = axes.front();
    x = transposed ? spread_depth(b, x, depth, extra.front()) : pad_axis(b, x, 1, depth.before, depth.after);
    x = b.make(Unfold{1, depth.size, transposed ? 1 : depth.stride, depth.dilation}, {x});
    const Value kernel = merge_axes(b, b.move_axis(transposed ? b.flip(weight, 1) : weight, 1, 4), 3, 5);
    const Value planes = on_planes(merge_axes(b, merge_axes(b, x, 4, 6), 0, 2), kernel);
    x = b.reshape(planes, spliced(planes->shape, 0, 1, part_of(x->shape, 0, 2)));
  }
  return batched_like(b, channels_first(b, x), input);
}

Value columns_of(const Builder& b, Value images, const WindowAxes& axes, Value fill) {
  const Value windows = b.permute(unfold_windows(b, images, axes, fill), {0, 1, 4, 5, 2, 3});
  return merge_axes(b, merge_axes(b, windows, 4, 6), 1, 4);
}

Value summed_into_pixels(const Builder& b, Value columns, Value places, const Shape& shape) {
  const Size pixels = element_count(part_of(shape, 2, static_cast<int>(shape.size())));
  const Size count = element_count(places->shape);
  const Value sums = b.make(Scatter{2, ScatterMode::kAdd},
                            {b.full({shape[0], shape[1], pixels + 1}, 0, columns->dtype),
                             b.reshape(places, {1, 1, count}), b.reshape(columns, {shape[0], shape[1], count})});
  return b.reshape(b.slice(sums, 2, 0, pixels), shape);
}

}  // namespace xg::graph::compose
