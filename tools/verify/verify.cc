#include "tools/verify/verify.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/table.h"
#include "executorch/pte.h"
#include "importers/onnx/importer.h"
#include "lowering/calibration/quantization.h"
#include "lowering/report.h"
#include "lowering/stages.h"
#include "tools/verify/layer_errors.h"
#include "tools/verify/pass_checker.h"
#include "tools/verify/step_checker.h"

namespace xg::tools {
namespace {

std::string ranking_text(const std::vector<LayerError>& layers, bool includes_weights) {
  constexpr size_t kMostLayers = 20;
  if (layers.empty()) return "";
  std::vector<TableRow> rows;
  for (const LayerError& layer : std::span(layers).first(std::min(layers.size(), kMostLayers))) {
    rows.push_back({cat(format_fixed(layer.ratio.decibels(), 1), " dB"), layer.name, layer.operation});
  }
  return cat("Layers that add the most error, ", rows.size(), " of ", layers.size(), ", by the SQNR of each alone:\n",
             format_table("rll", rows),
             includes_weights ? "Keep one in float with --skip NAME.\n"
                              : "Weights that came as integers are taken as exact.\n");
}

// At the example's sizes. Floats lie between 0.5 and 1, and all else is 1, which is the most likely to be allowed.
lowering::CallSource made_up_inputs(const graph::Graph& graph) {
  lowering::Call call;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a report should repeat.
  for (const graph::Port& port : graph.inputs) {
    graph::Dims sizes;
    for (const graph::Size& size : port.value->shape) sizes.push_back(size.example());
    std::vector<double> numbers(element_count(port.value->shape).example(), 1);
    if (is_float(port.value->dtype))
      std::ranges::generate(numbers, [&] { return 1 - static_cast<double>(random() % 4096) / 8192; });
    call.push_back(graph::Tensor::from_floats(port.value->dtype, sizes, numbers));
  }
  return {1, [call](size_t, const auto&) { return call; }};
}

VerifyReport verify_source(const std::string& source, const formats::SharedBytes& archive,
                           const lowering::CallSource& given, const lowering::LowerOptions& asked, size_t threads) {
  PassChecker versions;
  lowering::LowerOptions options = asked;
  options.watch = [&](std::string_view stage, const graph::Graph& graph, bool keeps_results) {
    versions.record(stage, graph, keeps_results);
    if (asked.watch) asked.watch(stage, graph, keeps_results);
  };
  passes::Tally tally;
  const importers::MethodSource method = {graph::kSoleMethodName, source, archive};
  graph::Graph graph = std::move(lowering::import_methods({&method, 1}, options).front().graph);
  const bool has_samples = !importers::is_onnx(source, archive.bytes);
  lowering::simplify_model(graph, options, tally);
  const lowering::CallSource calls = given.count > 0 ? given
                                     : !has_samples  ? made_up_inputs(graph)
                                                     : within(source, [&] { return lowering::sample_call(archive); });
  const bool quantizes = options.quantize != lowering::QuantizeScheme::kNone;
  lowering::quantize_model(graph, options);
  const std::string ranking = ranking_text(rank_layers(graph, calls, options), quantizes);

  const std::vector<graph::Port> float_inputs = graph.inputs;
  lowering::finish_model(graph, options, tally);
  const lowering::OpenedGraph opened = lowering::write_and_open(graph, options.fully_delegated);
  options.watch("expand", graph, true);
  StepChecker checker(graph, opened, threads);
  Outputs outputs;
  for (size_t index = 0; index < calls.count; ++index) {
    const std::string label = cat("call ", index + 1, " of ", calls.count);
    const lowering::Call call = as_lowered(calls.read(index, float_inputs), graph);
    const std::optional<std::string> departure = within(label, [&] { return checker.run(call, options.progress); });
    if (departure) return {false, cat("In ", label, ", ", *departure, '\n')};
    outputs.push_back(checker.outputs());
  }
  if (const auto departure = versions.check(graph, calls, outputs)) return {false, cat(*departure, '\n')};
  const size_t steps = opened.written.delegate_steps + opened.written.kernel_steps;
  return {true, cat("No step departs from the reference: ", lowering::counted(steps, "step"), ", on ",
                    given.count > 0 ? lowering::counted(calls.count, "call")
                    : has_samples   ? "the export's sample inputs"
                                    : "made-up inputs",
                    '\n', lowering::relaxations_text(graph.notes), ranking)};
}

}  // namespace

Result<VerifyReport> verify(const std::string& source, const lowering::CallSource& calls,
                            const lowering::LowerOptions& options, size_t threads) {
  return catching([&] {
    lowering::check_quantization_options(options);
    const formats::SharedBytes archive = formats::map_file(source);
    if (executorch::looks_like_pte(archive.bytes)) {
      fail(Code::kInvalidArgument, source,
           " is a .pte file, which holds no reference to compare with; verify its .pt2");
    }
    return verify_source(source, archive, calls, options, threads);
  });
}

}  // namespace xg::tools
