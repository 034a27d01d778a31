#include "importers/onnx/ops/windows.h"

#include <algorithm>

#include "graph/compose/convolutions.h"
#include "graph/compose/detection.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/pools.h"
#include "graph/compose/selection.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

// The axes after the batch and the channels.
Shape space_of(const Shape& shape) {
  XG_REQUIRE(shape.size() >= 3, "shape ", text(shape), " has no spatial axis");
  return part_of(shape, 2, static_cast<int>(shape.size()));
}

Dims per_axis(Call& c, std::string_view name, size_t count, int64_t least) {
  Dims numbers = c[name].integers();
  if (numbers.empty()) numbers.assign(count, least);
  XG_REQUIRE(numbers.size() == count, "its attribute ", name, " has ", numbers.size(), " numbers, not ", count);
  for (const int64_t number : numbers) {
    XG_REQUIRE(number >= least && number <= INT32_MAX, "its attribute ", name, " holds ", number,
               ", which is out of range");
  }
  return numbers;
}

std::string_view auto_padding(Call& c) {
  return c["auto_pad"].choice({"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

// With the padding that the node spells out.
WindowAxes read_axes(Call& c, const Dims& kernel) {
  const size_t rank = kernel.size();
  XG_REQUIRE(rank > 0, "its kernel has no axes");
  const Dims strides = per_axis(c, "strides", rank, 1);
  const Dims dilations = per_axis(c, "dilations", rank, 1);
  const Dims pads = per_axis(c, "pads", 2 * rank, 0);
  WindowAxes axes;
  for (size_t i = 0; i < rank; ++i) {
    XG_REQUIRE(kernel[i] > 0 && kernel[i] <= INT32_MAX, "its kernel has shape ", kernel);
    axes.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return axes;
}

void require_few_axes(const Dims& kernel) {
  if (kernel.size() > 3) refuse("windows of up to 3 axes are supported, not of shape ", kernel);
}

struct Windows {
  WindowAxes axes;
  // Padding that depends on the input's size, and so is applied first. One amount for each axis of the input.
  Shape before;
  Shape after;

  Value padded(const Builder& b, Value x, Value fill) const { return pad_or_cut(b, x, before, after, fill); }
};

Windows read_windows(Call& c, const Shape& input, const Dims& kernel) {
  require_few_axes(kernel);
  Windows windows = {read_axes(c, kernel), Shape(input.size(), 0), Shape(input.size(), 0)};
  XG_REQUIRE(input.size() == kernel.size() + 2, "a kernel of shape ", kernel, " does not fit shape ", text(input));
  const std::string_view mode = auto_padding(c);
  for (size_t i = 0; i < kernel.size() && (mode == "VALID" || mode.starts_with("SAME")); ++i) {
    WindowAxis& axis = windows.axes[i];
    const Size total = mode == "VALID" ? 0 : maximum(axis.span() - 1 - modulo(input[2 + i] - 1, axis.stride), 0);
    const Size before = floor_divide(mode == "SAME_UPPER" ? total : total + 1, 2);
    axis.before = total.is_static() ? before.value() : 0;
    axis.after = total.is_static() ? total.value() - axis.before : 0;
    windows.before[2 + i] = before - axis.before;
    windows.after[2 + i] = total - before - axis.after;
  }
  return windows;
}

Dims kernel_of(Call& c, const Shape& weight) {
  Dims kernel = static_sizes(space_of(weight));
  XG_REQUIRE(c["kernel_shape"].integers(kernel) == kernel, "its kernel_shape is not that of its weight, ", kernel);
  return kernel;
}

Value transposed_convolution(Call& c) {
  const Value x = c.at(0);
  const Value weight = c.at(1, x->rank());
  Convolution how = {read_axes(c, kernel_of(c, weight->shape)), {}, c["group"].count(1), true};
  const size_t rank = how.axes.size();
  require_few_axes(kernel_of(c, weight->shape));
  how.output_padding = per_axis(c, "output_padding", rank, 0);
  const Dims wanted = c["output_shape"].integers();
  XG_REQUIRE(wanted.empty() || wanted.size() >= rank, "its output_shape has too few axes");
  const std::string_view mode = auto_padding(c);
  for (size_t i = 0; i < rank && (!wanted.empty() || mode.starts_with("SAME")); ++i) {
    WindowAxis& axis = how.axes[i];
    const Size& size = x->shape[2 + i];
    const Size out = wanted.empty() ? size * axis.stride : Size(wanted[wanted.size() - rank + i]);
    const int64_t excess = ((size - 1) * axis.stride + how.output_padding[i] + axis.span() - out).value();
    XG_REQUIRE(excess >= -INT32_MAX && excess <= INT32_MAX, "its output_shape is out of range");
    const int64_t total = std::max<int64_t>(excess, 0);
    axis.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
    how.output_padding[i] += total - excess;
  }
  return convolved(c, x, weight, c.optional(2), how);
}

Values causal_convolution(Call& c) {
  const Value x = c.at(0, 3);
  const Value weight = c.at(1, 3);
  const WindowAxis axis = {weight->shape[2].value(), 1, c["dilation"].count(1)};
  const Size history = (weight->shape[2] - 1) * axis.dilation;
  const Value past = c.has(3) ? c.at(3, 3) : c.full(with_size(x->shape, 2, history), 0, x->dtype);
  const Value all = c.concat({past, x}, 2);
  const Value bias = c.optional(2);
  const Value y = x->shape[2] == 0 ? x : convolved(c, all, weight, bias, {{axis}, {0}, x->shape[1].value()});
  const bool is_plain = c["activation"].choice({"none", "silu", "swish"}) == "none";
  return {is_plain ? y : c.unary(Fn::kSilu, y), c.slice(all, 2, x->shape[2], history)};
}

// With ceil_mode, a last window may hang over the end.
WindowAxes with_overhang(Call& c, WindowAxes axes, Value x) {
  if (!c["ceil_mode"].flag() || auto_padding(c).starts_with("SAME")) return axes;
  for (size_t i = 0; i < axes.size(); ++i) axes[i].after = overhanging_padding(axes[i], x->shape[2 + i]);
  return axes;
}

Data max_pool(Call& c) {
  const Value x = c.at(0);
  const Windows windows = read_windows(c, x->shape, c["kernel_shape"].integers());
  const Value padded = windows.padded(c, x, lowest_value(c, x->dtype));
  const WindowAxes axes = with_overhang(c, windows.axes, padded);
  const Datum maxima = c.like_inputs(pooled(c, Pool::kMaximum, padded, axes));
  const bool by_columns = c["storage_order"].flag();
  if (!c.wants(1)) return {maxima};
  const int rank = x->rank();
  const Value places = windows.padded(c, positions_in(c, x, rank), c.integer(-1));
  const Value index = winning_position(c, unfold_windows(c, padded, axes, lowest_value(c, x->dtype)),
                                       unfold_windows(c, places, axes, c.integer(-1)), axis_range(rank, 2 * rank - 2));
  if (!by_columns) return {maxima, typed(index)};
  Axes order = graph::identity_order(rank);
  std::reverse(order.begin() + 2, order.end());
  const Value renumbered = c.permute(positions_in(c, c.permute(x, order), rank), order);
  return {maxima, typed(c.take(merge_axes(c, renumbered, 0, rank), 0, index))};
}

Value window_sums(Call& c, Value x, const WindowAxes& axes) {
  return c.reduce(ReduceOp::kSum, unfold_windows(c, x, axes, like(c, x, 0)), axis_range(x->rank(), 2 * x->rank() - 2),
                  false);
}

// The p-norm, from what sums the powers.
Value pooled_norm(Call& c, const auto& sum) {
  const auto p = static_cast<double>(c["p"].count(2));
  return c.binary(Fn::kPow, sum(c.binary(Fn::kPow, c.unary(Fn::kAbs, c.at(0)), p)), 1 / p);
}

Value norm_pool(Call& c) {
  const Windows windows = read_windows(c, c.at(0)->shape, c["kernel_shape"].integers());
  return pooled_norm(c, [&](Value x) {
    x = windows.padded(c, x, like(c, x, 0));
    return window_sums(c, x, with_overhang(c, windows.axes, x));
  });
}

template <ReduceOp op>
Value global_pool(Call& c) {
  return c.reduce(op, c.at(0), axis_range(2, c.at(0)->rank()));
}

Value max_unpool(Call& c) {
  const Value x = c.at(0);
  const WindowAxes axes = read_axes(c, c["kernel_shape"].integers());
  XG_REQUIRE(x->shape.size() == axes.size() + 2, "its kernel does not fit shape ", text(x->shape));
  Shape shape = x->shape;
  for (size_t i = 0; i < axes.size(); ++i) {
    shape[2 + i] = (shape[2 + i] - 1) * axes[i].stride + axes[i].size - axes[i].before - axes[i].after;
  }
  if (c.has(2)) shape = c.sizes(c.at(2, 1));
  const auto flat = [&](Value y) { return flattened(c, y); };
  return c.reshape(c.make(graph::Scatter{0}, {flat(c.full(shape, 0, x->dtype)), flat(c.at(1)), flat(x)}), shape);
}

// Its blocks may come with the call, so their places are worked out as tensors.
Value col2im(Call& c) {
  const Value x = c.at(0, 3);
  const Shape image = c.sizes(c.at(1, 1));
  const Shape block = c.sizes(c.at(2, 1));
  XG_REQUIRE(image.size() == block.size(), "its image and its blocks differ in rank");
  const int rank = static_cast<int>(image.size());
  const WindowAxes axes = read_axes(c, Dims(rank, 1));
  const Size pixels = element_count(image);
  Value places = c.integer(0);
  Value is_inside = c.scalar(1, DType::kBool);
  for (int i = 0; i < rank; ++i) {
    const WindowAxis& axis = axes[i];
    const Size count =
        floor_divide(image[i] + axis.before + axis.after - (block[i] - 1) * axis.dilation - 1, axis.stride) + 1;
    const Value place =
        c.add(c.mul(c.iota(block[i], i, 2 * rank), c.integer(axis.dilation)),
              c.sub(c.mul(c.iota(count, rank + i, 2 * rank), c.integer(axis.stride)), c.integer(axis.before)));
    places = c.add(c.mul(places, c.size_value(image[i])), place);
    is_inside = c.binary(Fn::kAnd, is_inside, is_within(c, place, image[i]));
  }
  const Size channels = floor_divide(x->shape[1], maximum(element_count(block), 1));
  return summed_into_pixels(c, x, c.where(is_inside, places, c.size_value(pixels)),
                            joined({x->shape[0], channels}, image));
}

Value deformed(Call& c) {
  const Value weight = c.at(1, 4);
  return deformed_convolution(c, c.at(0, 4), weight, c.at(2, 4), c.optional(4), c.optional(3),
                              read_axes(c, kernel_of(c, weight->shape)), c["group"].count(1),
                              c["offset_group"].count(1));
}

Value convolution(Call& c) {
  return read_convolution(c, c.at(0)->shape, c.at(1)->shape)(c.at(0), c.at(1), c.optional(2));
}

constexpr Row kWindowRows[] = {
    {"Conv", convolution},
    {"ConvTranspose", transposed_convolution},
    {"CausalConvWithState", causal_convolution},
    {"DeformConv", deformed},
    {"Col2Im", col2im},
    {"MaxPool", max_pool},
    {"AveragePool", [](Call& c) { return average_pool(c, c.at(0)); }},
    {"LpPool", norm_pool},
    {"GlobalMaxPool", global_pool<ReduceOp::kMaximum>},
    {"GlobalAveragePool", global_pool<ReduceOp::kMean>},
    {"GlobalLpPool",
     [](Call& c) {
       return vector_norm(c, c.at(0), static_cast<double>(c["p"].count(2)), axis_range(2, c.at(0)->rank()));
     }},
    {"MaxUnpool", max_unpool},
};

}  // namespace

Convolver read_convolution(Call& c, const Shape& input, const Shape& weight) {
  const Windows windows = read_windows(c, input, kernel_of(c, weight));
  const Convolution how = {windows.axes, Dims(windows.axes.size(), 0), c["group"].count(1)};
  return [b = Builder(c.graph()), windows, how](Value x, Value kernel, Value bias) {
    return convolved(b, windows.padded(b, x, like(b, x, 0)), kernel, bias, how);
  };
}

Value average_pool(Call& c, Value x) {
  Windows windows = read_windows(c, x->shape, c["kernel_shape"].integers());
  const bool counts_padding = c["count_include_pad"].flag();
  const bool is_plain = is_static(windows.before) && is_static(windows.after) &&
                        std::ranges::all_of(windows.axes, [](const WindowAxis& axis) { return axis.dilation == 1; });
  WindowAxes axes = with_overhang(c, windows.axes, x);
  // Padding that counts is made of real zeros. What ceil_mode adds never counts.
  for (size_t i = 0; i < axes.size() && counts_padding; ++i) {
    windows.before[2 + i] = windows.before[2 + i] + std::exchange(axes[i].before, 0);
    windows.after[2 + i] = windows.after[2 + i] + windows.axes[i].after;
    axes[i].after -= windows.axes[i].after;
    if (axes[i].after > 0 && axes[i].dilation > 1) {
      refuse("ONNX and ONNX Runtime disagree on the divisor where dilation, ceil_mode and count_include_pad meet");
    }
  }
  const Value padded = windows.padded(c, x, like(c, x, 0));
  if (is_plain) return pooled(c, Pool::kAverage, padded, axes);
  const Value ones = c.full(joined({1, 1}, space_of(x->shape)), 1, x->dtype);
  return c.div(window_sums(c, padded, axes),
               window_sums(c, windows.padded(c, ones, like(c, x, counts_padding ? 1 : 0)), axes));
}

Family window_family() { return {"Convolutions and pools", kWindowRows}; }

}  // namespace xg::importers::onnx
