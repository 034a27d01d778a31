#pragma once

// Quantizes a simplified float graph by inserting the Quantize and Dequantize nodes that an export would hold.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace xg::passes {

// Runs the float graph on typical inputs. For each call it shows the elements of every watched value, by its index.
using ShowValue = std::function<void(size_t index, std::span<const float> elements)>;
using Calibrate = std::function<void(const graph::Values& watched, const ShowValue& show)>;

enum class WeightFormat : uint8_t { kInt4, kInt8, kFloat16 };  // From the smallest.

// What has been decided about single weights. It holds for every version of one graph, since they share its constants.
struct WeightPlan {
  std::unordered_map<graph::Value, WeightFormat> formats;
  // By weight and group size, its Dequantize. Quantizing adds those that it makes.
  std::map<std::pair<graph::Value, int64_t>, graph::Value> rounded;
};

struct QuantizerOptions {
  // With this, activations get fixed scales. Without, each row's is chosen at run time.
  Calibrate calibrate;
  WeightFormat format = WeightFormat::kInt8;  // Unless the plan has another.
  int64_t group_size = 32;                    // Columns for each scale of 4-bit weights; a multiple of 32.
  bool widens_output = false;                 // Keeps a language model's output layer in 8 bits.
  bool widens_tables = false;                 // And every embedding, since another method may use it as that.
  WeightPlan* plan = nullptr;
  std::vector<std::string> skip;  // Glob patterns for module paths.
  // With fixed scales: whether every float input, or output, is to be quantized too.
  bool quantize_inputs = false;
  bool quantize_outputs = false;
  std::function<void(std::string_view stage, size_t done, size_t total)> progress;
};

// What became of a linear, a convolution or an embedding.
struct LayerOutcome {
  std::string name;  // Its module, or failing that its node.
  std::string_view kind;
  std::string format;  // "int8 per channel". Empty if it was left as it was.
  std::string reason;  // Why it was left, or has another format than was asked for.
};

struct QuantizerResult {
  std::vector<LayerOutcome> layers;
  size_t integer_operations = 0;  // Additions, means and the like that run on int8 between the layers.
  size_t balanced_norms = 0;
};

// Throws if a pattern matches nothing, or if the model is quantized already.
QuantizerResult quantize(graph::Graph& graph, const QuantizerOptions& options);

// For finding each weight's effect: the model gets a last input, an int64 scalar, and only the weight of that index in
// `weights` is quantized in a call.
void quantize_on_demand(graph::Graph& graph, const graph::Values& weights, const QuantizerOptions& options);

}  // namespace xg::passes
