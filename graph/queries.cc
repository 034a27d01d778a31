#include "graph/queries.h"

#include <algorithm>

#include "graph/reference/streaming.h"

namespace xg::graph {

Users::Users(const Graph& graph) : order_(graph.live_nodes()), users_(graph.id_limit()), is_result_(graph.id_limit()) {
  std::vector<bool> is_live(graph.id_limit());
  for (const Value node : order_) {
    is_live[node->id] = true;
    for (const Value input : node->inputs) {
      Values& users = users_[input->id];
      if (users.empty() || users.back() != node) users.push_back(node);
    }
  }
  for (const Port& output : graph.outputs) is_result_[output.value->id] = true;
  for (const Value check : graph.checks) is_result_[check->id] = true;
  for (const StateUpdate& update : graph.updates) {
    if (is_live[update.state->id]) is_result_[update.value->id] = true;
  }
}

const Values& Users::of(Value value) const {
  static const Values none;
  return value->id < users_.size() ? users_[value->id] : none;
}

bool Users::is_result(Value value) const { return value->id < is_result_.size() && is_result_[value->id]; }

std::optional<double> uniform_value(Value value) {
  constexpr int64_t kMostElements = 16;
  while (value->is_view()) value = value->input(0);
  const auto* constant = value->as<Constant>();
  if (constant == nullptr || constant->tensor.elements() == 0 || constant->tensor.elements() > kMostElements) {
    return std::nullopt;
  }
  const std::vector<double> numbers = constant->tensor.floats();
  const bool is_uniform = std::all_of(numbers.begin() + 1, numbers.end(), [&](double x) { return x == numbers[0]; });
  return is_uniform ? std::optional(numbers[0]) : std::nullopt;
}

bool all_elements(Value constant, bool (*test)(double)) {
  while (constant->is<Broadcast>() || constant->is<Reshape>() || constant->is<Permute>()) constant = constant->input(0);
  bool holds = true;
  for_each_slab(constant, [&](const Tensor& slab) { holds = holds && std::ranges::all_of(slab.floats(), test); });
  return holds;
}

bool is_learned(Value constant) {
  return std::ranges::any_of(topological_order({constant}),
                             [](Value node) { return node->is<Constant>() && node->as<Constant>()->is_learned; });
}

bool is_pointwise(Value value) {
  return value->is<Elementwise>() || value->is<Where>() || value->is<Cast>() || value->is<Clamp>();
}

bool varies_only_along(Value value, int axis, const Shape& shape) {
  for (int other = 0; other < value->rank(); ++other) {
    if (value->shape[other] != 1 && (other != axis || value->shape[other] != shape[axis])) return false;
  }
  return true;
}

int64_t example_bytes(Value value) {
  auto bytes = static_cast<int64_t>(size_of(value->dtype));
  for (const Size& size : value->shape) bytes *= size.example();
  return bytes;
}

ConstantAndOther split_operands(Value node) {
  if (node->inputs.size() != 2 || node->input(0)->is_constant == node->input(1)->is_constant) return {};
  const size_t constant = node->input(0)->is_constant ? 0 : 1;
  return {node->input(constant), node->input(1 - constant)};
}

}  // namespace xg::graph
