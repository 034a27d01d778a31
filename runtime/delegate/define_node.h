#pragma once

#include <xnnpack.h>

#include <array>
#include <cstdint>

#include "schema/xnn/checked_graph.h"

namespace xg::runtime {

// A node's values in an XNNPACK subgraph.
struct NodeIds {
  std::array<uint32_t, 5> inputs{xnn::kNoId, xnn::kNoId, xnn::kNoId, xnn::kNoId, xnn::kNoId};
  uint32_t output = xnn::kNoId;
  uint32_t index_output = xnn::kNoId;
};

// Adds a validated node whose first input has this rank. Binary nodes and means get no bounds.
xnn_status define_node(xnn_subgraph_t subgraph, const xnn::Node& node, const NodeIds& ids, size_t rank);

}  // namespace xg::runtime
