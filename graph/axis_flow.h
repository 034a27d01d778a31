#pragma once

// Which part of its operands a node needs in order to compute part of its result. With this, a large constant is
// computed a slab at a time, and rows that nobody reads are never computed.

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

inline constexpr int kWholeOperand = -1;

// For a range of the result's `axis`: on which axis of each operand the same range is needed, or kWholeOperand.
// Nothing if the node cannot be computed in parts along that axis.
std::optional<Axes> operand_axes(const Node& node, int axis);

// The op that computes such a part, `length` long.
Op op_for_part(const Node& node, int axis, const Size& length);

}  // namespace xg::graph
