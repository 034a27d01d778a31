// Finds x * cos + rotate(x) * sin, where rotate swaps the halves of the last axis, or its neighbours.

#include "graph/rewriter.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace xg::passes {
namespace {

using namespace graph;

bool is_half_of(Value part, Value x, const Size& start, int64_t step) {
  const int last = x->rank() - 1;
  const auto* slice = part->as<Slice>();
  return slice != nullptr && part->input(0) == x && slice->axis == last && slice->start == start &&
         slice->step == step && slice->length * 2 == x->shape[last];
}

Value without_reshape(Value value) { return value->is<Reshape>() ? value->input(0) : value; }

// Which rotation of x this is, if any.
std::optional<Rope> rotation(Value rotated, Value x) {
  const Value joined = without_reshape(rotated);
  const auto* concat = joined->as<Concat>();
  if (concat == nullptr || joined->inputs.size() != 2 || concat->axis != joined->rank() - 1) return std::nullopt;
  const Value negated = without_reshape(joined->input(0));
  if (rotated->shape != x->shape || !negated->is(Fn::kNegate)) return std::nullopt;
  const Value first = negated->input(0);
  const Value second = without_reshape(joined->input(1));
  if (joined->shape == x->shape && is_half_of(second, x, 0, 1) && is_half_of(first, x, second->shape.back(), 1)) {
    return Rope{false};
  }
  if (joined->shape.back() == 2 && is_half_of(second, x, 0, 2) && is_half_of(first, x, 1, 2)) return Rope{true};
  return std::nullopt;
}

Value find_rope(Rewriter& r, Value node) {
  if (!node->is(Fn::kAdd) || node->dtype != DType::kF32 || !node->input(0)->is(Fn::kMultiply) ||
      !node->input(1)->is(Fn::kMultiply)) {
    return nullptr;
  }
  return either_way(node, [&](Value straight, Value crossed) {
    return either_way(straight, [&](Value x, Value cos) {
      return either_way(crossed, [&](Value rotated, Value sin) -> Value {
        const std::optional<Rope> op = x->shape == node->shape ? rotation(rotated, x) : std::nullopt;
        return op ? r.make(*op, {x, cos, sin}) : nullptr;
      });
    });
  });
}

}  // namespace

size_t recognize_rope(Graph& graph) { return Rewriter::run(graph, find_rope); }

}  // namespace xg::passes
