#include <cmath>

#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/products.h"
#include "importers/pt2/ops/slicing.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// The axes that `dim` names. None, or an empty list, means all of them.
Axes reduced_axes(Call& c) {
  const int rank = c.self().alias().rank();
  const Axes axes = c["dim"].axes(rank);
  return axes.empty() ? axis_range(0, rank) : axes;
}

Value finished(Call& c, Value reduced) { return c["keepdim"].flag() ? reduced : c.squeeze(reduced, reduced_axes(c)); }

Value reduced(Call& c, ReduceOp op, Value x, const Axes& axes) {
  if (x->dtype != DType::kBool) return c.reduce(op, x, axes);
  const bool is_or = op == ReduceOp::kSum || op == ReduceOp::kMaximum;
  if (element_count(graph::permuted(x->shape, axes)).lowest() < 1) {
    const Value count = c.reduce(ReduceOp::kSum, c.cast(is_or ? x : c.unary(Fn::kNot, x), DType::kI64), axes);
    return c.binary(is_or ? Fn::kNotEqual : Fn::kEqual, count, 0.0);
  }
  return c.reduce(is_or ? ReduceOp::kMaximum : ReduceOp::kMinimum, x, axes);
}

template <ReduceOp op>
Value reduction(Call& c) {
  return finished(c, reduced(c, op, c.self().as(c.result_dtype()), reduced_axes(c)));
}

// Unlike the others, any and all reduce nothing when given an empty list.
template <ReduceOp op>
Value truth(Call& c) {
  const Value x = c.self().as(DType::kBool);
  const bool is_idle = c["dim"].given() && c["dim"].items().empty();
  c.ignore({"keepdim"});
  return c.cast(is_idle ? x : finished(c, reduced(c, op, x, reduced_axes(c))), c.result_dtype());
}

template <ReduceOp op>
Value position_of(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const Value x = c.self().tensor();
  const Axes axes = reduced_axes(c);
  return finished(c, axes.empty() ? c.integer(0) : c.reduce(op, x, axes));
}

template <ReduceOp extreme, ReduceOp position>
Values extreme_and_position(Call& c) {
  return {reduction<extreme>(c), position_of<position>(c)};
}

Value count_of(Call& c, Value condition) {
  return c.reduce(ReduceOp::kSum, c.cast(condition, DType::kI64), reduced_axes(c));
}

Value sum_without_nan(Call& c) {
  const Value x = c.self().tensor();
  return reduced(c, ReduceOp::kSum, c.cast(c.where(is_nan(c, x), like(c, x, 0), x), c.result_dtype()), reduced_axes(c));
}

Value nanmean(Call& c) {
  const Value x = c.self().tensor();
  return finished(c, c.div(sum_without_nan(c), c.cast(count_of(c, c.binary(Fn::kEqual, x, x)), c.result_dtype())));
}

// The variance or the standard deviation, and the mean.
template <bool takes_root>
Values spread(Call& c) {
  const Value x = c.self().floating();
  const Axes axes = reduced_axes(c);
  const double correction = c["correction"].real(c["unbiased"].flag(true) ? 1 : 0);
  const Value mean = c.reduce(ReduceOp::kMean, x, axes);
  const Value squares = c.unary(Fn::kSquare, c.sub(x, mean));
  const Value count = c.size_value(element_count(graph::permuted(x->shape, axes)), x->dtype);
  const Value variance = correction == 0 ? c.reduce(ReduceOp::kMean, squares, axes)
                                         : c.div(c.reduce(ReduceOp::kSum, squares, axes),
                                                 c.clamp(plus(c, count, -correction), 0, kInfinity));
  return {finished(c, takes_root ? c.unary(Fn::kSqrt, variance) : variance), finished(c, mean)};
}

Value logsumexp(Call& c) {
  const Value x = c.self().floating();
  const Axes axes = reduced_axes(c);
  const Value peak = element_count(x->shape) == Size(0) ? like(c, x, 0) : c.reduce(ReduceOp::kMaximum, x, axes);
  return finished(c, log_sum_exp(c, x, peak, axes));
}

Value norm(Call& c) {
  const Arg order = c.either("ord", "p");
  const bool is_frobenius = order.datum().kind == Datum::Kind::kText && order.text() == "fro";
  return finished(c, vector_norm(c, c.self().as(c.result_dtype()), is_frobenius ? 2 : order.real(2), reduced_axes(c)));
}

Value matrix_norm(Call& c) {
  const Value x = c.self().as(c.result_dtype());
  XG_REQUIRE(x->rank() >= 2, "its operand is no matrix");
  Axes axes = c["dim"].given() ? c["dim"].axes(x->rank()) : axis_range(x->rank() - 2, x->rank());
  XG_REQUIRE(axes.size() == 2, "it needs two axes");
  const Arg order = c["ord"];
  const double p = order.is_literal() ? order.real() : 0;
  Value norms = nullptr;
  if (!order.is_literal() && order.text("fro") == "fro") {
    norms = vector_norm(c, x, 2, axes);
  } else if (std::abs(p) == 1 || std::isinf(p)) {
    if (std::isinf(p)) std::swap(axes[0], axes[1]);
    const ReduceOp extreme = p > 0 ? ReduceOp::kMaximum : ReduceOp::kMinimum;
    const bool is_empty = x->shape[axes[1]] == Size(0);
    norms = c.reduce(is_empty ? ReduceOp::kSum : extreme, vector_norm(c, x, 1, {axes[0]}), {axes[1]});
  } else {
    refuse("this matrix norm needs singular values, which are not supported");
  }
  return c["keepdim"].flag() ? norms : c.squeeze(norms, axes);
}

