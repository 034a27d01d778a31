#pragma once

// Small matchers for the passes that recognise a structure.

#include <optional>

#include "graph/queries.h"

namespace xg::passes {

// Calls `rule(a, b)` for both orders of a node's two operands, until it gives a result.
template <typename Rule>
auto either_way(graph::Value node, const Rule& rule) {
  const auto result = rule(node->input(0), node->input(1));
  return result ? result : rule(node->input(1), node->input(0));
}

// x * factor, with a number for the factor.
struct Scaled {
  graph::Value x;
  double factor;
};

// Peels every multiplication or division by a number off a value. The factor is 1 if there is none.
inline Scaled without_factors(graph::Value value) {
  Scaled scaled = {value, 1};
  for (;;) {
    const graph::Value node = scaled.x;
    if (!node->is(graph::Fn::kMultiply) && !node->is(graph::Fn::kDivide)) return scaled;
    const auto [constant, other] = graph::split_operands(node);
    const std::optional<double> number = constant != nullptr ? graph::uniform_value(constant) : std::nullopt;
    const bool divides = node->is(graph::Fn::kDivide);
    if (!number || other->shape != node->shape || (divides && other != node->input(0))) return scaled;
    scaled = {other, divides ? scaled.factor / *number : scaled.factor * *number};
  }
}

// The operand of a reduction of this kind along just this axis, or null.
inline graph::Value reduced_along(graph::Value value, graph::ReduceOp op, int axis) {
  const auto* reduce = value->as<graph::Reduce>();
  return reduce != nullptr && reduce->op == op && reduce->axes == graph::Axes{axis} ? value->input(0) : nullptr;
}

}  // namespace xg::passes
