// The caches of several layers in one buffer become one each. A write to a part would otherwise copy all of that part.

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kMostParts = 1024;

// The index on the first axis of the one part that `node` reads or replaces.
std::optional<int64_t> part_of(Value node) {
  if (const auto* slice = node->as<Slice>()) {
    return slice->axis == 0 && slice->length == 1 && slice->start.is_static() ? std::optional(slice->start.value())
                                                                              : std::nullopt;
  }
  const auto* scatter = node->as<Scatter>();
  if (scatter == nullptr || scatter->axis != 0 || scatter->mode != ScatterMode::kReplace) return std::nullopt;
  const double index = element_count(node->input(1)->shape) == 1 ? uniform_value(node->input(1)).value_or(-1) : -1;
  return index >= 0 && index < static_cast<double>(node->shape[0].value()) ? std::optional(static_cast<int64_t>(index))
                                                                           : std::nullopt;
}

// Whether the state and each version of it are only ever used a part at a time.
bool is_stack(const Graph& graph, const Users& users, const StateUpdate& update) {
  const Value state = update.state;
  if (state->as<State>()->is_shared || state->rank() < 3 || state->shape[0].value() < 2 ||
      state->shape[0].value() > kMostParts || update.value == state) {
    return false;
  }
  Value later = nullptr;
  for (Value version = update.value; later != state; later = std::exchange(version, version->optional_input(0))) {
    const auto takes_part = [&](Value user) { return user == later || (user->is<Slice>() && part_of(user)); };
    const bool is_kept_elsewhere = std::ranges::count(graph.outputs, version, &Port::value) > 0 ||
                                   std::ranges::count(graph.updates, version, &StateUpdate::value) > (later ? 0 : 1);
    if (is_kept_elsewhere || !std::ranges::all_of(users.of(version), takes_part)) return false;
    if (version != state && (!version->is<Scatter>() || !part_of(version) || version->input(2) == version->input(0)))
      return false;
  }
  return true;
}

Values parts_of_state(const Builder& b, Value state) {
  Values parts;
  for (int64_t index = 0; index < state->shape[0].value(); ++index) {
    Tensor initial = state->as<State>()->initial.tensor;
    initial.data += index * initial.strides[0] * static_cast<int64_t>(size_of(initial.dtype));
    initial.sizes.erase(initial.sizes.begin());
    initial.strides.erase(initial.strides.begin());
    parts.push_back(b.make(
        State{cat(state->as<State>()->name, '[', index, ']'), {initial}, false, state->as<State>()->exported_as}));
  }
  return parts;
}

size_t split_once(Graph& graph) {
  const Users users(graph);
  std::vector<StateUpdate> stacks;
  std::ranges::copy_if(graph.updates, std::back_inserter(stacks),
                       [&](auto& update) { return is_stack(graph, users, update); });
  if (stacks.empty()) return 0;
  std::unordered_map<Value, Values> parts;  // By original node.
  Rewriter::run(graph, [&](Rewriter& r, Value node) -> Value {
    const Value original = r.original();
    if (std::ranges::count(stacks, original, &StateUpdate::state) > 0) parts[original] = parts_of_state(r, node);
    const auto whole = original->inputs.empty() ? parts.end() : parts.find(original->input(0));
    if (whole == parts.end()) return nullptr;
    Values next = whole->second;
    Value& part = next[*part_of(original)];
    if (original->is<Slice>()) return r.unsqueeze(part, 0);
    part = r.broadcast(r.squeeze(r.rewritten(original->input(2)), {0}), part->shape);
    parts[original] = next;
    return nullptr;
  });
  for (const StateUpdate& stack : stacks) {
    if (!parts.contains(stack.state)) continue;  // Nothing reads it.
    std::erase_if(graph.updates, [&](const StateUpdate& update) { return update.state == stack.state; });
    const Values& before = parts.at(stack.state);
    for (size_t i = 0; i < before.size(); ++i) graph.updates.push_back({before[i], parts.at(stack.value)[i]});
  }
  return parts.empty() ? 0 : stacks.size();
}

}  // namespace

size_t split_stacked_state(Graph& graph) {
  size_t total = 0;
  while (const size_t count = split_once(graph)) total += count;
  return total;
}

}  // namespace xg::passes
