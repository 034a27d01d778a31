// Zeros around an image become the padding of the convolution that reads it.

#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kMostPadding = 1 << 16;

Value pad_last(const Builder& b, Value value) {
  if (!value->is<Permute>() || !value->input(0)->is<Pad>()) return value;
  const Axes& order = value->as<Permute>()->order;
  const Value padded = value->input(0);
  const Pad& pad = *padded->as<Pad>();
  return b.make(Pad{permuted(pad.before, order), permuted(pad.after, order)},
                {b.permute(padded->input(0), order), padded->input(1)});
}

Value fold_pad(Rewriter& r, Value node) {
  if (!node->is<Conv>()) return nullptr;
  const Value image = node->input(0);
  const std::optional<PortQuantization> quantized = static_parameters(image);
  const Value padded = pad_last(r, quantized ? image->input(0) : image);
  const auto* pad = padded->as<Pad>();
  if (pad == nullptr || uniform_value(padded->input(1)) != (quantized ? quantized->zero_point : 0) ||
      !is_static(pad->before) || !is_static(pad->after) || example_bytes(padded->input(0)) == 0) {
    return nullptr;
  }
  Conv conv = *node->as<Conv>();
  for (int axis = 0; axis < 4; ++axis) {
    const int64_t before = pad->before[axis].value();
    const int64_t after = pad->after[axis].value();
    if (before + after == 0) continue;
    if (axis == 0 || axis == 3 || before + after > kMostPadding) return nullptr;
    conv.window.before[axis - 1] += before;
    conv.window.after[axis - 1] += after;
  }
  Values operands = node->inputs;
  operands[0] = quantized ? dequantize(r, padded->input(0), *quantized) : padded->input(0);
  return r.visit(conv, operands);
}

}  // namespace

size_t fold_pads(Graph& graph) { return Rewriter::run(graph, fold_pad); }

}  // namespace xg::passes
