// Models that score their input, such as for perplexity or for anomalies, end in a loss.

#include "graph/compose/losses.h"

#include <numbers>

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

Value likelihood_loss(Call& c, Value logarithms, double share = 1, Value addend = nullptr) {
  const Value weights = c["weight"].given() ? c["weight"].as(logarithms->dtype) : nullptr;
  return negative_likelihood(c, logarithms, c["target"].as(DType::kI64), weights,
                             c["ignore_index"].as(DType::kI64, -100),
                             static_cast<LossTotal>(c["reduction"].integer(kMean)), share, addend);
}

Value cross_entropy(Call& c) {
  const Value x = c.self().floats();
  const int axis = x->rank() > 1 ? 1 : 0;
  const Value logarithms = normalized(c, graph::NormalizeOp::kLogSoftmax, x, axis);
  const double smoothing = c["label_smoothing"].real(0);
  const Value weights = c["weight"].given() ? c.along_axis(c["weight"].as(x->dtype), axis, x->rank()) : like(c, x, 1);
  const auto entropy = [&](Value shares) {
    return c.unary(Fn::kNegate, c.reduce(ReduceOp::kSum, c.mul(c.mul(logarithms, shares), weights), {axis}));
  };
  const Value even = c.div(like(c, x, smoothing), c.size_value(x->shape.at(axis), x->dtype));
  if (!is_float(c["target"].logical_dtype())) {
    return likelihood_loss(c, logarithms, 1 - smoothing, smoothing != 0 ? entropy(even) : nullptr);
  }
  c.ignore({"ignore_index"});
  return reduced_loss(c, c.squeeze(entropy(c.add(times(c, c["target"].as(x->dtype), 1 - smoothing), even)), {axis}));
}

Value loss_operand(Call& c, size_t position) { return c.at(position).as(c.result_dtype()); }
Value hinge(Call& c, Value x) { return c.clamp(x, 0, kInfinity); }

// `if_alike` where the target is 1, `if_unlike` where it is -1, and both where it is neither, unless `is_exclusive`.
Value by_target(Call& c, Value if_alike, Value if_unlike, bool is_exclusive) {
  const Value target = c["target"].as(if_alike->dtype);
  const auto part = [&](double sign, Value loss) {
    return c.where(is_exclusive ? equals_number(c, target, sign) : c.binary(Fn::kNotEqual, target, -sign), loss,
                   like(c, loss, 0));
  };
  return reduced_loss(c, c.add(part(1, if_alike), part(-1, if_unlike)));
}

Value cosine_embedding(Call& c) {
  const auto dot = [&](size_t first, size_t second) {
    const Value terms = c.mul(loss_operand(c, first), loss_operand(c, second));
    return c.reduce(ReduceOp::kSum, terms, {c["target"].alias().rank()}, false);
  };
  const Value cosine =
      c.div(dot(0, 1), c.unary(Fn::kSqrt, c.mul(plus(c, dot(0, 0), 1e-12), plus(c, dot(1, 1), 1e-12))));
  return by_target(c, c.sub(like(c, cosine, 1), cosine), hinge(c, plus(c, cosine, -c["margin"].real(0))), true);
}

Value hinge_embedding(Call& c) {
  const Value x = loss_operand(c, 0);
  return by_target(c, x, hinge(c, c.sub(c["margin"].as(x->dtype, 1), x)), false);
}

Value divergence(Call& c) {
  const Value x = loss_operand(c, 0);
  const Value target = loss_operand(c, 1);
  if (c["log_target"].flag()) return reduced_loss(c, c.mul(c.unary(Fn::kExp, target), c.sub(target, x)));
  const Value own = c.where(equals_number(c, target, 0), target, c.mul(target, c.unary(Fn::kLog, target)));
  return reduced_loss(c, c.sub(own, c.mul(target, x)));
}

Value margin_ranking(Call& c) {
  const Value lead = c.mul(loss_operand(c, 2), c.sub(loss_operand(c, 0), loss_operand(c, 1)));
  return reduced_loss(c, hinge(c, c.sub(c["margin"].as(lead->dtype, 0), lead)));
}

// Of one row, or of each.
Value class_margins(Call& c, Value margins, Value x) {
  const Value losses = c.div(c.reduce(ReduceOp::kSum, margins, axis_range(1, margins->rank()), false),
                             c.size_value(x->shape[1], x->dtype));
  return c.reshape(reduced_loss(c, losses), c.result_shape());
}

