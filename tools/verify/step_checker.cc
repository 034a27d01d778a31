#include "tools/verify/step_checker.h"

#include <algorithm>

#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "tools/inspect/summary.h"

namespace xg::tools {
namespace {

using graph::Tensor;
using graph::Value;

// The runtime will use the memory again.
Tensor copy_of(const Tensor& view) {
  const Tensor dense = view.dense();
  return Tensor::from_bytes(dense.dtype, dense.sizes, {dense.bytes().begin(), dense.bytes().end()});
}

// A line for each node of the export that the step computes.
std::string origins_text(Value result, const graph::Values& nodes) {
  constexpr size_t kMostLines = 12;
  std::vector<std::string> origins;
  const auto add = [&](Value node) {
    const std::string origin = node->origin->text();
    if (std::ranges::count(origins, origin) == 0) origins.push_back(origin);
  };
  for (const Value node : nodes) {
    if (!node->is_view() && !node->is<graph::Dequantize>()) add(node);
  }
  add(result);
  const size_t hidden = origins.size() - std::min(origins.size(), kMostLines);
  return cat("It computes", hidden > 0 ? cat(" ", hidden, " nodes, and then") : "", ":\n  ",
             join(std::span(origins).subspan(hidden), "\n  "));
}

}  // namespace

StepChecker::StepChecker(const graph::Graph& graph, const lowering::OpenedGraph& opened, size_t threads)
    : graph_(graph),
      opened_(opened),
      session_(or_throw(runtime::Session::create(opened.model, {.threads = threads}))) {}

std::optional<std::string> StepChecker::run(const lowering::Call& call,
                                            const decltype(lowering::LowerOptions::progress)& progress) {
  lowering::set_inputs(*session_, call);
  start_call(call);
  const size_t steps = opened_.written.delegate_steps + opened_.written.kernel_steps;
  // No exception may pass through the runtime.
  Result<std::optional<std::string>> departure = std::optional<std::string>();
  session_->set_observer([&](size_t step, const runtime::StepContext& context) {
    if (!departure.ok() || departure->has_value()) return;
    departure = catching([&] {
      if (progress) progress("checking steps", step + 1, steps);
      return check_step(step, context);
    });
  });
  const Status status = session_->run();
  session_->set_observer({});
  if (or_throw(departure)) return *departure;
  or_throw(status);
  keep_state();
  return check_outputs();
}

void StepChecker::start_call(const lowering::Call& call) {
  std::vector<graph::Dims> sizes;
  for (const Tensor& input : call) sizes.push_back(input.sizes);
  bindings_ = graph::bind_symbols(graph_, sizes);
  next_result_ = 0;
  known_.clear();
  for (size_t index = 0; index < call.size(); ++index) known_[graph_.inputs[index].value] = call[index];
  for (const Value node : graph_.live_nodes()) {
    const auto* state = node->as<graph::State>();
    if (state != nullptr) known_[node] = state_.try_emplace(state->name, state->initial.tensor).first->second;
  }
}

std::optional<std::string> StepChecker::check_step(size_t step, const runtime::StepContext& context) {
  const std::vector<serializer::StepResult>& results = opened_.written.results;
  for (; next_result_ < results.size() && results[next_result_].step == step; ++next_result_) {
    const serializer::StepResult& result = results[next_result_];
    const DType dtype = result.value->dtype;
    if (const auto* measure = result.value->as<graph::Measure>()) {
      graph::bind_measured(*measure, ReferenceStep(result.value, known_, bindings_).compute(), bindings_);
      continue;
    }
    const runtime::TensorView& output = context.outputs[result.output];
    const graph::Size from_output = result.offset - (output.elements() > 0 ? result.output_offset : 0);
    const int64_t offset = from_output.evaluate(bindings_) * static_cast<int64_t>(size_of(dtype));
    const Tensor got = copy_of({dtype, graph::evaluate(result.value->shape, bindings_),
                                graph::evaluate(result.strides, bindings_), output.data + offset});
    const ReferenceStep reference(result.value, known_, bindings_);
    if (const std::optional<std::string> difference = reference.difference(got)) {
      return cat("step ", step, " (", summarize_steps(*opened_.model).at(step).ops_text(),
                 ") departs from the reference: ", *difference, ".\n", origins_text(result.value, reference.nodes()));
    }
    known_[result.value] = result.value->has_several_results() ? reference.compute() : got;
  }
  return std::nullopt;
}

std::vector<Tensor> StepChecker::outputs() const {
  std::vector<Tensor> copies;
  for (size_t index = 0; index < graph_.outputs.size(); ++index) {
    const runtime::TensorView view = or_throw(session_->output(index));
    const graph::Dims sizes(view.shape().begin(), view.shape().end());
    copies.push_back(copy_of({view.dtype, sizes, graph::dense_strides(sizes), view.data}));
  }
  return copies;
}

// An output may be a view of a step's result, which a last step only copies.
std::optional<std::string> StepChecker::check_outputs() const {
  const std::vector<Tensor> got = outputs();
  for (size_t index = 0; index < got.size(); ++index) {
    const graph::Port& port = graph_.outputs[index];
    const ReferenceStep reference(port.value, known_, bindings_);
    if (const auto difference = reference.difference(got[index])) {
      return cat("output ", port.name, " departs from the reference: ", *difference, ".\n",
                 origins_text(port.value, reference.nodes()));
    }
  }
  return std::nullopt;
}

void StepChecker::keep_state() {
  for (const graph::StateUpdate& update : graph_.updates) {
    if (!known_.contains(update.state)) continue;
    state_[update.state->as<graph::State>()->name] = ReferenceStep(update.value, known_, bindings_).compute();
  }
}

}  // namespace xg::tools
