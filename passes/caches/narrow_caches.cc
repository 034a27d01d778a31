#include "passes/caches/narrow_caches.h"

#include <cfloat>
#include <cmath>
#include <unordered_map>

#include "graph/caches.h"
#include "graph/rewriter.h"

namespace xg::passes {
namespace {

using namespace graph;

Value zeroed_state(const Builder& b, Value like, const std::string& suffix, DType dtype, const Dims& sizes) {
  Tensor zeros = Tensor::from_floats(dtype, {}, std::array{0.0});
  zeros.sizes = sizes;
  zeros.strides.assign(sizes.size(), 0);
  return b.make(State{like->as<State>()->name + suffix, {zeros}, like->as<State>()->is_shared});
}

StoredRows narrow_state(const Builder& b, Value state, DType dtype) {
  Dims sizes = state->as<State>()->initial.tensor.sizes;
  const Value data = zeroed_state(b, state, "", dtype, sizes);
  sizes.back() = 1;
  return {data, dtype == DType::kI8 ? zeroed_state(b, state, ".scales", DType::kF32, sizes) : nullptr};
}

StoredRows narrow_rows(const Builder& b, Value rows, DType dtype) {
  rows = b.cast(rows, DType::kF32);
  if (dtype != DType::kI8) return {b.cast(rows, dtype)};
  const Value scales =
      b.binary(Fn::kDivide, b.reduce(ReduceOp::kMaximum, b.unary(Fn::kAbs, rows), {rows->rank() - 1}), 127);
  return {b.cast(b.unary(Fn::kRound, b.div(rows, b.clamp(scales, FLT_MIN, INFINITY))), dtype), scales};
}

// What `node` makes of its first operand, if that can be done without widening it.
std::optional<StoredRows> carried_through(const Builder& b, Value node, const StoredRows& rows) {
  if (node->is<Cast>() && is_float(node->dtype)) return rows;
  if (node->is_view()) return rows.viewed_like(b, node);
  const auto* scatter = node->as<Scatter>();
  if (scatter == nullptr || scatter->mode != ScatterMode::kReplace || (rows.scales != nullptr && !keeps_rows(node))) {
    return std::nullopt;
  }
  const StoredRows added = narrow_rows(b, node->input(2), rows.data->dtype);
  const auto with = [&](Value old, Value updates) { return b.make(node->op, {old, node->input(1), updates}); };
  return StoredRows{with(rows.data, added.data), rows.scales == nullptr ? nullptr : with(rows.scales, added.scales)};
}

}  // namespace

bool choose_cache_formats(const Graph& graph, int64_t bits, CacheFormats& formats) {
  bool has_cache = false;
  for (const Value node : graph.live_nodes()) {
    for (size_t operand = 1; operand <= 2 && node->is<Attention>(); ++operand) {
      Value at = node->input(operand);
      bool has_whole_rows = true;
      for (; at->is_view() || at->is<Scatter>() || (at->is<Cast>() && is_float(at->input(0)->dtype));
           at = at->input(0)) {
        has_whole_rows = has_whole_rows && keeps_rows(at);
      }
      const auto* state = at->as<State>();
      if (state == nullptr) continue;
      has_cache = true;
      Graph scratch;
      DType dtype = bits == 0 || is_half(state->exported_as) ? state->exported_as : DType::kF16;
      if (bits == 8 && has_whole_rows) dtype = DType::kI8;
      if (is_float(at->dtype) && at->dtype != DType::kF64 && size_of(dtype) < size_of(at->dtype) &&
          all_elements(Builder(scratch).constant(state->initial.tensor), [](double x) { return x == 0; })) {
        formats.emplace(state->name, dtype);
      }
    }
  }
  return has_cache;
}

void narrow_caches(Graph& graph, const CacheFormats& formats) {
  const auto is_chosen = [&](Value node) { return node->is<State>() && formats.contains(node->as<State>()->name); };
  std::unordered_map<Value, StoredRows> stored;  // By original node.
  const Builder b(graph);
  const auto narrowed = [&](Value state) {
    if (!stored.contains(state)) stored[state] = narrow_state(b, state, formats.at(state->as<State>()->name));
    return stored[state];
  };
  std::vector<StateUpdate> updates;
  std::erase_if(graph.updates, [&](const StateUpdate& update) {
    if (is_chosen(update.state)) updates.push_back(update);
    return is_chosen(update.state);
  });
  // As outputs, the next values are rewritten with the rest.
  for (const StateUpdate& update : updates) graph.outputs.push_back({"", update.value});
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    const Value original = r.original();
    std::optional<StoredRows> rows;
    if (is_chosen(node)) {
      rows = narrowed(node);
    } else if (!original->inputs.empty() && stored.contains(original->input(0))) {
      Values operands = {original->input(0)};
      for (const Value input : std::span(original->inputs).subspan(1)) operands.push_back(r.rewritten(input));
      Node step = *original;  // `node` may have been merged with what comes before it.
      step.inputs = operands;
      rows = carried_through(r, &step, stored.at(original->input(0)));
    }
    return rows ? r.cast(stored.emplace(original, *rows).first->second.widened(r), node->dtype) : nullptr;
  });
  for (auto update = updates.rbegin(); update != updates.rend(); ++update, graph.outputs.pop_back()) {
    graph.set_origin(update->value->origin);
    const StoredRows state = narrowed(update->state);
    const auto found = stored.find(update->value);
    const bool is_ready = found != stored.end() && found->second.data->dtype == state.data->dtype;
    const StoredRows next = is_ready ? found->second : narrow_rows(b, graph.outputs.back().value, state.data->dtype);
    graph.updates.push_back({state.data, next.data});
    if (state.scales != nullptr) graph.updates.push_back({state.scales, next.scales});
  }
}

}  // namespace xg::passes
