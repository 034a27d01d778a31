#include "lowering/stages.h"

#include "base/error.h"
#include "importers/pt2/importer.h"

namespace xg::lowering {

void show_stage(std::string_view stage, const graph::Graph& graph, const LowerOptions& options) {
  if (options.watch) options.watch(stage, graph, false);
}

void simplify_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally) {
  show_stage("import", graph, options);
  passes::run_passes(passes::simplifying_passes(), graph, tally, options.watch);
  if (!options.last_logits_only) return;
  passes::keep_last_logits(graph);
  show_stage("keep_last_logits", graph, options);
}

void finish_model(graph::Graph& graph, const LowerOptions& options, passes::Tally& tally) {
  if (options.quantized_inputs) passes::quantize_inputs(graph);
  if (options.quantized_outputs) passes::quantize_outputs(graph);
  if (options.quantized_inputs || options.quantized_outputs) show_stage("quantized_ports", graph, options);
  passes::run_passes(passes::finishing_passes(), graph, tally, options.watch);
}

CallSource sample_call(const formats::SharedBytes& archive) {
  return {1, [call = importers::read_sample_inputs(archive)](size_t, const std::vector<graph::Port>&) { return call; }};
}

void for_each_call(const CallSource& calls, const std::vector<graph::Port>& inputs, std::string_view stage,
                   const Progress& progress, const std::function<void(const Call&)>& take) {
  for (size_t index = 0; index < calls.count; ++index) {
    if (progress) progress(stage, index, calls.count);
    const Call call = calls.read(index, inputs);
    within(cat("call ", index + 1, " of ", calls.count), [&] {
      take(call);
      return true;
    });
  }
  if (progress) progress(stage, calls.count, calls.count);
}

}  // namespace xg::lowering
