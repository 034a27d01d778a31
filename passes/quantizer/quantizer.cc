#include "passes/quantizer/quantizer.h"

#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/quantizer/balance.h"
#include "passes/quantizer/fixed_scales.h"
#include "passes/quantizer/weights.h"

namespace xg::passes {
namespace {

using namespace graph;

void quantize_with_dynamic_scales(Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options) {
  const std::unordered_map<Value, Value> weights = quantize_weights(graph, layers, {}, options);
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    const auto weight = weights.find(r.original());
    if (weight == weights.end()) return nullptr;
    if (node->is<Gather>()) return with_table(graph, node, weight->second);
    const Value x = dynamic_round_trip(r, node->input(0), node->is<Linear>() ? 1 : 3);
    return r.make(node->op, {x, weight->second, node->optional_input(2)});
  });
}

}  // namespace

QuantizerResult quantize(Graph& graph, const QuantizerOptions& options) {
  const SkipList skipped(options.skip, graph.live_nodes());
  narrow_float64_layers(graph, options, skipped);
  std::vector<Layer> layers = find_layers(graph, options, skipped);
  QuantizerResult result;
  for (const Layer& layer : layers) result.layers.push_back(layer.outcome());
  result.balanced_norms = balance_norms(graph, layers);
  if (options.calibrate) {
    result.integer_operations = quantize_with_fixed_scales(graph, layers, options, skipped);
  } else {
    quantize_with_dynamic_scales(graph, layers, options);
  }
  return result;
}

}  // namespace xg::passes
