#include "lowering/calibration/compensation.h"

#include <algorithm>

#include "graph/queries.h"
#include "lowering/calibration/error_spreading.h"
#include "passes/quantizer/layers.h"

namespace xg::lowering {
namespace {

using graph::Value;

// Layers with one input share its moments, and a weight that is used several times sums those of all its inputs.
struct Reading {
  graph::Values inputs;
  std::vector<passes::Layer> layers;

  int64_t columns() const { return layers[0].weight->shape[1].value(); }
};

std::vector<Reading> readings_of(const std::vector<passes::Layer>& layers) {
  std::vector<Reading> by_weight;
  for (const passes::Layer& layer : layers) {
    if (layer.weight == nullptr || layer.group_size == 0 || layer.is_embedding()) continue;
    auto found = std::ranges::find(by_weight, layer.weight, [](auto& reading) { return reading.layers[0].weight; });
    if (found == by_weight.end()) found = by_weight.insert(found, {.layers = {layer}});
    found->inputs.push_back(layer.node->input(0));
  }
  std::vector<Reading> readings;
  for (const Reading& reading : by_weight) {
    const auto found = std::ranges::find(readings, reading.inputs, &Reading::inputs);
    found == readings.end() ? readings.push_back(reading) : found->layers.push_back(reading.layers[0]);
  }
  return readings;
}

std::vector<InputMoments> measure_moments(graph::Graph& graph, std::span<const Reading> readings,
                                          const CallSource& calls, const std::string& stage, const Progress& progress) {
  graph::Values watched;
  std::vector<InputMoments> moments;
  for (const Reading& reading : readings) watched.insert(watched.end(), reading.inputs.begin(), reading.inputs.end());
  GraphRunner runner(graph, watched);
  for (const Reading& reading : readings) moments.emplace_back(reading.columns());
  runner.run_all(calls, graph.inputs, stage, progress, [&](size_t) {
    for (size_t index = 0, value = 0; index < readings.size(); ++index) {
      for (size_t left = readings[index].inputs.size(); left > 0; --left) moments[index].add(runner.result(value++));
    }
  });
  return moments;
}

}  // namespace

// The moments of all layers together are nearly as large as the model, so a few are taken at a time. The last come
// first: the model need only be run as far as them, so it shrinks as the rounded weights pile up.
void compensate(graph::Graph& graph, const CallSource& calls, const passes::QuantizerOptions& options) {
  constexpr int64_t kLeastRoom = 32 << 20;
  constexpr int64_t kWidest = 32768;  // Whose moments take 4 GiB.
  std::vector<Reading> readings = readings_of(passes::find_layers(graph, options));
  std::erase_if(readings, [](const Reading& reading) { return reading.columns() > kWidest; });
  int64_t room = 0;
  for (const Reading& reading : readings) {
    for (const passes::Layer& layer : reading.layers) room += graph::example_bytes(layer.weight) / 4;
  }
  for (size_t end = readings.size(), first = end; end > 0; end = first) {
    for (int64_t used = 0; first > 0 && used < std::max(room, kLeastRoom);) {
      used += InputMoments::bytes_for(readings[--first].columns());
    }
    const std::string stage = cat("calibrating layers ", first + 1, " to ", end, " of ", readings.size());
    std::vector<InputMoments> moments =
        measure_moments(graph, std::span(readings).subspan(first, end - first), calls, stage, options.progress);
    for (size_t index = end; index-- > first; moments.pop_back()) {
      const ErrorSpreader spreader(moments.back());
      for (const passes::Layer& layer : spreader.is_usable() ? readings[index].layers : std::vector<passes::Layer>()) {
        graph.set_origin(layer.node->origin);
        options.plan->rounded[{layer.weight, layer.group_size}] = spreader.round(graph, layer.weight, layer.group_size);
      }
      if (options.progress) options.progress("compensating errors", end - index, end - first);
    }
  }
}

}  // namespace xg::lowering