Value multi_margin(Call& c) {
  const Value x = c.with_rank(loss_operand(c, 0), 2);
  const Value target = c.reshape(c["target"].as(DType::kI64), {x->shape[0], 1});
  Value margins = hinge(c, c.add(c.sub(c["margin"].as(x->dtype, 1), c.gather(x, 1, target)), x));
  if (c["p"].real(1) == 2) margins = c.unary(Fn::kSquare, margins);
  if (c["weight"].given()) margins = c.mul(margins, c.take(c.with_rank(c["weight"].as(x->dtype), 1), 0, target));
  return class_margins(c, c.where(c.binary(Fn::kEqual, c.iota(x->shape[1]), target), like(c, x, 0), margins), x);
}

// A row's targets end at its first negative one.
Value multilabel_margin(Call& c) {
  const Value x = c.with_rank(loss_operand(c, 0), 2);
  const Value given = c.with_rank(c["target"].as(DType::kI64), 2);
  const Value counts = c.binary(Fn::kLessEqual, c.integer(0), c.make(graph::Scan{ReduceOp::kMinimum, 1}, {given}));
  const Value target = c.where(counts, given, c.integer(0));
  const Value marks = c.make(graph::Scatter{1, graph::ScatterMode::kAdd},
                             {c.full(x->shape, 0, DType::kI64), target, c.cast(counts, DType::kI64)});
  const Value margins = hinge(c, plus(c, c.sub(c.unsqueeze(x, 1), c.unsqueeze(c.gather(x, 1, target), 2)), 1));
  const Value is_pair = c.binary(Fn::kAnd, c.unsqueeze(counts, 2), c.unsqueeze(equals_number(c, marks, 0), 1));
  return class_margins(c, c.where(is_pair, margins, like(c, x, 0)), x);
}

Value poisson_likelihood(Call& c) {
  const Value x = loss_operand(c, 0);
  const Value target = loss_operand(c, 1);
  const Value logarithm = c.unary(Fn::kLog, plus(c, x, c["eps"].real()));
  const Value loss =
      c["log_input"].flag() ? c.sub(c.unary(Fn::kExp, x), c.mul(target, x)) : c.sub(x, c.mul(target, logarithm));
  if (!c["full"].flag()) return reduced_loss(c, loss);
  const Value stirling = c.add(c.sub(c.mul(target, c.unary(Fn::kLog, target)), target),
                               times(c, c.unary(Fn::kLog, times(c, target, 2 * std::numbers::pi)), 0.5));
  return reduced_loss(c, c.add(loss, c.where(c.binary(Fn::kLessEqual, target, 1.0), like(c, x, 0), stirling)));
}

Value soft_margin(Call& c) {
  const Value agreement = c.mul(loss_operand(c, 0), loss_operand(c, 1));
  return reduced_loss(c, c.unary(Fn::kLog1p, c.unary(Fn::kExp, c.unary(Fn::kNegate, agreement))));
}

Value triplet_margin(Call& c) {
  const auto apart = [&](size_t first, size_t second) {
    const Value difference = plus(c, c.sub(loss_operand(c, first), loss_operand(c, second)), c["eps"].real(1e-6));
    const Axes last = {difference->rank() - 1};
    return c.squeeze(vector_norm(c, difference, c["p"].real(2), last), last);
  };
  const Value far = c["swap"].flag() ? c.binary(Fn::kMinimum, apart(0, 2), apart(1, 2)) : apart(0, 2);
  return reduced_loss(c, hinge(c, c.sub(plus(c, apart(0, 1), c["margin"].real(1)), far)));
}

constexpr Row kLossRows[] = {
    {"mse_loss", [](Call& c) { return reduced_loss(c, c.unary(Fn::kSquare, error(c))); }},
    {"l1_loss", [](Call& c) { return rounded_error(c, 0, 1); }},
    {"smooth_l1_loss", [](Call& c) { return rounded_error(c, c["beta"].real(1), 1); }},
    {"huber_loss", [](Call& c) { return rounded_error(c, c["delta"].real(1), c["delta"].real(1)); }},
    {"binary_cross_entropy", binary_cross_entropy},
    {"binary_cross_entropy_with_logits", binary_cross_entropy_with_logits},
    {"nll_loss nll_loss_nd nll_loss_forward nll_loss2d nll_loss2d_forward",
     [](Call& c) { return likelihood_loss(c, c.self().floating()); }},
    {"cross_entropy_loss", cross_entropy},
    {"cosine_embedding_loss", cosine_embedding},
    {"hinge_embedding_loss", hinge_embedding},
    {"kl_div", divergence},
    {"margin_ranking_loss", margin_ranking},
    {"multi_margin_loss", multi_margin},
    {"multilabel_margin_loss multilabel_margin_loss_forward", multilabel_margin},
    {"poisson_nll_loss", poisson_likelihood},
    {"soft_margin_loss", soft_margin},
    {"triplet_margin_loss", triplet_margin},
};

}  // namespace

Family loss_family() { return {"Losses", kLossRows}; }

}  // namespace xg::importers::pt2
