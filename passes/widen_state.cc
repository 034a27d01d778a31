// A 16-bit cache that is widened whole for every call would cost its capacity each time. It is kept in float32
// instead, still holding values that were rounded to 16 bits.

#include <unordered_map>

#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {

using namespace graph;

size_t widen_state(Graph& graph) {
  const Builder b(graph);
  std::unordered_map<Value, Value> widened;
  for (const StateUpdate& update : graph.updates) {
    const Value state = update.state;
    if (state->as<State>()->is_shared) continue;  // All methods must agree on its dtype.
    if (!is_half(state->dtype) || !update.value->is<Scatter>() || update.value->input(0) != state) continue;
    const Tensor& initial = state->as<State>()->initial.tensor;
    if (!all_elements(b.constant(initial), [](double x) { return x == 0; })) continue;
    Tensor start = b.scalar(0)->as<Constant>()->tensor;
    start.sizes = initial.sizes;
    start.strides.assign(start.sizes.size(), 0);
    graph.set_origin(state->origin);
    widened[state] = b.make(State{state->as<State>()->name, {start}});
  }
  if (widened.empty()) return 0;

  // Narrowing a widened value changes nothing, so the pair of casts can move past the scatter and any view, and go.
  std::unordered_map<Value, Value> exact_source;
  const auto narrowed = [&](Value wide, DType dtype) {
    const Value narrow = b.cast(wide, dtype);
    exact_source[narrow] = wide;
    return narrow;
  };
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    if (const auto found = widened.find(node); found != widened.end()) return narrowed(found->second, node->dtype);
    const auto found = node->inputs.empty() ? exact_source.end() : exact_source.find(node->input(0));
    if (found == exact_source.end()) return nullptr;
    const Value wide = found->second;
    if (node->is<Cast>()) return r.cast(wide, node->dtype);
    if (node->is_view()) return narrowed(r.make(node->op, {wide}), node->dtype);
    if (!node->is<Scatter>()) return nullptr;
    return narrowed(r.make(node->op, {wide, node->input(1), r.cast(node->input(2), DType::kF32)}), node->dtype);
  });
  for (StateUpdate& update : graph.updates) {
    if (widened.contains(update.state)) update = {widened[update.state], exact_source.at(update.value)};
  }
  return widened.size();
}

}  // namespace xg::passes
