#include "lowering/stages.h"

#include "importers/pt2/importer.h"
#include "base/error.h"

namespace xg::tools {

graph::Graph import_model(const std::string& path, const importers::SharedBytes& file, const LowerOptions& options,
                          passes::Tally& tally) {
  graph::Graph graph = within(path, [&] { return importers::import_pt2(file); });
  passes::run_passes(passes::simplifying_passes(), graph, tally);
  if (options.last_logits_only) passes::keep_last_logits(graph);
  return graph;
}

void finish_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally) {
  if (options.quantized_inputs) passes::quantize_inputs(graph);
  if (options.quantized_outputs) passes::quantize_outputs(graph);
  passes::run_passes(passes::finishing_passes(), graph, tally);
}

CallSource sample_call(const importers::SharedBytes& archive) {
  return {1, [call = importers::read_sample_inputs(archive)](size_t, const std::vector<graph::Port>&) { return call; }};
}

void for_each_call(const CallSource& calls, const graph::Graph& graph, std::string_view stage,
                   const LowerOptions& options, const std::function<void(const Call&)>& take) {
  for (size_t index = 0; index < calls.count; ++index) {
    if (options.progress) options.progress(stage, index, calls.count);
    const Call call = calls.read(index, graph.inputs);
    within(cat("call ", index + 1, " of ", calls.count), [&] {
      take(call);
      return true;
    });
  }
  if (options.progress) options.progress(stage, calls.count, calls.count);
}

}  // namespace xg::tools
