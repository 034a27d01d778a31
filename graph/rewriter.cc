#include "graph/rewriter.h"

#include <algorithm>

namespace xg::graph {

size_t Rewriter::run(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph, rule);
  Values rewritten(graph.id_limit());
  for (const Value node : rewriter.users_.order()) {
    Values operands = node->inputs;
    for (Value& operand : operands) operand = rewritten[operand->id];
    graph.set_origin(node->origin);
    rewriter.original_ = node;
    const Value rebuilt = operands == node->inputs ? node : graph.add(node->op, std::move(operands));
    rewritten[node->id] = rewriter.visit(rebuilt);
    rewriter.count_uses(rewritten[node->id], rewriter.users_.count(node));
  }
  for (Port& output : graph.outputs) output.value = rewritten[output.value->id];
  for (Value& check : graph.checks) check = rewritten[check->id];
  std::erase_if(graph.checks, [](Value check) { return !check->is<Check>(); });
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
  // A view that a rule has made passes its users on to what it views.
  for (Value value = replacement;; value = value->input(0)) {
    const bool was_counted = uses_[value->id] > 0;
    const bool takes_over = was_counted && std::ranges::any_of(original_->inputs, [&](Value input) {
                              return input == value && users_.count(input) == 1;
                            });
    uses_[value->id] += count - (takes_over && value == replacement ? 1 : 0);
    if (was_counted || !value->is_view() || uses_[value->input(0)->id] > 0) break;
  }
}

}  // namespace xg::graph