Value linalg_norm(Call& c) { return c["ord"].given() && reduced_axes(c).size() == 2 ? matrix_norm(c) : norm(c); }

Value cosine_similarity(Call& c) {
  const Shape shape = broadcast_shape(c, {c["x1"].alias().shape(), c["x2"].alias().shape()});
  const int axis = c["dim"].axis(static_cast<int>(shape.size()), 1);
  const Axes axes = shape.empty() ? Axes() : Axes{axis};
  const auto unit = [&](const Arg& operand) {
    const Value x = c.broadcast(operand.as(c.result_dtype()), shape);
    return c.div(x, c.clamp(vector_norm(c, x, 2, axes), c["eps"].real(1e-8), kInfinity));
  };
  return c.reduce(ReduceOp::kSum, c.mul(unit(c["x1"]), unit(c["x2"])), axes, false);
}

Value norm_of_last_axis(Call& c, Value x) {
  const Value norms = vector_norm(c, x, c["p"].real(2), {x->rank() - 1});
  return c["keepdim"].flag() ? norms : c.squeeze(norms, {x->rank() - 1});
}

Value pairwise_distance(Call& c) {
  return norm_of_last_axis(c, plus(c, c.sub(c["x1"].floating(), c["x2"].floating()), c["eps"].real(1e-6)));
}

// Row by row, unless the differences of all pairs are few.
Value all_distances(Call& c, Value a, Value b) {
  constexpr int64_t kMostAtOnce = 1 << 18;
  const int rows = a->rank() - 2;
  const auto between = [&](Value some) {
    return norm_of_last_axis(c, c.sub(c.unsqueeze(some, rows + 1), c.unsqueeze(b, b->rank() - 2)));
  };
  if ((element_count(a->shape) * element_count(part_of(b->shape, 0, b->rank() - 1))).highest() <= kMostAtOnce)
    return between(a);
  const Value stacked = scan(c, a->shape.at(rows), {}, [&](Value index, const Values&) {
    const Value distances = between(c.unsqueeze(row_at(c, a, rows, index), rows));
    return Iteration{{}, {c.squeeze(distances, {distances->rank() - 2})}};
  })[0];
  return c.move_axis(stacked, 0, stacked->rank() - 2);
}

Value cdist(Call& c) {
  enum Mode : uint8_t { kProductIfLarge, kProduct };  // PyTorch's numbers, and its rule for them.
  constexpr int64_t kSmallRows = 25;
  const Value a = c["x1"].floating();
  const Value b = c["x2"].floating();
  const int64_t mode = c["compute_mode"].integer(kProductIfLarge);
  const auto is_large = [](Value x) { return x->shape.at(x->rank() - 2).highest() > kSmallRows; };
  const bool by_product = mode == kProduct || (mode == kProductIfLarge && (is_large(a) || is_large(b)));
  if (!by_product || c["p"].real(2) != 2) return all_distances(c, a, b);
  const auto flipped = [&](Value x) { return c.transpose(x, x->rank() - 2, x->rank() - 1); };
  const auto squares = [&](Value x) { return c.reduce(ReduceOp::kSum, c.unary(Fn::kSquare, x), {x->rank() - 1}); };
  const Value sum = c.add(c.add(squares(a), flipped(squares(b))), times(c, matmul(c, a, flipped(b)), -2));
  return c.unary(Fn::kSqrt, c.clamp(sum, 0, kInfinity));
}

Value renorm(Call& c) {
  const Value x = c.self().floating();
  Axes others = axis_range(0, x->rank());
  std::erase(others, c["dim"].axis(x->rank()));
  const Value norms = vector_norm(c, x, c["p"].real(), others);
  const Value limit = c["maxnorm"].as(x->dtype);
  return c.mul(x, c.where(c.binary(Fn::kLess, limit, norms), c.div(limit, plus(c, norms, 1e-7)), like(c, x, 1)));
}

Value sum_to_size(Call& c) {
  c.ignore({"size"});
  const Value x = c.self().as(c.result_dtype());
  const Shape shape = broadcast_shape(c, {c.result_shape(), Shape(x->rank(), 1)});
  Axes axes = axis_range(0, x->rank());
  std::erase_if(axes, [&](int axis) { return shape.at(axis) != Size(1); });
  return c.reshape(reduced(c, ReduceOp::kSum, x, axes), c.result_shape());
}

Value distance(Call& c) {
  const Value difference = c.sub(c.at(0).as(c.result_dtype()), c.at(1).as(c.result_dtype()));
  return c.reshape(vector_norm(c, difference, c["p"].real(2), axis_range(0, difference->rank())), {});
}

