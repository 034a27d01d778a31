#include "graph/compose/attention.h"

#include <cmath>

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {

Value split_heads(const Builder& b, Value x, const Size& heads) {
  XG_REQUIRE(x->rank() == 3, "shape ", text(x->shape), " should have 3 axes");
  return b.transpose(b.reshape(x, spliced(x->shape, 2, 3, {heads, floor_divide(x->shape[2], heads)})), 1, 2);
}

Value merge_heads(const Builder& b, Value x) { return merge_axes(b, b.transpose(x, 1, 2), 2, 4); }

Value repeat_heads(const Builder& b, Value x, const Size& heads) {
  return repeated(b, x, 1, floor_divide(heads, x->shape.at(1)), true);
}

double default_scale(Value query) { return 1 / std::sqrt(static_cast<double>(query->shape.back().value())); }

Value both_masks(const Builder& b, Value first, Value second) {
  if (first == nullptr || second == nullptr) return first != nullptr ? first : second;
  if (first->dtype == second->dtype) return b.binary(is_float(first->dtype) ? Fn::kAdd : Fn::kAnd, first, second);
  if (first->dtype != DType::kBool) std::swap(first, second);
  return b.where(first, second, like(b, second, -kInfinity));
}

Value window_mask(const Builder& b, const Size& queries, const Size& keys, Value first_place, int64_t behind,
                  int64_t ahead) {
  const Value offsets = b.sub(b.iota(keys, 3, 4), b.add(b.iota(queries, 2, 4), first_place));
  return both_masks(b, behind >= 0 ? b.binary(Fn::kLessEqual, b.integer(-behind), offsets) : nullptr,
                    ahead >= 0 ? b.binary(Fn::kLessEqual, offsets, b.integer(ahead)) : nullptr);
}

Value attention_scores(const Builder& b, Value query, Value key, Value mask, const Attention& op) {
  Value scores = times(b, b.matmul(query, b.transpose(repeat_heads(b, key, query->shape.at(1)), 2, 3)), op.scale);
  if (op.soft_cap != 0) scores = times(b, b.unary(Fn::kTanh, times(b, scores, 1.0 / op.soft_cap)), op.soft_cap);
  scores = both_masks(b, scores, mask);
  return op.causal ? both_masks(b, scores, window_mask(b, query->shape[2], key->shape[2], b.integer(0), -1, 0))
                   : scores;
}

Value attended(const Builder& b, Value query, Value key, Value value, Value mask, const Attention& op) {
  if (query->dtype != DType::kF64) return b.make(op, {query, key, value, mask});
  if (!op.sinks.empty()) refuse("attention in float64 can have no sinks");
  const Value weights = safe_softmax(b, attention_scores(b, query, key, mask, op), 3);
  return b.matmul(weights, repeat_heads(b, value, query->shape[1]));
}

Value rotated(const Builder& b, Value x, Value cos, Value sin, bool interleaved) {
  const int last = x->rank() - 1;
  const Size turned = cos->shape.at(last) * 2;
  const auto doubled = [&](Value angles) { return repeated(b, angles, last, 2, interleaved); };
  const Value front = b.make(Rope{interleaved}, {b.slice(x, last, 0, turned), doubled(cos), doubled(sin)});
  return b.concat({front, b.slice(x, last, turned, x->shape[last] - turned)}, last);
}

}  // namespace xg::graph::compose
