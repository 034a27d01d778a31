#include "tools/verify/verify.h"

#include <algorithm>

#include "graph/quantized.h"
#include "graph/reference/interpreter.h"
#include "executorch/pte.h"
#include "base/error.h"
#include "tools/verify/layer_errors.h"
#include "lowering/stages.h"
#include "lowering/report.h"
#include "lowering/calibration/quantization.h"
#include "tools/verify/step_checker.h"
#include "base/table.h"

namespace xg::tools {
namespace {

std::string ranking_text(const std::vector<LayerError>& layers, bool includes_weights) {
  constexpr size_t kMostLayers = 20;
  if (layers.empty()) return "";
  std::vector<Row> rows;
  for (const LayerError& layer : std::span(layers).first(std::min(layers.size(), kMostLayers))) {
    rows.push_back({cat(format_fixed(layer.ratio.decibels(), 1), " dB"), layer.name, layer.operation});
  }
  return cat("Layers that add the most error, ", rows.size(), " of ", layers.size(), ", by the SQNR of each alone:\n",
             format_table("rll", rows),
             includes_weights ? "Keep one in float with --skip NAME.\n"
                              : "Weights that came as integers are taken as exact.\n");
}

// A call is given in floats even if the lowered model takes integers.
Call as_lowered(Call call, graph::Graph& graph) {
  const graph::Builder b(graph);
  for (size_t index = 0; index < call.size(); ++index) {
    const std::optional<graph::PortQuantization>& parameters = graph.inputs[index].quantization;
    if (!parameters || !is_float(call[index].dtype)) continue;
    const graph::Value floats = b.cast(b.constant(call[index]), DType::kF32);
    call[index] = graph::evaluate_constant(graph::quantize(b, floats, *parameters));
  }
  return call;
}

VerifyReport verify_pt2(const std::string& source, const importers::SharedBytes& archive, const CallSource& given,
                        const LowerOptions& options, size_t threads) {
  passes::Tally tally;
  graph::Graph graph = import_model(source, archive, options, tally);
  const CallSource calls = given.count > 0 ? given : within(source, [&] { return sample_call(archive); });
  const bool quantizes = options.quantize != QuantizeScheme::kNone;
  if (quantizes) quantize_model(graph, options);
  const std::string ranking = ranking_text(rank_layers(graph, calls, options), quantizes);

  const std::vector<graph::Port> float_inputs = graph.inputs;
  finish_model(graph, options, tally);
  const OpenedGraph opened = write_and_open(graph, options.fully_delegated);
  StepChecker checker(graph, opened, threads);
  for (size_t index = 0; index < calls.count; ++index) {
    const std::string label = cat("call ", index + 1, " of ", calls.count);
    const Call call = as_lowered(calls.read(index, float_inputs), graph);
    const std::optional<std::string> departure = within(label, [&] { return checker.run(call, options.progress); });
    if (departure) return {false, cat("In ", label, ", ", *departure, '\n')};
  }
  const size_t steps = opened.written.delegate_steps + opened.written.kernel_steps;
  return {true, cat("No step departs from the reference: ", counted(steps, "step"), ", on ",
                    given.count > 0 ? counted(calls.count, "call") : "the export's sample inputs", '\n',
                    relaxations_text(graph.notes), ranking)};
}

}  // namespace

Result<VerifyReport> verify(const std::string& source, const CallSource& calls, const LowerOptions& options,
                            size_t threads) {
  return catching([&] {
    check_quantization_options(options);
    const importers::SharedBytes archive = importers::map_file(source);
    if (serializer::looks_like_pte(archive.bytes)) {
      fail(Code::kInvalidArgument, source,
           " is a .pte file, which holds no reference to compare with; verify its .pt2");
    }
    return verify_pt2(source, archive, calls, options, threads);
  });
}

}  // namespace xg::tools
