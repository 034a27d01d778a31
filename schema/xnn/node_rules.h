#pragma once

// The validator's rules for single nodes.

#include "base/status.h"
#include "schema/xnn/checked_graph.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {

using enum XNNDatatype;

// Reads a node's table. Its inputs and outputs are left as ids.
Result<Node> decode_node(const XNode& source, uint32_t position);

// Checks the datatypes, attributes and weights of a node whose ids have become indices.
Status check_node(const CheckedGraph& graph, const Node& node);

}  // namespace xg::xnn
