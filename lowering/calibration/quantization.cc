#include "lowering/calibration/quantization.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/table.h"
#include "graph/queries.h"
#include "lowering/calibration/graph_runner.h"
#include "lowering/calibration/signal_to_noise.h"
#include "lowering/report.h"
#include "lowering/stages.h"

namespace xg::lowering {
namespace {

using graph::Value;

// Measuring holds the float model in memory. Above this size that is done only for calls that the user gave.
constexpr int64_t kMostBytesForSample = 400'000'000;

// As they are stored in the export. Views of one storage count once.
int64_t weight_bytes(const graph::Graph& graph) {
  std::map<const std::byte*, int64_t> sizes;
  for (const Value node : graph.live_nodes()) {
    const auto* constant = node->as<graph::Constant>();
    if (constant == nullptr || std::ranges::count(constant->tensor.strides, 0) > 0) continue;
    int64_t& size = sizes[constant->tensor.data];
    size = std::max(size, graph::example_bytes(node));
  }
  int64_t total = 0;
  for (const auto& entry : sizes) total += entry.second;
  return total;
}

graph::Values float_outputs(const std::vector<graph::Port>& outputs) {
  graph::Values values;
  for (const graph::Port& output : outputs) {
    if (is_float(output.value->dtype)) values.push_back(output.value);
  }
  return values;
}

// For each float output.
std::vector<SignalToNoise> compare(graph::Graph& graph, const Roots& float_model, const CallSource& calls,
                                   const LowerOptions& options) {
  const graph::Values outputs = float_outputs(graph.outputs);
  GraphRunner quantized(graph, outputs);
  GraphRunner exact(graph, float_outputs(float_model.outputs), float_model);

  std::vector<SignalToNoise> ratios(outputs.size());
  for_each_call(calls, graph, "measuring the error", options, [&](const Call& call) {
    exact.run(call);
    quantized.run(call);
    for (size_t index = 0; index < ratios.size(); ++index) {
      const std::span<const float> wanted = exact.result(index);
      const std::span<const float> got = quantized.result(index);
      for (size_t i = 0; i < wanted.size(); ++i) ratios[index].add(wanted[i], got[i]);
    }
  });
  return ratios;
}

void measure(graph::Graph& graph, const Roots& float_model, const CallSource& calls, std::string_view inputs,
             const LowerOptions& options, QuantizationReport& report) {
  const std::vector<SignalToNoise> ratios = compare(graph, float_model, calls, options);
  const double worst = std::ranges::min(ratios, {}, &SignalToNoise::decibels).decibels();
  report.sqnr_db = worst;
  report.text += cat("SQNR against the float model: ", format_fixed(worst, 1), " dB on ", inputs,
                     ratios.size() > 1 ? cat(", for the worst of ", ratios.size(), " outputs") : "", '\n');
}

}  // namespace

void check_quantization_options(const LowerOptions& options) {
  const auto require = [](bool holds, const std::string& message) {
    if (!holds) fail(Code::kInvalidArgument, message);
  };
  const QuantizeScheme scheme = options.quantize;
  require(scheme != QuantizeScheme::kNone || (options.skip.empty() && options.calibration.count == 0),
          "--skip and --calibrate need --quantize");
  require(scheme != QuantizeScheme::kInt8 || options.calibration.count > 0,
          "--quantize int8 needs typical inputs: give them with --calibrate, or use dynamic-int8, which needs none");
  require(options.group_size > 0 && options.group_size % 32 == 0,
          cat("the group size must be a multiple of 32, not ", options.group_size));
  require(scheme == QuantizeScheme::k8da4w || options.group_size == LowerOptions().group_size,
          "--group-size needs --quantize 8da4w");
  require(scheme == QuantizeScheme::kNone || scheme == QuantizeScheme::kInt8 ||
              (!options.quantized_inputs && !options.quantized_outputs),
          "quantized inputs and outputs need fixed scales, which only --quantize int8 gives");
}

passes::QuantizerResult quantize_model(graph::Graph& graph, const LowerOptions& options) {
  const auto calibrate = [&](const graph::Values& watched, const passes::ShowValue& show) {
    if (watched.empty()) return;
    GraphRunner runner(graph, watched);
    for_each_call(options.calibration, graph, "calibrating", options, [&](const Call& call) {
      runner.run(call);
      for (size_t index = 0; index < watched.size(); ++index) {
        if (std::ranges::any_of(runner.result(index), [](float x) { return std::isnan(x); })) {
          fail(Code::kInvalidArgument, "it cannot calibrate, since it gives NaN at ", watched[index]->origin->text());
        }
        show(index, runner.result(index));
      }
    });
  };
  passes::QuantizerResult result =
      passes::quantize(graph, {.calibrate = options.quantize == QuantizeScheme::kInt8 ? calibrate : passes::Calibrate(),
                               .group_size = options.quantize == QuantizeScheme::k8da4w ? options.group_size : 0,
                               .skip = options.skip,
                               .quantize_inputs = options.quantized_inputs,
                               .quantize_outputs = options.quantized_outputs,
                               .progress = options.progress});
  show_stage("quantize", graph, options);
  return result;
}

QuantizationReport quantize_and_measure(graph::Graph& graph, const formats::SharedBytes& archive,
                                        const LowerOptions& options) {
  const int64_t float_bytes = weight_bytes(graph);
  const Roots float_model(graph);
  QuantizationReport report = {.text = quantized_text(quantize_model(graph, options), options.quantize),
                               .float_bytes = static_cast<uint64_t>(float_bytes)};
  const auto not_measured = [&](std::string_view why) { report.text += cat("SQNR not measured: ", why, '\n'); };
  if (float_outputs(graph.outputs).empty()) {
    not_measured("no output is a float");
  } else if (options.calibration.count > 0) {
    measure(graph, float_model, options.calibration, counted(options.calibration.count, "calibration call"), options,
            report);
  } else if (float_bytes > kMostBytesForSample) {
    not_measured("give some inputs with --calibrate");
  } else {
    // The user asked for none of this, so it must not stop the lowering. A progress callback might, so it gets none.
    const Result<bool> measured = catching([&] {
      measure(graph, float_model, sample_call(archive), "the export's sample inputs", {}, report);
      return true;
    });
    if (!measured.ok()) not_measured(measured.status().message());
  }
  return report;
}

}  // namespace xg::lowering
