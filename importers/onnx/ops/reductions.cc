#include "graph/compose/control.h"
#include "graph/compose/losses.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/shapes.h"
#include "graph/compose/special.h"
#include "importers/onnx/ops/axes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

using Reducer = Value (*)(const Builder& b, Value x, const Axes& axes);  // It keeps the axes.

Value sum_over(const Builder& b, Value x, const Axes& axes) { return b.reduce(ReduceOp::kSum, x, axes); }

Value product_over(const Builder& b, Value x, const Axes& axes) { return b.reduce(ReduceOp::kProduct, x, axes); }

Value mean_over(const Builder& b, Value x, const Axes& axes) {
  if (is_float(x->dtype)) return b.reduce(ReduceOp::kMean, x, axes);
  return b.div(sum_over(b, x, axes), b.size_value(element_count(graph::permuted(x->shape, axes)), x->dtype));
}

// Of no elements, it is the other end of the dtype's range.
template <ReduceOp op>
Value extreme_over(const Builder& b, Value x, const Axes& axes) {
  Shape more(x->rank(), 0);
  for (const int axis : axes) more[axis] = 1 - minimum(x->shape[axis], 1);
  const Value fill = op == ReduceOp::kMaximum ? lowest_value(b, x->dtype) : highest_value(b, x->dtype);
  return b.reduce(op, pad_or_cut(b, x, Shape(x->rank(), 0), more, fill), axes);
}

template <Reducer reducer>
Value in_floats(const Builder& b, Value x, const Axes& axes) {
  return b.cast(reducer(b, is_float(x->dtype) ? x : b.cast(x, DType::kF64), axes), x->dtype);
}

Value l1_over(const Builder& b, Value x, const Axes& axes) { return vector_norm(b, x, 1, axes); }
Value l2_over(const Builder& b, Value x, const Axes& axes) { return vector_norm(b, x, 2, axes); }
Value squares_over(const Builder& b, Value x, const Axes& axes) { return sum_over(b, b.unary(Fn::kSquare, x), axes); }
Value log_sum_over(const Builder& b, Value x, const Axes& axes) { return b.unary(Fn::kLog, sum_over(b, x, axes)); }
Value log_sum_exp_over(const Builder& b, Value x, const Axes& axes) {
  return log_sum_exp(b, x, extreme_over<ReduceOp::kMaximum>(b, x, axes), axes);
}

// With axes that come with the call, each is split in two. One part has all of its size, and the inner one is reduced.
Value reduce_marked(Call& c, Reducer reducer, Value x, Value marks) {
  Shape split;
  Axes inner;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Size is_reduced = c.size(c.select(marks, 0, axis), 1);
    const Size rest = x->shape[axis] - 1;
    split.insert(split.end(), {1 + rest * (1 - is_reduced), 1 + rest * is_reduced});
    inner.push_back(2 * axis + 1);
  }
  return c.squeeze(reducer(c, c.reshape(x, split), inner), inner);
}

template <Reducer reducer>
Value reduction(Call& c) {
  const Value x = c.at(0);
  Value axes = c.listed("axes", 1);
  const bool keeps = c["keepdims"].flag(true);
  const bool spares = c["noop_with_empty_axes"].flag();
  if (axes == nullptr || axes->shape[0] == 0) axes = c.iota(spares ? 0 : x->rank());
  const std::optional<Dims> known = c.fixed(axes);
  const Value reduced = known ? reducer(c, x, wrap_axes(*known, x->rank()))
                              : reduce_marked(c, reducer, x, axis_marks(c, axes, x->rank()));
  return keeps ? reduced : c.reshape(reduced, without_axes(c, x->shape, axes));
}

template <ReduceOp op>
Datum position_of(Call& c) {
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const bool keeps = c["keepdims"].flag(true);
  if (!c["select_last_index"].flag()) return typed(c.reduce(op, x, {axis}, keeps));
  return typed(c.sub(c.size_value(x->shape[axis] - 1), c.reduce(op, c.flip(x, axis), {axis}, keeps)));
}

template <ReduceOp op>
Value running(Call& c) {
  const AxisView view(c, c.at(0)->shape, c.at(1));
  const int axis = view.axis();
  const auto turned = [&](Value x) { return c["reverse"].flag() ? c.flip(x, axis) : x; };
  Value x = turned(view.of(c.at(0)));
  if (c["exclusive"].flag()) {
    const Shape none(x->rank(), 0);
    x = c.slice(c.pad(x, with_size(none, axis, 1), none, op == ReduceOp::kSum ? 0 : 1), axis, 0, x->shape[axis]);
  }
  return view.restored(turned(c.make(graph::Scan{op, axis}, {x})));
}

Value running_log_sum_exp(Call& c) {
  const Value x = c.at(0);
  const int axis = c["axis"].axis(x->rank(), 0);
  const Value nothing = c.full(spliced(x->shape, axis, axis + 1, {}), -kInfinity, x->dtype);
  const Values results = scan(c, x->shape[axis], {nothing}, [&](Value index, const Values& total) {
    const Value next = log_add_exp(c, total[0], row_at(c, x, axis, index));
    return Iteration{{next}, {next}};
  });
  return c.move_axis(results[1], 0, axis);
}

Value likelihood_loss(Call& c, Value logarithms) {
  const std::string_view how = c["reduction"].choice({"mean", "sum", "none"});
  const Value ignored = c.integer(c["ignore_index"].integer(INT64_MIN));
  return negative_likelihood(c, logarithms, c.cast(c.at(1), DType::kI64), c.optional(2), ignored,
                             how == "mean"  ? LossTotal::kMean
                             : how == "sum" ? LossTotal::kSum
                                            : LossTotal::kNone);
}

Values cross_entropy(Call& c) {
  const Value logarithms = normalized(c, NormalizeOp::kLogSoftmax, c.at(0), wrap_axis(1, c.at(0)->rank()));
  return {likelihood_loss(c, logarithms), logarithms};
}

constexpr Row kReductionRows[] = {
    {"ReduceSum", reduction<sum_over>},
    {"ReduceMean", reduction<mean_over>},
    {"ReduceProd", reduction<product_over>},
    {"ReduceMax", reduction<extreme_over<ReduceOp::kMaximum>>},
    {"ReduceMin", reduction<extreme_over<ReduceOp::kMinimum>>},
    {"ReduceL1", reduction<l1_over>},
    {"ReduceL2", reduction<in_floats<l2_over>>},
    {"ReduceSumSquare", reduction<squares_over>},
    {"ReduceLogSum", reduction<in_floats<log_sum_over>>},
    {"ReduceLogSumExp", reduction<in_floats<log_sum_exp_over>>},
    {"ArgMax", position_of<ReduceOp::kArgMax>},
    {"ArgMin", position_of<ReduceOp::kArgMin>},
    {"CumSum", running<ReduceOp::kSum>},
    {"CumProd", running<ReduceOp::kProduct>},
    {"LogCumSumExp", running_log_sum_exp},
    {"NegativeLogLikelihoodLoss", [](Call& c) { return likelihood_loss(c, c.at(0)); }},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
};

}  // namespace

Family reduction_family() { return {"Reductions, running totals and losses", kReductionRows}; }

}  // namespace xg::importers::onnx
