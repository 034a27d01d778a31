#include "passes/quantizer/regions.h"

#include <algorithm>

namespace xg::passes {
namespace {

using namespace graph;

bool can_pass_on(Value node) {
  if (node->is<Pad>()) return uniform_value(node->input(1)) == 0;
  return node->is<Reshape>() || node->is<Permute>() || node->is<Slice>() || node->is<Concat>() || node->is<MaxPool>() ||
         node->is<Clamp>();
}

// What XNNPACK does in int8 besides products. With a constant operand, one float kernel is as fast and more exact.
bool can_compute(Value node) {
  if (std::ranges::any_of(node->inputs, &Node::is_constant)) return false;
  if (const auto* reduce = node->as<Reduce>()) {
    return reduce->op == ReduceOp::kMean && node->rank() == 4 && reduce->axes == Axes{1, 2};
  }
  constexpr Fn kFunctions[] = {Fn::kAdd,  Fn::kSubtract, Fn::kMultiply, Fn::kAbs,      Fn::kNegate,
                               Fn::kTanh, Fn::kGelu,     Fn::kSigmoid,  Fn::kHardswish};
  return std::ranges::any_of(kFunctions, [&](Fn fn) { return node->is(fn); });
}

bool is_activation(Value value) { return value->dtype == DType::kF32 && !value->is_constant; }

}  // namespace

Regions::Regions(const Graph& graph, const std::vector<Layer>& layers, const QuantizerOptions& options,
                 const SkipList& skipped)
    : users_(graph), options_(options), is_wanted_(graph.id_limit()), roles_(graph.id_limit(), Role::kFloat) {
  for (const Layer& layer : layers) {
    if (layer.weight == nullptr || layer.is_embedding()) continue;
    products_.insert(layer.node);
    quantized_anyway_.insert(layer.node->input(0));
  }
  for (const Port& output : graph.outputs) {
    if (options.quantize_outputs && is_activation(output.value)) quantized_anyway_.insert(output.value);
  }
  find_wanted(skipped);
  for (const Value node : users_.order()) {
    roles_[node->id] = choose_role(node, skipped);
    if (role(node) != Role::kPassesOn) continue;
    for (const Value operand : node->inputs) {
      if (role(operand) != Role::kFloat && family(operand) != family(node)) parents_[family(operand)] = family(node);
    }
  }
  std::ranges::copy_if(users_.order(), std::back_inserter(watched_), [&](Value value) { return is_watched(value); });
}

void Regions::find_wanted(const SkipList& skipped) {
  const auto wants = [&](Value user) {
    return is_wanted_[user->id] && (can_pass_on(user) || (can_compute(user) && !skipped.contains(user)));
  };
  for (auto node = users_.order().rbegin(); node != users_.order().rend(); ++node) {
    is_wanted_[(*node)->id] = quantized_anyway_.contains(*node) || std::ranges::any_of(users_.of(*node), wants);
  }
}

// Arithmetic is int8 only on the way from one int8 layer to another. Elsewhere that would only add rounding.
Regions::Role Regions::choose_role(Value node, const SkipList& skipped) const {
  if (!is_activation(node)) return Role::kFloat;
  if (node->is<Input>()) return options_.quantize_inputs ? Role::kInput : Role::kFloat;
  if (products_.contains(node)) return Role::kComputes;
  const auto is_integer = [&](Value value) { return role(value) != Role::kFloat; };
  if (can_pass_on(node)) {
    const bool may_share = !node->is<Concat>() || is_wanted_[node->id];
    return may_share && std::ranges::any_of(node->inputs, is_integer) ? Role::kPassesOn : Role::kFloat;
  }
  const auto is_at_hand = [&](Value value) { return is_integer(value) || quantized_anyway_.contains(value); };
  const bool computes = is_wanted_[node->id] && can_compute(node) && !skipped.contains(node) &&
                        std::ranges::all_of(node->inputs, is_at_hand) && std::ranges::any_of(node->inputs, is_integer);
  return computes ? Role::kComputes : Role::kFloat;
}

bool Regions::is_watched(Value value) const {
  if (quantized_anyway_.contains(value)) return true;
  const auto reads = [&](Value user) { return role(user) != Role::kPassesOn; };
  return role(value) != Role::kFloat && (users_.is_result(value) || std::ranges::any_of(users_.of(value), reads));
}

std::span<const Value> Regions::integer_operands(Value node) {
  return std::span(node->inputs).first(node->is<Elementwise>() ? node->inputs.size() : 1);
}

bool Regions::ends_in_clamp(Value node) const {
  return role(node) == Role::kComputes && !users_.is_result(node) && users_.count(node) == 1 &&
         users_.of(node).front()->is<Clamp>();
}

Value Regions::family(Value value) const {
  for (auto parent = parents_.find(value); parent != parents_.end(); parent = parents_.find(value)) {
    value = parent->second;
  }
  return value;
}

}  // namespace xg::passes
