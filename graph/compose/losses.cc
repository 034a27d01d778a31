#include "graph/compose/losses.h"

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {

Value negative_likelihood(const Builder& b, Value logarithms, Value classes, Value weights, Value ignored,
                          LossTotal total, double share, Value addend) {
  XG_REQUIRE(logarithms->rank() > 0, "its input has no axis of classes");
  const int axis = logarithms->rank() > 1 ? 1 : 0;
  const Value target = b.reshape(classes, with_size(logarithms->shape, axis, 1));
  const Value counts = b.binary(Fn::kNotEqual, target, ignored);
  const Value index = b.where(counts, target, b.integer(0));
  const Value zero = like(b, logarithms, 0);
  const Value weight = weights != nullptr ? b.take(weights, 0, index) : like(b, zero, 1);
  const Value own = b.mul(times(b, b.gather(logarithms, axis, index), -share), weight);
  const Value losses = b.where(counts, plus_optional(b, own, addend), zero);
  const auto sum = [&](Value x) { return b.reduce(ReduceOp::kSum, x, axis_range(0, x->rank()), false); };
  if (total == LossTotal::kNone) return b.squeeze(losses, {axis});
  return total == LossTotal::kSum ? sum(losses) : b.div(sum(losses), sum(b.where(counts, weight, zero)));
}

}  // namespace xg::graph::compose
