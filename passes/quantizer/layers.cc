#include "passes/quantizer/layers.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/bodies.h"
#include "graph/builder.h"
#include "graph/queries.h"
#include "graph/rewriter.h"
#include "passes/quantizer/designed_weights.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kSmallestGroup = 32;
constexpr std::string_view kQuantizedAlready = "quantized already";

// Other lookups in constant tables, such as of masks or rotary angles, are too fine to round.
bool is_embedding(Value node) {
  const std::string& target = node->origin->target;
  return node->is<Gather>() && node->as<Gather>()->axis == 0 && node->rank() == 2 && is_float(node->dtype) &&
         node->input(0)->is_constant && target.find("embedding") != std::string::npos;
}

// Empty for a node that is no layer.
std::string_view kind_of(Value node) {
  if (node->is<Linear>()) return "linear";
  if (node->is<Conv>() || node->is<ConvTranspose>()) return "convolution";
  if (node->is<MatMul>()) return "matmul";
  if (node->is<Attention>()) return "attention";
  if (node->is<Recurrent>()) return "recurrent";
  return is_embedding(node) ? "embedding" : "";
}

size_t weight_operand(Value node) { return node->is<Gather>() ? 0 : 1; }

// Empty if the node can be quantized.
std::string_view obstacle(const Builder& b, Value node, const QuantizerOptions& options, const SkipList& skipped) {
  const Value weight = node->input(weight_operand(node));
  if (node->is<Recurrent>()) return "its kernel has float32 weights for the hidden state";
  if (!weight->is_constant || node->is<Attention>()) return "it multiplies values that are computed at run time";
  if (std::ranges::any_of(topological_order({weight}), &Node::is<Dequantize>)) return kQuantizedAlready;
  if (skipped.contains(node)) return "named by --skip";
  if (!is_learned(weight)) return "its weights are no parameter of the model, so they were not learned";
  if (node->is<MatMul>()) return "XNNPACK's batched products take no quantized weights here";
  const Value bias = node->optional_input(2);
  if (bias != nullptr && !bias->is_constant) return "its bias is computed at run time";
  if (example_bytes(weight) == 0) return "it has no weights";
  // XNNPACK has no dynamic depthwise kernel, and pads each tap of a stem to eight channels.
  if (weight->rank() == 4 && weight->shape[3].value() <= 4 && !options.calibrate &&
      options.format != WeightFormat::kFloat16) {
    return "it reads too few channels to gain from dynamic quantization";
  }
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!all_elements(weight, is_finite) || (bias != nullptr && !all_elements(bias, is_finite))) {
    return "its weights hold an infinity or NaN";
  }
  if (!node->is<Gather>() && looks_designed(b.cast(weight, DType::kF32))) {
    return "its weights are a fixed transform or filter bank";
  }
  return "";
}

void choose_groups(Layer& layer, int64_t wanted) {
  if (layer.weight->rank() != 2) {
    layer.format = WeightFormat::kInt8;
    layer.reason = "XNNPACK has no 4-bit convolution";
    return;
  }
  const int64_t columns = layer.weight->shape[1].value();
  int64_t size = std::min(wanted, columns / kSmallestGroup * kSmallestGroup);
  while (size > 0 && columns % size != 0) size -= kSmallestGroup;
  layer.group_size = size;
  if (size == 0) layer.format = WeightFormat::kInt8;
  if (size != wanted) layer.reason = cat("its ", columns, " columns are no multiple of ", wanted);
}

// Rounding the scores of a vocabulary to 4 bits costs as much as a third of all the other layers together.
void widen_vocabulary(std::vector<Layer>& layers, const QuantizerOptions& options) {
  const auto head =
      std::ranges::find_if(layers.rbegin(), layers.rend(), [](auto& layer) { return !layer.is_embedding(); });
  const bool has_head =
      head != layers.rend() && head->weight != nullptr && std::ranges::any_of(layers, [&](auto& layer) {
        return layer.is_embedding() && layer.node->input(0)->shape[0] == head->weight->shape[0];
      });
  for (Layer& layer : layers) {
    const bool is_output = options.widens_output && has_head && layer.weight == head->weight;
    if (layer.weight == nullptr || layer.format != WeightFormat::kInt4) continue;
    if (!is_output && !(options.widens_tables && layer.is_embedding())) continue;
    layer.format = WeightFormat::kInt8;
    layer.reason = "a vocabulary loses most to 4 bits";
  }
}

