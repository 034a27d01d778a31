#pragma once

// Plain scalar implementations of every op: the test oracle, the constant folder, and the other side of `verify`.
// They share no code with the runtime. Sums are taken in double.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

// One node's result. It may be a strided view of an operand. Throws kInvalidArgument on a bad index or a failed check.
Tensor compute(const Node& node, const std::vector<Tensor>& operands, const Bindings& bindings = {});

// The value of a node that is_constant.
Tensor evaluate_constant(Value value);

// Returns its dense outputs. `outer` has the symbols of whatever runs it.
std::vector<Tensor> run_body(const Body& body, const std::vector<Tensor>& inputs, const Bindings& outer);

// Gives the symbols of a Measure their values.
void bind_measured(const Measure& measure, const Tensor& values, Bindings& bindings);

// Runs a graph, keeping its state from call to call.
class Interpreter {
 public:
  explicit Interpreter(const Graph& graph) : graph_(&graph) {}

  // Called with each result. What it returns is used in its place.
  using Hook = std::function<Tensor(Value node, Tensor result)>;

  // Returns dense outputs.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const Hook& hook = {});
  void reset() { state_.clear(); }

 private:
  const Graph* graph_;
  std::map<std::string, Tensor> state_;
};

// The symbols' values for inputs of these sizes. Throws if the sizes do not fit the graph.
Bindings bind_symbols(const Graph& graph, const std::vector<Dims>& input_sizes);

}  // namespace xg::graph
