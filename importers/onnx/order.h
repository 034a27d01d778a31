#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "importers/onnx/model.h"

namespace xg::importers::onnx {

// What a graph's outputs need. ONNX asks for sorted nodes, but not every writer sorts them.
struct Order {
  std::vector<const StoredNode*> nodes;       // Each after those that it reads.
  std::unordered_set<std::string_view> used;  // The names that they read, in their subgraphs too, and the outputs.
};

Order order_of(const StoredGraph& graph);

}  // namespace xg::importers::onnx
