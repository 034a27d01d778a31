// Puts each Quantize and Dequantize next to the arithmetic that can absorb it, so that data moves as integers. Every
// rule is exact.

#include <algorithm>

#include "graph/axis_flow.h"
#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

bool only_moves(Value node) { return node->is<Reshape>() || node->is<Permute>() || node->is<Slice>(); }

// A view of a weight's parameters to go with that view of its integers, or null.
Value viewed_parameter(Rewriter& r, Value view, Value parameter) {
  const Shape& from = view->input(0)->shape;
  if (element_count(parameter->shape) == 1) return r.reshape(parameter, {});
  if (view->is<Permute>()) return r.make(view->op, {parameter});
  if (const auto* slice = view->as<Slice>()) {
    const Size& blocks = parameter->shape[slice->axis];
    return blocks == 1 ? parameter : blocks == from[slice->axis] ? r.make(*slice, {parameter}) : nullptr;
  }
  Shape shape(view->rank(), 1);
  for (int axis = 0; axis < view->rank(); ++axis) {
    const std::optional<Axes> source = view->shape[axis] != 1 ? operand_axes(*view, axis) : std::nullopt;
    if (source) shape[axis] = parameter->shape[source->front()];
  }
  return element_count(shape) == element_count(parameter->shape) ? r.reshape(parameter, shape) : nullptr;
}

Value view_weight_first(Rewriter& r, Value node) {
  if (!node->is_constant || !only_moves(node) || !node->input(0)->is<Dequantize>()) return nullptr;
  const Value weight = node->input(0);
  const Value scale = viewed_parameter(r, node, weight->input(1));
  if (scale == nullptr) return nullptr;
  r.graph().set_origin(weight->origin);
  return r.make(weight->op, {r.make(node->op, {weight->input(0)}), scale, viewed_parameter(r, node, weight->input(2))});
}

std::optional<PortQuantization> dequantized_with(Value value) {
  const std::optional<PortQuantization> parameters = value->is<Dequantize>() ? static_parameters(value) : std::nullopt;
  return parameters && is_reversible(*parameters) ? parameters : std::nullopt;
}

Value dequantize_last(Rewriter& r, Value node) {
  if (!only_moves(node) && !node->is<MaxPool>() && !node->is<Concat>() && !node->is<Pad>()) return nullptr;
  const std::optional<PortQuantization> parameters = dequantized_with(node->input(0));
  if (!parameters) return nullptr;
  Values operands = node->inputs;
  for (Value& operand : operands) {
    if (dequantized_with(operand) == parameters) {
      operand = operand->input(0);
    } else if (node->is<Pad>() && uniform_value(operand) == 0) {
      operand = r.integer(parameters->zero_point, parameters->range.dtype);
    } else {
      return nullptr;
    }
  }
  return dequantize(r, r.make(node->op, operands), *parameters);
}

// Whether integers that were dequantized with this range really lie within it.
bool stay_in_range(Value integers, const QuantRange& range) {
  if (range.min == info(range.dtype).lowest && range.max == info(range.dtype).highest) return true;
  while (only_moves(integers) || integers->is<MaxPool>()) integers = integers->input(0);
  const auto* made = integers->as<Quantize>();
  return made != nullptr && made->range.min >= range.min && made->range.max <= range.max;
}

Value quantize_first(Rewriter& r, Value node) {
  const std::optional<PortQuantization> parameters = node->is<Quantize>() ? static_parameters(node) : std::nullopt;
  if (!parameters || !is_reversible(*parameters) || node->is_constant) return nullptr;
  const Value x = node->input(0);
  if (dequantized_with(x) == parameters && stay_in_range(x->input(0), parameters->range)) return x->input(0);
  // Rounding and clamping commute, so of two equal roundings around an activation the second will do.
  if (x->is<Clamp>() && dequantized_with(x->input(0)) == parameters) {
    const Value rounded = x->input(0)->input(0);
    if (rounded->op == node->op && !node->as<Quantize>()->rounds_last && static_parameters(rounded) == parameters &&
        r.has_one_user(rounded) && r.has_one_user(x->input(0))) {
      r.graph().set_origin(x->origin);
      return quantize(r, r.make(x->op, {rounded->input(0)}), *parameters);
    }
  }
  const bool moves_all = x->is<Reshape>() || x->is<Permute>() || x->is<Concat>() || x->is<Pad>();
  if (!moves_all || !r.has_one_user(x)) return nullptr;
  Values operands = x->inputs;
  for (Value& operand : operands)
    operand = r.visit(r.make(node->op, {operand, r.reshape(node->input(1), {}), r.reshape(node->input(2), {})}));
  r.graph().set_origin(x->origin);
  return r.make(x->op, operands);
}

}  // namespace

size_t move_quantization(Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& r, Value node) -> Value {
    for (const auto rule : {view_weight_first, dequantize_last, quantize_first}) {
      if (const Value moved = rule(r, node)) return moved;
    }
    return nullptr;
  });
}

}  // namespace xg::passes
