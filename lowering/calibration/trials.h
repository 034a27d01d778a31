#pragma once

// Builds quantized versions of a graph to try them, and leaves the graph as it was.

#include "lowering/calibration/distance.h"
#include "passes/caches/narrow_caches.h"
#include "passes/quantizer/quantizer.h"

namespace xg::lowering {

// Restores a graph's roots at the end of a scope.
class Excursion {
 public:
  Excursion(graph::Graph& graph, const Roots& to) : graph_(graph), home_(graph) { to.restore(graph); }
  Excursion(const Excursion&) = delete;
  ~Excursion() { home_.restore(graph_); }

 private:
  graph::Graph& graph_;
  Roots home_;
};

// All that is done to a graph to make it smaller.
struct Recipe {
  std::optional<passes::QuantizerOptions> weights;
  passes::CacheFormats caches;

  passes::QuantizerResult apply(graph::Graph& graph) const {
    passes::QuantizerResult result = weights ? passes::quantize(graph, *weights) : passes::QuantizerResult();
    if (!caches.empty()) passes::narrow_caches(graph, caches);
    return result;
  }

  // Of the float outputs of that version, so treated.
  GraphRunner runner(graph::Graph& graph, const Roots& version) const {
    const Excursion excursion(graph, version);
    apply(graph);
    return {graph, float_outputs(graph.outputs)};
  }
};

}  // namespace xg::lowering
