#include "graph/reference/interpreter.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "graph/reference/reference_ops.h"
#include "graph/symbols.h"

namespace xg::graph {
namespace {

using Results = std::unordered_map<Value, Tensor>;

// Checks the guards whose symbols are all bound, and returns the others.
std::vector<Guard> check_guards(std::vector<Guard> guards, const Bindings& bindings) {
  std::erase_if(guards, [&](const Guard& guard) {
    SymbolSet symbols;
    collect_symbols(guard.condition, symbols);
    if (!std::ranges::all_of(symbols, [&](const auto& symbol) { return bindings.contains(symbol.first); }))
      return false;
    if (guard.condition.evaluate(bindings) == 0) fail(Code::kInvalidArgument, guard.text);
    return true;
  });
  return guards;
}

// Computes the nodes in order, dropping each result after its last use. `known` holds the leaves.
Results run_nodes(const Values& order, const Values& kept, Results known, Bindings bindings, std::vector<Guard> guards,
                  const Interpreter::Hook& hook) {
  guards = check_guards(std::move(guards), bindings);
  std::unordered_map<Value, size_t> uses;
  for (const Value node : kept) ++uses[node];
  for (const Value node : order) {
    for (const Value input : node->inputs) ++uses[input];
  }
  for (const Value node : order) {
    if (known.contains(node)) continue;
    std::vector<Tensor> operands;
    for (const Value input : node->inputs) {
      operands.push_back(known.at(input));
      if (--uses[input] == 0) known.erase(input);
    }
    Tensor result = compute(*node, operands, bindings);
    if (const auto* measure = node->as<Measure>()) {
      bind_measured(*measure, result, bindings);
      guards = check_guards(std::move(guards), bindings);
    }
    known[node] = hook ? hook(node, std::move(result)) : std::move(result);
  }
  return known;
}

}  // namespace

Tensor compute(const Node& node, const std::vector<Tensor>& operands, const Bindings& bindings) {
  const reference::Call call = {operands, node.dtype, evaluate(node.shape, bindings), bindings};
  try {
    return std::visit(
        [&]<typename T>(const T& op) -> Tensor {
          if constexpr (std::is_same_v<T, Input> || std::is_same_v<T, State>) {
            fail(Code::kInternal, "an input or state has no value here");
          } else {
            return reference::run(op, call);
          }
        },
        node.op);
  } catch (const Error& error) {
    fail(error.code(), node.origin->text(), ": ", error.what());
  }
}

Tensor evaluate_constant(Value value) {
  if (const auto* constant = value->as<Constant>()) return constant->tensor;
  return run_nodes(topological_order({value}), {value}, {}, {}, {}, {}).at(value);
}

std::vector<Tensor> run_body(const Body& body, const std::vector<Tensor>& inputs, const Bindings& outer) {
  Bindings bindings = outer;
  for (const SymbolSource& source : symbol_sources(body.inputs))
    bindings[source.symbol->text] = (inputs[source.input].sizes[source.axis] - source.offset) / source.factor;
  Results known;
  for (size_t i = 0; i < inputs.size(); ++i) known[body.inputs[i].value] = inputs[i];
  Values kept;
  for (const Port& output : body.outputs) kept.push_back(output.value);
  const Results results = run_nodes(body.live_nodes(), kept, std::move(known), std::move(bindings), body.guards, {});
  std::vector<Tensor> outputs;
  for (const Value output : kept) outputs.push_back(results.at(output).dense());
  return outputs;
}

void bind_measured(const Measure& measure, const Tensor& values, Bindings& bindings) {
  const Dims sizes = values.integers();
  for (size_t i = 0; i < sizes.size(); ++i) bindings[measure.symbols[i].text()] = sizes[i];
}

Bindings bind_symbols(const Graph& graph, const std::vector<Dims>& input_sizes) {
  if (input_sizes.size() != graph.inputs.size()) {
    fail(Code::kInvalidArgument, "the model takes ", graph.inputs.size(), " inputs, not ", input_sizes.size());
  }
  const auto require_fit = [&](bool fits, size_t input) {
    const Port& port = graph.inputs[input];
    if (!fits)
      fail(Code::kInvalidArgument, "input ", port.name, " has shape ", input_sizes[input], ", which is not an allowed ",
           text(port.value->shape));
  };
  for (size_t input = 0; input < input_sizes.size(); ++input) {
    require_fit(input_sizes[input].size() == graph.inputs[input].value->shape.size(), input);
  }
  Bindings bindings;
  for (const SymbolSource& source : symbol_sources(graph)) {
    const int64_t value = (input_sizes[source.input][source.axis] - source.offset) / source.factor;
    require_fit(value >= source.symbol->lowest && value <= source.symbol->highest, source.input);
    bindings[source.symbol->text] = value;
  }
  for (size_t input = 0; input < input_sizes.size(); ++input) {
    require_fit(evaluate(graph.inputs[input].value->shape, bindings) == input_sizes[input], input);
  }
  check_guards(graph.guards, bindings);
  return bindings;
}

std::vector<Tensor> Interpreter::run(const std::vector<Tensor>& inputs, const Hook& hook) {
  std::vector<Dims> sizes;
  sizes.reserve(inputs.size());
  for (const Tensor& input : inputs) sizes.push_back(input.sizes);
  const Bindings bindings = bind_symbols(*graph_, sizes);

  Results known;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = graph_->inputs[i];
    if (inputs[i].dtype != port.value->dtype) {
      fail(Code::kInvalidArgument, "input ", port.name, " is ", name_of(inputs[i].dtype), ", not ",
           name_of(port.value->dtype));
    }
    known[port.value] = inputs[i];
  }
  const Values order = graph_->live_nodes();
  for (const Value node : order) {
    if (const auto* state = node->as<State>())
      known[node] = state_.try_emplace(state->name, state->initial.tensor).first->second;
  }
  Values kept;
  for (const Port& output : graph_->outputs) kept.push_back(output.value);
  for (const StateUpdate& update : graph_->updates) kept.push_back(update.value);

  const Results results = run_nodes(order, kept, std::move(known), bindings, graph_->guards, hook);
  for (const StateUpdate& update : graph_->updates) {
    const auto value = results.find(update.value);
    if (value != results.end()) state_[update.state->as<State>()->name] = value->second;
  }
  std::vector<Tensor> outputs;
  outputs.reserve(graph_->outputs.size());
  for (const Port& output : graph_->outputs) outputs.push_back(results.at(output.value).dense());
  return outputs;
}

}  // namespace xg::graph
