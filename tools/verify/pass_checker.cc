#include "tools/verify/pass_checker.h"

#include <algorithm>
#include <map>

#include "graph/quantized.h"
#include "graph/queries.h"
#include "graph/reference/interpreter.h"
#include "tools/verify/tolerance.h"

namespace xg::tools {
namespace {

// Compares outputs with those of one version of a graph.
class Baseline {
 public:
  Baseline(graph::Graph& graph, const lowering::Roots& version, const lowering::CallSource& calls,
           const std::vector<graph::Port>& ports)
      : graph_(graph), version_(version), calls_(calls), ports_(ports) {}

  Outputs outputs_of(const lowering::Roots& version, int trial = 0) const {
    version.restore(graph_);
    const graph::Users users(graph_);
    const auto nudge = [&](graph::Value node, graph::Tensor result) {
      if (trial == 0 || node->is_constant || node->dtype != DType::kF32) return result;
      double share = 0;
      for (const graph::Value user : users.of(node)) share = std::max(share, nudge_for(user));
      return share == 0 ? result : nudged(result, share, trial, node->id);
    };
    graph::Interpreter interpreter(graph_);
    Outputs outputs;
    for (size_t i = 0; i < calls_.count; ++i) {
      outputs.push_back(interpreter.run(as_lowered(calls_.read(i, ports_), graph_), nudge));
    }
    return outputs;
  }

  std::optional<std::string> difference(const Outputs& got) {
    for (size_t call = 0; call < got.size(); ++call) {
      for (size_t index = 0; index < got[call].size(); ++index) {
        const graph::Port& port = version_.outputs[index];
        const auto found = find_difference(got[call][index], port.value->is<graph::Quantize>(),
                                           [&](int trial) { return own_outputs(trial)[call][index]; });
        if (found) return cat("output ", port.name, " of call ", call + 1, ": ", *found);
      }
    }
    return std::nullopt;
  }

 private:
  const Outputs& own_outputs(int trial) {
    if (!by_trial_.contains(trial)) by_trial_[trial] = outputs_of(version_, trial);
    return by_trial_[trial];
  }

  graph::Graph& graph_;
  const lowering::Roots& version_;
  const lowering::CallSource& calls_;
  const std::vector<graph::Port>& ports_;
  std::map<int, Outputs> by_trial_;
};

}  // namespace

lowering::Call as_lowered(lowering::Call call, graph::Graph& graph) {
  const graph::Builder b(graph);
  for (size_t index = 0; index < call.size(); ++index) {
    const std::optional<graph::PortQuantization>& parameters = graph.inputs[index].quantization;
    if (!parameters || !is_float(call[index].dtype)) continue;
    const graph::Value floats = b.cast(b.constant(call[index]), DType::kF32);
    call[index] = graph::evaluate_constant(graph::quantize(b, floats, *parameters));
  }
  return call;
}

void PassChecker::record(std::string_view stage, const graph::Graph& graph, bool keeps_results) {
  if (!keeps_results || runs_.empty()) runs_.emplace_back();
  runs_.back().push_back({std::string(stage), lowering::Roots(graph)});
}

std::optional<std::string> PassChecker::check(graph::Graph& graph, const lowering::CallSource& calls,
                                              const Outputs& known) const {
  const lowering::Roots present(graph);
  std::optional<std::string> departure;
  for (const std::vector<Version>& run : runs_) {
    if (run.size() < 2 || departure) continue;
    Baseline baseline(graph, run.front().roots, calls, runs_.front().front().roots.inputs);
    const bool is_known = &run == &runs_.back() && !known.empty();
    if (!baseline.difference(is_known ? known : baseline.outputs_of(run.back().roots))) continue;
    for (size_t i = 1; i < run.size() && !departure; ++i) {
      const std::optional<std::string> found = baseline.difference(baseline.outputs_of(run[i].roots));
      if (found) departure = cat("The pass ", run[i].stage, " changes ", *found, ". --print-passes shows what it did.");
    }
  }
  present.restore(graph);
  return departure;
}

}  // namespace xg::tools
