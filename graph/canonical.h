#pragma once

#include "graph/graph.h"

namespace xg::graph {

// A simpler value that equals `node`, which is not yet in the graph; or null. Thanks to this, no pass has to look
// through views that do nothing, or through two views of one kind.
Value canonical_form(Graph& graph, const Node& node);

}  // namespace xg::graph
