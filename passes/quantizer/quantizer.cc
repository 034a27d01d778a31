#include "passes/quantizer/quantizer.h"

#include <algorithm>

#include "graph/bodies.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/quantizer/balance.h"
#include "passes/quantizer/fixed_scales.h"
#include "passes/quantizer/weights.h"

namespace xg::passes {
namespace {

using namespace graph;

Value with_weight(Rewriter& r, Value node, Value weight) {
  if (node->is<Gather>()) return with_table(r.graph(), node, weight);
  Value x = node->input(0);
  if (weight->is<Dequantize>()) x = dynamic_round_trip(r, x, node->is<Linear>() ? 1 : 3);
  return r.make(node->op, {x, weight, node->optional_input(2)});
}

void quantize_with_dynamic_scales(Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options) {
  const std::unordered_map<Value, Value> weights = quantize_weights(graph, layers, {}, options);
  Rewriter::run(graph, [&](Rewriter& r, Value node) {
    const auto weight = weights.find(r.original());
    return weight == weights.end() ? nullptr : with_weight(r, node, weight->second);
  });
}

// Calibration sees no value inside a branch or a loop.
std::vector<LayerOutcome> quantize_bodies(Graph& graph, const QuantizerOptions& options) {
  const SkipList skipped(options.skip, nodes_at_any_depth(graph));
  std::vector<LayerOutcome> outcomes;
  change_bodies(graph, [&](Graph& inside) {
    QuantizerOptions own = options;
    own.calibrate = {};
    own.skip = skipped.patterns_among(nodes_at_any_depth(inside));
    for (LayerOutcome& layer : quantize(inside, own).layers) {
      if (options.calibrate && !layer.format.empty())
        layer.reason = "in a branch or a loop, scales are chosen at run time";
      outcomes.push_back(std::move(layer));
    }
  });
  return outcomes;
}

}  // namespace

QuantizerResult quantize(Graph& graph, const QuantizerOptions& options) {
  QuantizerResult result = {.layers = quantize_bodies(graph, options)};
  std::vector<Layer> layers = find_layers(graph, options);
  for (const Layer& layer : layers) result.layers.push_back(layer.outcome());
  result.balanced_norms = balance_norms(graph, layers);
  if (options.calibrate) {
    result.integer_operations =
        quantize_with_fixed_scales(graph, layers, options, SkipList(options.skip, nodes_at_any_depth(graph)));
  } else {
    quantize_with_dynamic_scales(graph, layers, options);
  }
  return result;
}

void quantize_on_demand(Graph& graph, const Values& weights, const QuantizerOptions& options) {
  const std::vector<Layer> layers = find_layers(graph, options);
  const std::unordered_map<Value, Value> rounded = quantize_weights(graph, layers, {}, options);
  const Value chosen = Builder(graph).input("the quantized weight", DType::kI64, {});
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    if (!rounded.contains(r.original())) return nullptr;
    const Value weight = std::ranges::find(layers, r.original(), &Layer::node)->weight;
    const Value index = r.integer(std::ranges::find(weights, weight) - weights.begin());
    return r.where(r.binary(Fn::kEqual, chosen, index), with_weight(r, node, rounded.at(r.original())), node);
  });
}

}  // namespace xg::passes
