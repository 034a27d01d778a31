// A narrow cache is widened after its views, where attention's kernel does that for the rows that it reads.

#include "graph/caches.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {

size_t widen_caches_late(graph::Graph& graph) {
  return graph::Rewriter::run(graph, [](graph::Rewriter& r, graph::Value node) -> graph::Value {
    if (!node->is_view()) return nullptr;
    const graph::StoredRows whole = stored_rows(node->input(0));
    const auto part = whole.data == node->input(0) ? std::nullopt : whole.viewed_like(r, node);
    return part ? part->widened(r) : nullptr;
  });
}

}  // namespace xg::passes
