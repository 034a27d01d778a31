#include "passes/quantizer/fixed_scales.h"

#include <algorithm>
#include <cmath>

#include "graph/quantized.h"
#include "graph/reference/interpreter.h"
#include "graph/rewriter.h"
#include "passes/quantizer/histogram.h"
#include "passes/quantizer/regions.h"
#include "passes/quantizer/weights.h"

namespace xg::passes {
namespace {

using namespace graph;
using Numbers = std::vector<double>;
using Role = Regions::Role;

class ChannelMeans {
 public:
  explicit ChannelMeans(int64_t channels) : sums_(channels) {}

  void add(std::span<const float> elements) {
    for (size_t start = 0; start < elements.size(); start += sums_.size(), ++rows_) {
      for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += elements[start + i];
    }
  }
  double at(size_t channel) const { return std::isnormal(sums_[channel]) ? sums_[channel] / rows_ : 0; }

 private:
  Numbers sums_;
  double rows_ = 0;
};

Numbers bias_of(Value product) {
  const Value bias = product->optional_input(2);
  return bias != nullptr ? evaluate_constant(bias).floats() : Numbers(product->shape.back().value());
}

Value round_trip(const Builder& b, Value x, const PortQuantization& parameters) {
  const bool is_rounded = x->is<Dequantize>() && static_parameters(x) == parameters;
  return is_rounded ? x : dequantize(b, quantize(b, x, parameters), parameters);
}

// Whether quantizing with these parameters does all that the clamp would.
bool implies(const PortQuantization& parameters, const Clamp& clamp) {
  const auto steps = [&](float bound) {
    return std::nearbyint(bound / parameters.scale) + double(parameters.zero_point);
  };
  return steps(clamp.min) <= double(parameters.range.min) && steps(clamp.max) >= double(parameters.range.max);
}

class FixedScales {
 public:
  FixedScales(Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options, const SkipList& skipped)
      : graph_(graph), layers_(layers), options_(options), regions_(graph, layers, options, skipped) {}

  size_t run() {
    calibrate();
    round_weights();
    const std::vector<Port> float_outputs = graph_.outputs;
    Rewriter::run(graph_, [&](Rewriter& r, Value node) { return rewrite(r, node); });
    for (size_t i = 0; i < float_outputs.size() && options_.quantize_outputs; ++i) {
      const Value original = float_outputs[i].value;
      if (!parameters_.contains(regions_.family(original))) continue;
      graph_.set_origin(original->origin);
      graph_.outputs[i].value = round_trip(Builder(graph_), graph_.outputs[i].value, parameters(original));
    }
    return integer_operations_;
  }

 private:
  const PortQuantization& parameters(Value value) const { return parameters_.at(regions_.family(value)); }

  void calibrate() {
    for (const Layer& layer : layers_) {
      if (layer.weight == nullptr || layer.is_embedding()) continue;
      const Value x = layer.node->input(0);
      means_.try_emplace(x, x->shape.back().value());
    }
    const Values& watched = regions_.watched();
    std::unordered_map<Value, Histogram> histograms;
    options_.calibrate(watched, [&](size_t index, std::span<const float> elements) {
      histograms[regions_.family(watched[index])].add(elements);
      if (const auto found = means_.find(watched[index]); found != means_.end()) found->second.add(elements);
    });
    for (const Value value : watched) {
      const Value family = regions_.family(value);
      if (!parameters_.contains(family)) parameters_[family] = histograms[family].choose_parameters();
    }
  }

  // The bias is stored as an int32 in units of input scale x weight scale, so a channel whose weights all but vanish
  // needs a larger scale than they would.
  void raise_least_scales(Value product, Numbers& least) const {
    const double input_scale = parameters(product->input(0)).scale;
    const Numbers bias = bias_of(product);
    least.resize(bias.size());
    for (size_t i = 0; i < bias.size(); ++i) {
      const double unit = std::max(std::abs(bias[i]) * 0x1p-29, parameters(product).scale * 0x1p-20);
      least[i] = std::max(least[i], unit / input_scale);
    }
  }

