#include "graph/axis_flow.h"

#include <algorithm>

#include "graph/queries.h"

namespace xg::graph {
namespace {

// Operands that have the axis follow it, and those that broadcast along it are needed whole.
std::optional<Axes> broadcast_axes(const Node& node, int axis) {
  Axes axes;
  for (const Value operand : node.inputs) {
    const bool follows = operand->rank() > 0 && operand->shape[axis] != 1;
    if (follows && operand->shape[axis] != node.shape[axis]) return std::nullopt;
    axes.push_back(follows ? axis : kWholeOperand);
  }
  return axes;
}

std::optional<Axes> only(const Node& node, size_t operand, int axis) {
  Axes axes(node.inputs.size(), kWholeOperand);
  axes[operand] = axis;
  return axes;
}

// An axis survives a reshape if its size stays, and so does the count of elements before it.
std::optional<Axes> reshaped_axis(const Node& node, int axis) {
  const Shape& from = node.input(0)->shape;
  const Size before = element_count({node.shape.begin(), node.shape.begin() + axis});
  Size passed = 1;
  for (int source = 0; source < std::ssize(from); passed = passed * from[source++]) {
    if (passed == before && from[source] == node.shape[axis]) return Axes{source};
  }
  return std::nullopt;
}

// The axis along which an op mixes or moves elements, if it has just one.
std::optional<int> working_axis(const Node& node) {
  if (node.is<PackInt4>() || node.is<Rope>()) return node.rank() - 1;
  return std::visit(
      [](const auto& op) -> std::optional<int> {
        if constexpr (requires { op.axis; }) return op.axis;
        return std::nullopt;
      },
      node.op);
}

}  // namespace

std::optional<Axes> operand_axes(const Node& node, int axis) {
  const int last = node.rank() - 1;
  if (node.is<Reshape>()) return reshaped_axis(node, axis);
  if (const auto* permute = node.as<Permute>()) return Axes{permute->order[axis]};
  if (node.is<Linear>()) return axis != last ? only(node, 0, axis) : std::nullopt;
  if (const auto* attention = node.as<Attention>()) {
    std::optional<Axes> axes = axis == 2 && !attention->causal ? only(node, 0, axis) : std::nullopt;
    const Value mask = node.optional_input(3);
    if (axes && mask != nullptr && mask->rank() > 0 && mask->shape[axis] != 1) axes->back() = axis;
    return axes;
  }
  if (const auto* reduce = node.as<Reduce>()) {
    return std::ranges::count(reduce->axes, axis) == 0 ? only(node, 0, axis) : std::nullopt;
  }
  if (node.is<ChooseQParams>()) {
    return node.shape[axis] == node.input(0)->shape[axis] ? only(node, 0, axis) : std::nullopt;
  }
  if (is_pointwise(&node) || node.is<Broadcast>() || node.is<Quantize>() || node.is<Dequantize>()) {
    return broadcast_axes(node, axis);
  }
  const std::optional<int> working = working_axis(node);
  if (!working || *working == axis || node.is<Unfold>() || node.is<Scatter>()) return std::nullopt;
  return node.is<Normalize>() ? only(node, 0, axis) : broadcast_axes(node, axis);
}

Op op_for_part(const Node& node, int axis, const Size& length) {
  Op op = node.op;
  if (auto* reshape = std::get_if<Reshape>(&op)) reshape->shape[axis] = length;
  if (auto* broadcast = std::get_if<Broadcast>(&op)) broadcast->shape[axis] = length;
  if (auto* choice = std::get_if<ChooseQParams>(&op)) choice->blocks[axis] = length;
  return op;
}

}  // namespace xg::graph
