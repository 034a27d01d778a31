// A 16-bit model that writes its attention out rounds the scores between the two products. Over a cache that is left
// out, as it is in scaled_dot_product_attention, so that the attention can be recognised and need not read unfilled
// slots.

#include <unordered_set>

#include "graph/caches.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

bool is_rounding(Value node) {
  return node->is<Cast>() && node->input(0)->is<Cast>() && is_half(node->input(0)->dtype) &&
         node->input(0)->input(0)->dtype == node->dtype;
}

// The roundings from a product with cached keys, through a softmax, to these weights. None if there is no such way.
Values roundings_before(Value weights) {
  Values roundings;
  bool has_softmax = false;
  bool has_keys = false;
  std::unordered_set<Value> seen;
  for (Values pending = {weights}; !pending.empty();) {
    const Value node = pending.back();
    pending.pop_back();
    const bool is_scores = is_float(node->dtype) && node->rank() == weights->rank() &&
                           std::equal(node->shape.begin(), node->shape.end() - 1, weights->shape.begin());
    if (!is_scores || node->is<Linear>() || !seen.insert(node).second) continue;
    has_softmax = has_softmax || node->is<Normalize>();
    has_keys = has_keys || (node->is<MatMul>() && state_behind(node->input(1)) != nullptr);
    if (is_rounding(node)) roundings.push_back(node);
    if (!node->is<MatMul>()) pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
  }
  return has_softmax && has_keys ? roundings : Values();
}

}  // namespace

size_t unround_attention(Graph& graph) {
  std::unordered_set<Value> dropped;
  for (const Value node : graph.live_nodes()) {
    if (!node->is<MatMul>() || state_behind(node->input(1)) == nullptr) continue;
    for (const Value rounding : roundings_before(node->input(0))) dropped.insert(rounding);
  }
  if (dropped.empty()) return 0;
  graph.note("attention over a cache is computed in float32, without rounding its scores to 16 bits");
  return Rewriter::run(graph, [&](Rewriter& r, Value) {
    return dropped.contains(r.original()) ? r.rewritten(r.original()->input(0)->input(0)) : nullptr;
  });
}

}  // namespace xg::passes