  void round_weights() {
    LeastScales least_scales;
    for (const Layer& layer : layers_) {
      if (layer.weight != nullptr && !layer.is_embedding()) raise_least_scales(layer.node, least_scales[layer.weight]);
    }
    weights_ = quantize_weights(graph_, layers_, std::move(least_scales), options_);
  }

  // Rounding the weights shifts each channel's mean by a known amount, which the bias takes back.
  Value corrected_bias(const Builder& b, Value product, Value rounded_weight) const {
    if (product->is<ConvTranspose>()) return product->optional_input(2);
    const ChannelMeans& means = means_.at(product->input(0));
    Numbers bias = bias_of(product);
    const auto depth = static_cast<size_t>(rounded_weight->shape.back().value());
    const int64_t group_channels = std::ssize(bias) / (product->is<Conv>() ? product->as<Conv>()->groups : 1);
    Numbers group_means(depth);
    for_each_channel(b.sub(rounded_weight, product->input(1)), [&](int64_t channel, std::span<const float> errors) {
      for (size_t i = 0; i < depth && channel % group_channels == 0; ++i) {
        group_means[i] = means.at(channel / group_channels * depth + i);
      }
      for (size_t tap = 0; tap < errors.size(); tap += depth) {
        for (size_t i = 0; i < depth; ++i) bias[channel] -= errors[tap + i] * group_means[i];
      }
    });
    return b.constant(Tensor::from_floats(DType::kF32, {std::ssize(bias)}, bias));
  }

  Value compute(Rewriter& r, Value node) {
    const Value original = r.original();
    Values operands = node->inputs;
    for (size_t i = 0; i < Regions::integer_operands(node).size(); ++i) {
      operands[i] = round_trip(r, operands[i], parameters(original->input(i)));
    }
    if (const auto weight = weights_.find(original); weight != weights_.end()) {
      operands = {operands[0], weight->second, corrected_bias(r, original, weight->second)};
    } else {
      ++integer_operations_;
    }
    const Value result = r.make(node->op, operands);
    return regions_.ends_in_clamp(original) ? result : round_trip(r, result, parameters(original));
  }

  Value clamp(Rewriter& r, Value node) const {
    const PortQuantization& shared = parameters(r.original());
    if (regions_.ends_in_clamp(r.original()->input(0))) return round_trip(r, node, shared);
    const Value x = round_trip(r, node->input(0), shared);
    return implies(shared, *node->as<Clamp>()) ? x : round_trip(r, r.make(node->op, {x}), shared);
  }

  // What only moves values needs nothing here: the finishing passes find equal parameters on both sides of it.
  Value rewrite(Rewriter& r, Value node) {
    const Value original = r.original();
    switch (regions_.role(original)) {
      case Role::kInput:
        return round_trip(r, node, parameters(original));
      case Role::kComputes:
        return compute(r, node);
      case Role::kPassesOn:
        return node->is<Clamp>() ? clamp(r, node) : nullptr;
      default:
        const auto table = weights_.find(original);
        return table != weights_.end() ? with_table(graph_, node, table->second) : nullptr;
    }
  }

  Graph& graph_;
  const std::vector<Layer>& layers_;
  const QuantizerOptions& options_;
  Regions regions_;
  std::unordered_map<Value, PortQuantization> parameters_;  // By family.
  std::unordered_map<Value, ChannelMeans> means_;           // Of the products' inputs.
  std::unordered_map<Value, Value> weights_;                // By layer.
  size_t integer_operations_ = 0;
};

}  // namespace

size_t quantize_with_fixed_scales(Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options,
                                  const SkipList& skipped) {
  return FixedScales(graph, layers, options, skipped).run();
}

}  // namespace xg::passes
