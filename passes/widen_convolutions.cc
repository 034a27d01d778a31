// Products are quick when they have many output channels. This gives more of them to two kinds of layers over one axis,
// of which vocoders are made.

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

bool is_over_one_axis(Value node, const Window& window, int64_t groups) {
  const Value weight = node->input(1);
  const Value bias = node->optional_input(2);
  // A weight that is stored in fewer bits must keep the form that says so.
  return node->dtype == DType::kF32 && groups == 1 && weight->is_constant && !weight->is<Dequantize>() &&
         !weight->is<Cast>() && (bias == nullptr || bias->is_constant) && !node->input(0)->is<Dequantize>() &&
         weight->shape[3].value() >= kLeastDepth && window.size[0] == 1 && node->shape[1] == 1 &&
         node->input(0)->shape[1] == 1;
}

// Each of the `stride` results between two inputs becomes channels of a plain convolution.
Value by_phases(Rewriter& r, Value node, const ConvTranspose& op) {
  const Window& window = op.window;
  const int64_t stride = window.stride[1];
  const int64_t taps = window.size[1] / stride;
  if (stride == 1 || window.size[1] % stride != 0 || window.dilation[1] != 1 || op.output_padding[1] > window.after[1])
    return nullptr;
  const Shape& from = node->input(1)->shape;
  const Value phases = r.move_axis(r.flip(r.reshape(node->input(1), {from[0], taps, stride, from[3]}), 1), 2, 0);
  const Value bias = node->optional_input(2);
  const Conv conv = {{.size = {1, taps}, .before = {0, taps - 1}, .after = {0, taps - 1}}};
  const Value wide = r.make(conv, {node->input(0), r.reshape(phases, {from[0] * stride, 1, taps, from[3]}),
                                   bias != nullptr ? compose::repeated(r, bias, 0, stride, false) : nullptr});
  const Value all = r.reshape(wide, {wide->shape[0], 1, wide->shape[2] * stride, from[0]});
  return r.slice(all, 2, window.before[1], node->shape[2]);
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
  if (const auto* op = node->as<ConvTranspose>(); op != nullptr && is_over_one_axis(node, op->window, op->groups)) {
    return by_phases(r, node, *op);
  }
  const auto* op = node->as<Conv>();
  return op != nullptr && is_over_one_axis(node, op->window, op->groups) ? by_taps(r, node, op->window) : nullptr;
}

}  // namespace

size_t widen_convolutions(Graph& graph) { return Rewriter::run(graph, widen); }

}  // namespace xg::passes
