#pragma once

// Graph to graph. Each pass keeps the results, and returns how many places it changed. passes.cc orders them.

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace xg::passes {

size_t fold_constants(graph::Graph& graph);
size_t simplify(graph::Graph& graph);
size_t recognize_norms(graph::Graph& graph);
size_t recognize_rope(graph::Graph& graph);
size_t recognize_attention(graph::Graph& graph);
size_t sink_permutes(graph::Graph& graph);
size_t fold_affine(graph::Graph& graph);
size_t fold_pads(graph::Graph& graph);
size_t split_stacked_state(graph::Graph& graph);
size_t widen_caches_late(graph::Graph& graph);
size_t move_quantization(graph::Graph& graph);
size_t gather_before_widening(graph::Graph& graph);
size_t widen_convolutions(graph::Graph& graph);
size_t skip_unread_rows(graph::Graph& graph);
// These two change results, in the ways that they add to the graph's notes.
size_t unround_attention(graph::Graph& graph);
size_t relax_quantization(graph::Graph& graph);

struct Pass {
  std::string_view name;
  size_t (*run)(graph::Graph& graph);
  std::string_view reported_as;  // Empty if a user would not care.
  bool keeps_results = true;
  bool may_need_kernels = false;  // Where XNNPACK alone could have run the graph.
};

// Before a model is quantized, and after.
std::span<const Pass> simplifying_passes();
std::span<const Pass> finishing_passes();

// The count of changes under each Pass::reported_as.
using Tally = std::map<std::string_view, size_t>;
// Is shown the graph after each stage that changed it.
using Watcher = std::function<void(std::string_view stage, const graph::Graph& graph, bool keeps_results)>;
void run_passes(std::span<const Pass> passes, graph::Graph& graph, Tally& tally, const Watcher& watch = {});

// On request, these change the model's inputs and outputs. They throw, saying why, if the model does not suit them.
void keep_last_logits(graph::Graph& graph);
void quantize_inputs(graph::Graph& graph);
void quantize_outputs(graph::Graph& graph);

}  // namespace xg::passes
