#include "lowering/stages.h"

#include "base/error.h"
#include "importers/onnx/importer.h"

namespace xg::lowering {

graph::Module import_methods(std::span<const importers::MethodSource> sources, const LowerOptions& options) {
  const auto is_onnx = [](const importers::MethodSource& source) {
    return importers::is_onnx(source.path, source.file.bytes);
  };
  std::vector<importers::MethodSource> exports;
  std::ranges::remove_copy_if(sources, std::back_inserter(exports), is_onnx);
  if (exports.size() == sources.size() && !options.sizes.empty()) {
    fail(Code::kInvalidArgument, "--size is for ONNX models; a .pt2 has the ranges that it was exported with");
  }
  graph::Module exported = importers::import_module(exports, options.custom_operators);
  auto next = exported.begin();
  graph::Module module;
  for (const importers::MethodSource& source : sources) {
    const auto read = [&] { return importers::import_onnx(source.path, source.file, options.sizes); };
    module.push_back(is_onnx(source) ? graph::Method{source.name, within(source.path, read)} : std::move(*next++));
  }
  return module;
}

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
  std::vector<passes::Pass> chosen;
  std::ranges::copy_if(passes::finishing_passes(), std::back_inserter(chosen),
                       [&](const passes::Pass& pass) { return !(options.fully_delegated && pass.may_need_kernels); });
  passes::run_passes(chosen, graph, tally, options.watch);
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
