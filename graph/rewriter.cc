#include "graph/rewriter.h"

#include <algorithm>

namespace xg::graph {

size_t Rewriter::run(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph, rule);
  Values& rewritten = rewriter.rewritten_;
  rewritten.resize(graph.id_limit());
  for (const Value node : rewriter.users_.order()) {
    Values operands = node->inputs;
    for (Value& operand : operands) operand = rewritten[operand->id];
    graph.set_origin(node->origin);
    rewriter.original_ = node;
    const Value rebuilt = operands == node->inputs ? node : graph.add(node->op, operands);
    const Value result = rewritten[node->id] = rewriter.visit(rebuilt);
    // A node that gives way to its own operand no longer uses it.
    const bool gave_way = std::ranges::count(operands, result) > 0;
    rewriter.count_uses(result, rewriter.users_.count(node) - (gave_way ? 1 : 0));
  }
  for (Port& output : graph.outputs) output.value = rewritten[output.value->id];
  for (Value& check : graph.checks) check = rewritten[check->id];
  std::erase_if(graph.checks, [](Value check) { return !check->is<Check>() && !check->is<Measure>(); });
  std::erase_if(graph.updates, [&](const StateUpdate& update) { return rewritten[update.state->id] == nullptr; });
  for (StateUpdate& update : graph.updates) update.value = rewritten[update.value->id];
  return rewriter.replaced_;
}

Value Rewriter::visit(Value node) {
  // Rules only improve a graph, so one that has recursed this far may as well stop.
  constexpr int kMostDepth = 200;
  if (depth_ >= kMostDepth) return node;
  ++depth_;
  const Value replacement = rule_(*this, node);
  --depth_;
  if (replacement == nullptr || replacement == node) return node;
  ++replaced_;
  return replacement;
}

void Rewriter::count_uses(Value replacement, size_t count) {
  uses_.resize(graph().id_limit());
  uses_[replacement->id] += count;
  // A view that a rule has made passes its users on to the new node that it views.
  for (Value view = replacement; view->is_view() && uses_[view->input(0)->id] == 0; view = view->input(0)) {
    uses_[view->input(0)->id] = count;
  }
}

}  // namespace xg::graph
