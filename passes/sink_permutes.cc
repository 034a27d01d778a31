// The importer wraps each convolution and pool in two permutes, to NHWC and back. Here each permute moves down through
// whatever does not care about the order of axes, until it meets the next one and they cancel.

#include <algorithm>

#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

// The same op for operands whose axis order[i] is the node's axis i, or nothing if the op cares about the order.
std::optional<Op> before_permute(Value node, const Axes& order) {
  if (is_pointwise(node)) return node->op;
  if (node->is<Quantize>() || node->is<Dequantize>()) {
    return node->input(1)->is_constant && node->input(2)->is_constant ? std::optional(node->op) : std::nullopt;
  }
  const Axes inverse = inverse_order(order);
  if (const auto* pad = node->as<Pad>()) return Pad{permuted(pad->before, inverse), permuted(pad->after, inverse)};
  if (const auto* reduce = node->as<Reduce>()) {
    Axes axes = permuted(order, reduce->axes);
    // An index is counted over the axes in their order.
    if (node->dtype != node->input(0)->dtype || reduce->op >= ReduceOp::kArgMax) {
      if (!std::ranges::is_sorted(axes)) return std::nullopt;
    }
    std::ranges::sort(axes);
    return Reduce{reduce->op, axes};
  }
  // A norm of the last axis is better served by rows that are dense, unless it is an instance norm between
  // convolutions.
  if (const auto* norm = node->as<Normalize>(); norm != nullptr && norm->axis == node->rank() - 1) {
    const bool is_instance_norm = norm->op == NormalizeOp::kLayer && node->inputs.size() == 1 && order == Axes{0, 2, 1};
    if (!is_instance_norm) return std::nullopt;
  }
  if (!node->is<Concat>() && !node->is<Slice>() && !node->is<Normalize>() && !node->is<Gather>()) return std::nullopt;
  Op op = node->op;
  std::visit(
      [&](auto& attributes) {
        if constexpr (requires { attributes.axis; }) attributes.axis = order[attributes.axis];
      },
      op);
  return op;
}

bool is_channels_first(const Axes& order) {
  Axes wanted = identity_order(static_cast<int>(order.size()));
  if (wanted.size() >= 3) std::rotate(wanted.begin() + 1, wanted.end() - 1, wanted.end());
  return wanted.size() >= 3 && order == wanted;
}

// The order that the node's large operands come in, if sinking it adds no permute of its own, or one that a
// convolution is likely to cancel.
std::optional<Axes> order_to_sink(Value node) {
  std::optional<Axes> order;
  for (const Value operand : node->inputs) {
    const bool is_large = node->is<Concat>() || operand == node->input(0) || operand->shape == node->shape;
    if (order || !operand->is<Permute>() || operand->is_constant || !is_large) continue;
    if (!is_pointwise(node) || operand->shape == node->shape) order = operand->as<Permute>()->order;
  }
  const auto follows = [&](Value operand) {
    return operand->is_constant || operand->rank() < node->rank() || operand->op == Op(Permute{*order}) ||
           example_bytes(operand) < example_bytes(node) / (node->is<Concat>() ? 16 : 2);
  };
  return order && (is_channels_first(*order) || std::ranges::all_of(node->inputs, follows)) ? order : std::nullopt;
}

// Reshape(Permute(x)) as Permute(Reshape(x)). That works if the axes that merge are neighbours in x too.
Value sink_through_reshape(Rewriter& r, Value node) {
  const Value x = node->input(0)->input(0);
  Axes moved = node->input(0)->as<Permute>()->order;
  std::erase_if(moved, [&](int axis) { return x->shape[axis] == 1; });
  if (example_bytes(node) == 0) return nullptr;
  const auto next_axis = [&](int axis) {
    while (++axis < x->rank() && x->shape[axis] == 1) {
    }
    return axis;
  };
  // Each new axis sorts with the first axis of x that its group takes. One of size 1 follows its neighbour.
  std::vector<int> place(node->rank(), -1);
  Size taken = 1;
  Size given = 1;
  size_t next = 0;
  for (int axis = 0; axis < node->rank(); ++axis) {
    if (node->shape[axis] == 1) continue;
    if (taken == given && next == moved.size()) return nullptr;
    const bool starts_group = taken == given;
    int previous = axis - 1;
    while (previous >= 0 && place[previous] < 0) --previous;
    place[axis] = starts_group ? moved[next] : place[previous];
    given = given * node->shape[axis];
    for (bool first = starts_group; first || !exact_quotient(taken, given); first = false) {
      if (next == moved.size() || (!first && moved[next] != next_axis(moved[next - 1]))) return nullptr;
      taken = taken * x->shape[moved[next++]];
    }
  }
  if (taken != given || next != moved.size()) return nullptr;
  for (int axis = node->rank() - 2; axis > 0; --axis) {
    if (place[axis] < 0) place[axis] = place[axis + 1];
  }
  for (int axis = 1; axis < node->rank(); ++axis) {
    if (place[axis] < 0) place[axis] = place[axis - 1];
  }
  Axes sorted = identity_order(node->rank());
  std::ranges::stable_sort(sorted, [&](int a, int b) { return place[a] < place[b]; });
  return r.permute(r.reshape(x, permuted(node->shape, sorted)), inverse_order(sorted));
}

Value sink(Rewriter& r, Value node) {
  if (node->is_constant || node->inputs.empty()) return nullptr;
  if (node->is<Reshape>()) return node->input(0)->is<Permute>() ? sink_through_reshape(r, node) : nullptr;
  const std::optional<Axes> order = order_to_sink(node);
  if (!order || std::ssize(*order) != node->rank()) return nullptr;
  const std::optional<Op> op = before_permute(node, *order);
  if (!op) return nullptr;
  Values operands = node->inputs;
  for (size_t i = 0; i < (node->is<Normalize>() ? 1 : operands.size()); ++i) {
    if (operands[i]->rank() > 0) operands[i] = r.permute(operands[i], inverse_order(*order));
  }
  return r.permute(r.make(*op, operands), *order);
}

// A permute that moves only axes of size 1 moves no data.
Value as_reshape(Rewriter& r, Value node) {
  if (!node->is<Permute>()) return nullptr;
  Axes moved = node->as<Permute>()->order;
  std::erase_if(moved, [&](int axis) { return node->input(0)->shape[axis] == 1; });
  return std::ranges::is_sorted(moved) ? r.reshape(node->input(0), node->shape) : nullptr;
}

}  // namespace

size_t sink_permutes(Graph& graph) {
  const size_t sunk = Rewriter::run(graph, sink);
  return sunk + Rewriter::run(graph, as_reshape);
}

}  // namespace xg::passes
