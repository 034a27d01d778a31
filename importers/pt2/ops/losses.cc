// Models that score their input, such as for perplexity or for anomalies, end in a loss.

#include "graph/compose/arithmetic.h"
#include "graph/compose/norms.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

enum Reduction : uint8_t { kNone, kMean, kSum };  // PyTorch's numbers.

Value total(Call& c, ReduceOp op, Value x) { return c.reduce(op, x, axis_range(0, x->rank()), false); }

Value reduced_loss(Call& c, Value losses) {
  const int64_t how = c["reduction"].integer(kMean);
  return how == kNone ? losses : total(c, how == kMean ? ReduceOp::kMean : ReduceOp::kSum, losses);
}

Value weighted(Call& c, Value losses) { return reduced_loss(c, scaled_by(c, losses, c["weight"])); }

Value error(Call& c) { return c.sub(c.self().as(c.result_dtype()), c["target"].as(c.result_dtype())); }

// Quadratic up to `bend`, and from there on linear with this slope.
Value rounded_error(Call& c, double bend, double slope) {
  const Value size = c.unary(Fn::kAbs, error(c));
  if (bend == 0) return reduced_loss(c, size);
  const Value inner = times(c, c.unary(Fn::kSquare, size), 0.5 * slope / bend);
  return reduced_loss(c, c.where(c.binary(Fn::kLess, size, bend), inner, times(c, plus(c, size, -0.5 * bend), slope)));
}

Value binary_entropy(Call& c, Value log_true, Value log_false) {
  const Value target = c["target"].as(log_true->dtype);
  return weighted(c,
                  c.sub(c.mul(plus(c, target, -1), log_false), c.mul(target, scaled_by(c, log_true, c["pos_weight"]))));
}

Value binary_cross_entropy(Call& c) {
  const Value x = c.self().floating();
  const auto bounded = [&](Value logarithm) { return c.clamp(logarithm, -100, kInfinity); };
  return binary_entropy(c, bounded(c.unary(Fn::kLog, x)), bounded(c.unary(Fn::kLog1p, c.unary(Fn::kNegate, x))));
}

Value binary_cross_entropy_with_logits(Call& c) {
  const Value x = c.self().floating();
  return binary_entropy(c, log_sigmoid(c, x), log_sigmoid(c, c.unary(Fn::kNegate, x)));
}

Value negative_likelihood(Call& c, Value logarithms) {
  const int axis = logarithms->rank() > 1 ? 1 : 0;
  const Value target = c.reshape(c["target"].as(DType::kI64), with_size(logarithms->shape, axis, 1));
  const Value counts = c.binary(Fn::kNotEqual, target, c["ignore_index"].as(DType::kI64, -100));
  const Value index = c.as_index(c.where(counts, target, c.integer(0)));
  const Value zero = like(c, logarithms, 0);
  const Value weight = c["weight"].given() ? c.take(c["weight"].as(zero->dtype), 0, index) : like(c, zero, 1);
  const Value losses = c.where(counts, c.mul(c.unary(Fn::kNegate, c.gather(logarithms, axis, index)), weight), zero);
  if (c["reduction"].integer(kMean) != kMean) return reduced_loss(c, c.squeeze(losses, {axis}));
  return c.div(total(c, ReduceOp::kSum, losses), total(c, ReduceOp::kSum, c.where(counts, weight, zero)));
}

Value cross_entropy(Call& c) {
  if (c["label_smoothing"].real(0) != 0 || is_float(c["target"].logical_dtype())) {
    refuse("only class indices without smoothing are supported as targets; run_decompositions() replaces the rest");
  }
  const Value x = c.self().floats();
  return negative_likelihood(c, normalized(c, graph::NormalizeOp::kLogSoftmax, x, x->rank() > 1 ? 1 : 0));
}

constexpr Row kLossRows[] = {
    {"mse_loss", [](Call& c) { return reduced_loss(c, c.unary(Fn::kSquare, error(c))); }},
    {"l1_loss", [](Call& c) { return rounded_error(c, 0, 1); }},
    {"smooth_l1_loss", [](Call& c) { return rounded_error(c, c["beta"].real(1), 1); }},
    {"huber_loss", [](Call& c) { return rounded_error(c, c["delta"].real(1), c["delta"].real(1)); }},
    {"binary_cross_entropy", binary_cross_entropy},
    {"binary_cross_entropy_with_logits", binary_cross_entropy_with_logits},
    {"nll_loss nll_loss_nd nll_loss_forward nll_loss2d nll_loss2d_forward",
     [](Call& c) { return negative_likelihood(c, c.self().floating()); }},
    {"cross_entropy_loss", cross_entropy},
};

}  // namespace

Family loss_family() { return {"Losses", kLossRows}; }

}  // namespace xg::importers::pt2