bool has_16_bits(Value weight) { return weight->is<Cast>() && is_half(weight->input(0)->dtype); }

void fit_format(Layer& layer, const QuantizerOptions& options) {
  if (layer.format == WeightFormat::kInt4) choose_groups(layer, options.group_size);
  if (layer.format != WeightFormat::kFloat16) return;
  if (has_16_bits(layer.weight)) {
    layer = {.node = layer.node, .reason = "its weights have 16 bits already"};
  } else if (!all_elements(layer.weight, [](double x) { return std::abs(x) <= 65504; })) {
    layer = {.node = layer.node, .reason = "its weights are too large for float16"};
  }
}

// A table of positions or token types saves few bytes, and its error is in every token.
void leave_small_tables(std::vector<Layer>& layers) {
  int64_t total = 0;
  for (const Layer& layer : layers) total += layer.weight != nullptr ? example_bytes(layer.weight) : 0;
  for (Layer& layer : layers) {
    if (layer.weight == nullptr || !layer.is_embedding() || example_bytes(layer.weight) >= total / 100) continue;
    const auto is_tied = [&](const Layer& other) { return !other.is_embedding() && other.weight == layer.weight; };
    if (std::ranges::none_of(layers, is_tied))
      layer = {.node = layer.node, .reason = "it holds under 1% of the weights"};
  }
}

// Rounding a table that must be stored in float anyway would only add bytes and error.
void leave_tied_tables(std::vector<Layer>& layers) {
  for (const Layer& left : layers) {
    if (left.weight != nullptr || !left.node->is<Linear>()) continue;
    for (Layer& layer : layers) {
      if (!layer.is_embedding() || layer.weight != left.node->input(1)) continue;
      layer = {.node = layer.node, .reason = cat("it shares its table with ", place_of(left.node))};
    }
  }
}

void narrow_float64_layers(Graph& graph, const QuantizerOptions& options, const SkipList& skipped) {
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    if (node->dtype != DType::kF64 || node->is_constant || node->is<Gather>() || kind_of(node).empty() ||
        !obstacle(r, node, options, skipped).empty()) {
      return nullptr;
    }
    Values operands = node->inputs;
    for (Value& operand : operands) operand = r.cast(operand, DType::kF32);
    return r.cast(r.make(node->op, operands), DType::kF64);
  });
}

}  // namespace

int64_t Layer::bytes() const {
  const int64_t count = element_count(weight->shape).value();
  if (format == WeightFormat::kFloat16) return 2 * count;
  return format == WeightFormat::kInt4 ? count / 2 + 2 * count / group_size : count + 4 * weight->shape[0].value();
}

LayerOutcome Layer::outcome() const {
  const std::string names[] = {cat("4 bits in groups of ", group_size), "int8 per channel", "float16"};
  return {place_of(node), kind_of(node), weight == nullptr ? "" : names[static_cast<size_t>(format)], reason};
}

std::vector<Layer> find_layers(Graph& graph, const QuantizerOptions& options) {
  const SkipList skipped(options.skip, nodes_at_any_depth(graph));
  narrow_float64_layers(graph, options, skipped);
  std::vector<Layer> layers;
  for (const Value node : graph.live_nodes()) {
    if (node->is_constant || kind_of(node).empty()) continue;
    graph.set_origin(node->origin);
    Layer& layer = layers.emplace_back(
        Layer{.node = node, .reason = std::string(obstacle(Builder(graph), node, options, skipped))});
    if (!layer.reason.empty()) continue;
    layer.weight = Builder(graph).cast(node->input(weight_operand(node)), DType::kF32);
    const bool is_planned = options.plan != nullptr && options.plan->formats.contains(layer.weight);
    layer.format = is_planned ? options.plan->formats.at(layer.weight) : options.format;
  }
  leave_small_tables(layers);
  leave_tied_tables(layers);
  widen_vocabulary(layers, options);
  for (Layer& layer : layers) {
    if (layer.weight != nullptr) fit_format(layer, options);
  }
  if (std::ranges::none_of(layers, [](const Layer& layer) { return layer.weight != nullptr; }) &&
      std::ranges::count(layers, kQuantizedAlready, &Layer::reason) > 0) {
    fail(Code::kInvalidArgument, "the model is quantized already; lower it without --quantize");
  }
  return layers;
}

Value with_table(Graph& graph, Value lookup, Value table) {
  const Builder b(graph);
  return b.cast(b.gather(table, 0, lookup->input(1)), lookup->dtype);
}

}  // namespace xg::passes
