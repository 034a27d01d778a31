// Small constants are computed now, so that other passes can read them. Large ones stay expressions, and are computed
// as they are written. Dead and repeated nodes need no pass: the graph never holds them.

#include <algorithm>

#include "base/error.h"
#include "graph/reference/interpreter.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kMostBytes = 1 << 15;

// A constant, or a repetition of one.
bool is_known(Value value) {
  while (value->is_view()) value = value->input(0);
  return value->is<Constant>();
}

bool costs_nothing(Value node) {
  if (!node->is_view() || !node->input(0)->is<Constant>() || node->is<Unfold>()) return false;
  return !node->is<Reshape>() || node->input(0)->as<Constant>()->tensor.is_dense();
}

// A weight's Dequantize says how it is stored, so it stays. That of a vector or a scalar says nothing of use, unless
// it is 8-bit and so may be an operand of quantized arithmetic.
bool must_stay(Value node) {
  return node->is<Constant>() || node->is<Broadcast>() || node->is<PackInt4>() ||
         (node->is<Dequantize>() && (node->rank() > 1 || size_of(node->input(0)->dtype) == 1));
}

Value fold_constant(Rewriter& r, Value node) {
  if (!node->is_constant || must_stay(node)) return nullptr;
  const auto is_small = [](Value value) { return example_bytes(value) <= kMostBytes; };
  if (!costs_nothing(node) &&
      !(is_small(node) && std::ranges::all_of(node->inputs, is_known) && std::ranges::all_of(node->inputs, is_small))) {
    return nullptr;
  }
  try {
    return r.make(Constant{evaluate_constant(node), is_learned(node)});
  } catch (const Error& error) {
    refuse("the model fails for every input: ", error.what());
  }
}

}  // namespace

size_t fold_constants(Graph& graph) { return Rewriter::run(graph, fold_constant); }

}  // namespace xg::passes
