#include "tools/lowering_stages.h"

#include "importers/pt2/importer.h"
#include "tools/context.h"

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

}  // namespace xg::tools
