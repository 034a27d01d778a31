#pragma once

#include "graph/graph.h"

namespace xg::graph {

struct ValueType {
  DType dtype;
  Shape shape;
};

// The result of an op on these operands. Throws if they do not fit it, and adds to the graph a guard for each relation
// between sizes that their ranges do not prove.
ValueType infer_type(Graph& graph, const Op& op, const Values& operands);

}  // namespace xg::graph
