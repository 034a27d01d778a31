#pragma once

// Which nodes hold weights, and how each is to be stored.

#include <cstdint>
#include <string>
#include <vector>

#include "passes/quantizer/quantizer.h"
#include "passes/quantizer/skip_list.h"

namespace xg::passes {

struct Layer {
  graph::Value node;              // A product, or an embedding's Gather.
  graph::Value weight = nullptr;  // Float32, with a row for each channel. Null if the layer is left as it is.
  WeightFormat format = WeightFormat::kInt8;
  int64_t group_size = 0;  // Of 4-bit weights.
  std::string reason;

  bool is_embedding() const { return node->is<graph::Gather>(); }
  int64_t bytes() const;
  LayerOutcome outcome() const;
};

// Every product and embedding that is computed at run time, in order. Those in float64 that are to be quantized are
// first moved to float32, which is all that quantization takes.
std::vector<Layer> find_layers(graph::Graph& graph, const QuantizerOptions& options);

// An embedding's lookup, in another table.
graph::Value with_table(graph::Graph& graph, graph::Value lookup, graph::Value table);

}  // namespace xg::passes
