// Products are quick when they have many output channels. This gives more of them to transposed convolutions, and
// to the narrow layers over one axis with which vocoders end.

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kLeastDepth = 16;  // Of the input's channels.
constexpr int64_t kMostNarrowChannels = 2;
constexpr int64_t kMostNarrowTaps = 16;

bool is_plain_and_deep(Value node, int64_t groups) {
  const Value weight = node->input(1);
  const Value bias = node->optional_input(2);
  // A weight that is stored in fewer bits must keep the form that says so.
  return node->dtype == DType::kF32 && groups == 1 && weight->is_constant && !weight->is<Dequantize>() &&
         !weight->is<Cast>() && (bias == nullptr || bias->is_constant) && !node->input(0)->is<Dequantize>() &&
         weight->shape[3].value() >= kLeastDepth;
}

bool is_over_one_axis(Value node, const Window& window) {
  return window.size[0] == 1 && node->shape[1] == 1 && node->input(0)->shape[1] == 1;
}

// Each of the results between two inputs becomes channels of a plain convolution.
Value by_phases(Rewriter& r, Value node, const ConvTranspose& op) {
  Window window = op.window;
  if (is_over_one_axis(node, window)) {
    window.stride[0] = window.dilation[0] = 1;
  } else if (!node->shape[1].is_static() || !node->shape[2].is_static()) {
    return nullptr;  // An XNNGraph could not reshape the result.
  }
  Window::Pair taps{};
  for (const int axis : {0, 1}) {
    taps[axis] = window.size[axis] / window.stride[axis];
    if (window.size[axis] % window.stride[axis] != 0 || window.dilation[axis] != 1 ||
        op.output_padding[axis] > window.after[axis])
      return nullptr;
  }
  const auto [down, across] = window.stride;
  if (down * across == 1) return nullptr;
  const Size channels = node->shape[3];
  const Size depth = node->input(0)->shape[3];
  const Value split = r.reshape(node->input(1), {channels, taps[0], down, taps[1], across, depth});
  const Value phases = r.permute(r.flip(r.flip(split, 1), 3), {2, 4, 0, 1, 3, 5});
  const Value bias = node->optional_input(2);
  const Window::Pair padding = {taps[0] - 1, taps[1] - 1};
  const Value wide = r.make(Conv{{.size = taps, .before = padding, .after = padding}},
                            {node->input(0), r.reshape(phases, {channels * down * across, taps[0], taps[1], depth}),
                             bias != nullptr ? compose::repeated(r, bias, 0, down * across, false) : nullptr});
  const Shape& from = wide->shape;
  const Value lines =
      down == 1 ? wide : r.move_axis(r.reshape(wide, {from[0], from[1], from[2], down, channels * across}), 3, 2);
  const Value all = r.reshape(lines, {from[0], from[1] * down, from[2] * across, channels});
  return r.slice(r.slice(all, 1, window.before[0], node->shape[1]), 2, window.before[1], node->shape[2]);
}

// Each tap becomes a channel of one product, and those are shifted and added.
Value by_taps(Rewriter& r, Value node, const Window& window) {
  const Shape& from = node->input(1)->shape;
  const int64_t taps = window.size[1];
  if (from[0].value() > kMostNarrowChannels || taps == 1 || taps > kMostNarrowTaps || window.stride[1] != 1)
    return nullptr;
  const Value products = r.linear(node->input(0), r.reshape(node->input(1), {from[0] * taps, from[3]}));
  const Value padded = compose::pad_axis(r, products, 2, window.before[1], window.after[1]);
  Value sum = node->optional_input(2);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Value shifted = r.slice(r.slice(padded, 2, tap * window.dilation[1], node->shape[2]), 3, tap, from[0], taps);
    sum = compose::plus_optional(r, shifted, sum);
  }
  return sum;
}

Value widen(Rewriter& r, Value node) {
  if (const auto* op = node->as<ConvTranspose>(); op != nullptr && is_plain_and_deep(node, op->groups)) {
    return by_phases(r, node, *op);
  }
  const auto* op = node->as<Conv>();
  return op != nullptr && is_plain_and_deep(node, op->groups) && is_over_one_axis(node, op->window)
             ? by_taps(r, node, op->window)
             : nullptr;
}

}  // namespace

size_t widen_convolutions(Graph& graph) { return Rewriter::run(graph, widen); }

}  // namespace xg::passes