// The part of cdist(x, x) above the diagonal, row by row.
Value pdist(Call& c) {
  const Value x = c.self().floating();
  const int64_t rows = x->shape.at(0).value();
  if (rows > kMaxUnrolledSteps) refuse("it would be unrolled ", rows, " times");
  const Value distances = all_distances(c, x, x);
  Values parts;
  for (int64_t row = 0; row + 1 < rows; ++row)
    parts.push_back(c.slice(c.select(distances, 0, row), 0, row + 1, rows - row - 1));
  return parts.empty() ? c.full({0}, 0, x->dtype) : c.concat(parts, 0);
}

template <ReduceOp op>
Value running(Call& c) {
  const Value x = c.cast(c.self().tensor_of_any_rank(), c.result_dtype());
  return c.make(graph::Scan{op, c["dim"].axis(x->rank())}, {x});
}

// The position is that of the latest element to equal the running extreme.
template <ReduceOp op>
Values running_extreme(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const Value x = c.self().tensor_of_any_rank();
  const int axis = c["dim"].axis(x->rank());
  const Value extreme = running<op>(c);
  const Value leads = c.binary(Fn::kOr, c.binary(Fn::kEqual, x, extreme), is_nan(c, x));
  const Value marked = c.where(leads, c.iota(x->shape[axis], axis, x->rank()), c.integer(0));
  return {extreme, c.make(graph::Scan{ReduceOp::kMaximum, axis}, {marked})};
}

template <bool is_running>
Value trapezoid(Call& c) {
  const Value y = c.self().as(c.result_dtype());
  const int axis = c["dim"].axis(y->rank(), -1);
  const Size count = maximum(y->shape.at(axis) - 1, 0);
  const auto neighbours = [&](Fn fn, Value x) {
    return c.binary(fn, c.slice(x, axis, minimum(x->shape[axis], 1), count), c.slice(x, axis, 0, count));
  };
  Value widths = c["dx"].as(y->dtype, 1);
  if (c["x"].given()) {
    const Value x = c["x"].as(y->dtype);
    widths = neighbours(Fn::kSubtract, x->rank() == 1 ? c.along_axis(x, axis, y->rank()) : c.with_rank(x, y->rank()));
  }
  const Value areas = times(c, c.mul(neighbours(Fn::kAdd, y), widths), 0.5);
  return is_running ? c.make(graph::Scan{ReduceOp::kSum, axis}, {areas})
                    : c.reduce(ReduceOp::kSum, areas, {axis}, false);
}

Value trace(Call& c) {
  return c.reduce(ReduceOp::kSum, c.cast(diagonal_view(c, c.self().alias()).read(), c.result_dtype()), {0}, false);
}

constexpr Row kReductionRows[] = {
    {"sum", reduction<ReduceOp::kSum>},
    {"mean", reduction<ReduceOp::kMean>},
    {"prod", reduction<ReduceOp::kProduct>},
    {"amax max.default", reduction<ReduceOp::kMaximum>},
    {"amin min.default", reduction<ReduceOp::kMinimum>},
    {"aminmax", [](Call& c) { return Values{reduction<ReduceOp::kMinimum>(c), reduction<ReduceOp::kMaximum>(c)}; }},
    {"argmax", position_of<ReduceOp::kArgMax>},
    {"argmin", position_of<ReduceOp::kArgMin>},
    {"max.dim", extreme_and_position<ReduceOp::kMaximum, ReduceOp::kArgMax>},
    {"min.dim", extreme_and_position<ReduceOp::kMinimum, ReduceOp::kArgMin>},
    {"any", truth<ReduceOp::kMaximum>},
    {"all _is_all_true", truth<ReduceOp::kMinimum>},
    {"count_nonzero", [](Call& c) { return finished(c, count_of(c, c.self().as(DType::kBool))); }},
    {"nansum", [](Call& c) { return finished(c, sum_without_nan(c)); }},
    {"nanmean", nanmean},
    {"var var_mean prims::var", spread<false>},
    {"std std_mean", spread<true>},
    {"logsumexp special_logsumexp", logsumexp},
    {"linalg_vector_norm norm frobenius_norm", norm},
    {"linalg_norm", linalg_norm},
    {"linalg_matrix_norm", matrix_norm},
    {"cosine_similarity", cosine_similarity},
    {"pairwise_distance", pairwise_distance},
    {"cdist _cdist_forward _euclidean_dist", cdist},
    {"pdist _pdist_forward", pdist},
    {"dist", distance},
    {"renorm", renorm},
    {"sum_to_size", sum_to_size},
    {"trace", trace},
    {"trapezoid trapz", trapezoid<false>},
    {"cumulative_trapezoid", trapezoid<true>},
    {"cumsum", running<ReduceOp::kSum>},
    {"cumprod", running<ReduceOp::kProduct>},
    {"cummax", running_extreme<ReduceOp::kMaximum>},
    {"cummin", running_extreme<ReduceOp::kMinimum>},
};

}  // namespace

Family reduction_family() {
  return {.title = "Reductions and running totals", .rows = kReductionRows, .rounding = HalfRounding::kFloat16};
}

}  // namespace xg::importers::pt2
