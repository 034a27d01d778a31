#pragma once

#include <span>
#include <vector>

#include "base/status.h"
#include "schema/xnn/checked_graph.h"

namespace xg::xnn {

// One shape for each value, as the graph declares them.
std::vector<Shape> declared_shapes(const CheckedGraph& graph);

// `shapes` has an entry for each value, of which those of the inputs and constants are read and the rest are computed.
// Fails, with kInvalidArgument, on any shape that XNNPACK would overrun, refuse or get wrong.
Status infer_shapes(const CheckedGraph& graph, std::span<Shape> shapes);

// The arithmetic operations of a product at these shapes, or 0 for another node.
double count_operations(const CheckedGraph& graph, const Node& node, std::span<const Shape> shapes);

}  // namespace xg::xnn
