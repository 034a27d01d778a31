#include "tools/verify/layer_errors.h"

#include <algorithm>
#include <unordered_set>

#include "graph/builder.h"
#include "graph/queries.h"
#include "lowering/calibration/graph_runner.h"
#include "lowering/stages.h"
#include "passes/quantizer/skip_list.h"

namespace xg::tools {
namespace {

using namespace graph;

// The value as it would be if the Quantize and Dequantize that lead to it were not there.
Value unrounded(const Builder& b, Value value) {
  if (value->is<Dequantize>() && value->input(0)->is<Quantize>()) return value->input(0)->input(0);
  if (!value->is_view() && !value->is<Pad>()) return value;
  Values operands = value->inputs;
  operands[0] = unrounded(b, operands[0]);
  return b.make(value->op, operands);
}

template <typename T>
Value sole_user(const Users& users, Value value) {
  const Values& readers = users.of(value);
  return readers.size() == 1 && !users.is_result(value) && readers[0]->is<T>() ? readers[0] : nullptr;
}

struct Comparison {
  Value rounded;
  Value exact;
};

// A layer ends after its activation, and after the rounding of that. So what is among `earlier_ends` counts as exact.
Comparison compare_layer(const Builder& b, const Users& users, Value layer,
                         const std::unordered_set<Value>& earlier_ends) {
  Values operands = layer->inputs;
  for (Value& operand : operands) operand = earlier_ends.contains(operand) ? operand : unrounded(b, operand);
  Comparison both = {layer, b.make(layer->op, operands)};
  if (const Value clamp = sole_user<Clamp>(users, layer)) both = {clamp, b.make(clamp->op, {both.exact})};
  const Value integers = sole_user<Quantize>(users, both.rounded);
  if (integers != nullptr && !users.of(integers).empty() && users.of(integers)[0]->is<Dequantize>()) {
    both.rounded = users.of(integers)[0];
  }
  return both;
}

// One for each row, so that no float32 sum gets long.
Value sums_of_squares(const Builder& b, Value x) {
  return b.reduce(ReduceOp::kSum, b.unary(Fn::kSquare, x), {x->rank() - 1});
}

}  // namespace

std::vector<LayerError> rank_layers(Graph& graph, const lowering::CallSource& calls,
                                    const lowering::LowerOptions& options) {
  const Users users(graph);
  const Builder b(graph);
  std::vector<LayerError> layers;
  std::unordered_set<Value> ends;
  Values sums;  // The signal and the noise of each.
  for (const Value node : users.order()) {
    const bool is_lookup = node->is<Gather>() && node->input(0)->is_constant;
    const bool is_layer = is_lookup || node->is<Linear>() || node->is<Conv>() || node->is<ConvTranspose>();
    if (!is_layer || node->is_constant) continue;
    // One that stays in float may still read what the layer before it has rounded.
    const Values weight = topological_order({node->input(is_lookup ? 0 : 1)});
    if (!weight.back()->is_constant || std::ranges::none_of(weight, &Node::is<Dequantize>)) continue;
    graph.set_origin(node->origin);
    const auto [rounded, exact] = compare_layer(b, users, node, ends);
    if (rounded == exact) continue;
    ends.insert(rounded);
    layers.push_back({passes::place_of(node), node->origin->node, {}});
    sums.insert(sums.end(), {sums_of_squares(b, exact), sums_of_squares(b, b.sub(rounded, exact))});
  }
  if (layers.empty()) return {};

  lowering::GraphRunner runner(graph, sums);
  lowering::for_each_call(calls, graph.inputs, "ranking the layers", options.progress, [&](const lowering::Call& call) {
    runner.run(call);
    for (size_t index = 0; index < layers.size(); ++index) {
      for (const float sum : runner.result(2 * index)) layers[index].ratio.signal += sum;
      for (const float sum : runner.result(2 * index + 1)) layers[index].ratio.noise += sum;
    }
  });
  std::ranges::stable_sort(layers, {}, [](const LayerError& layer) { return layer.ratio.decibels(); });
  return layers;
}

}  // namespace xg::tools
