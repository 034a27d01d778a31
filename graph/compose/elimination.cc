#include "graph/compose/elimination.h"

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// The row and the column of each element of a batch of matrices.
struct Places {
  Places(const Builder& b, Value x) : last(x->rank() - 1) {
    XG_REQUIRE(x->rank() >= 2, "its operand is no matrix");
    row = b.iota(x->shape[last - 1], last - 1, x->rank());
    column = b.iota(x->shape[last], last, x->rank());
  }

  int last;
  Value row;
  Value column;
};

Value line_at(const Builder& b, Value x, int axis, Value index) { return b.unsqueeze(row_at(b, x, axis, index), axis); }

// `after` past place k, `at` there, and `before` before it.
Value by_place(const Builder& b, Value place, Value k, Value before, Value at, Value after) {
  return b.where(b.binary(Fn::kLess, k, place), after, b.where(b.binary(Fn::kEqual, k, place), at, before));
}

Value swapped_places(const Builder& b, Value place, Value one, Value other) {
  return b.where(b.binary(Fn::kEqual, place, one), other, b.where(b.binary(Fn::kEqual, place, other), one, place));
}

// Constants are written out, and so computed while lowering.
Values for_each_pivot(const Builder& b, const Size& count, Value carried, const LoopBody& step) {
  constexpr int64_t kMostUnrolled = 16;
  return count == 0 ? Values{carried} : scan(b, count, {carried}, step, carried->is_constant ? kMostUnrolled : 0);
}

Shape batch_of(Value matrices) { return part_of(matrices->shape, 0, matrices->rank() - 2); }

Value batched(const Builder& b, Value x, const Shape& batch, int own_axes) {
  return b.broadcast(x, joined(batch, part_of(x->shape, x->rank() - own_axes, x->rank())));
}

}  // namespace

Value transposed(const Builder& b, Value matrices) {
  return b.transpose(matrices, matrices->rank() - 2, matrices->rank() - 1);
}

Value identity_matrix(const Builder& b, const Size& size, DType dtype) {
  return b.cast(b.binary(Fn::kEqual, b.iota(size, 0, 2), b.iota(size, 1, 2)), dtype);
}

Value diagonal_of(const Builder& b, Value matrices) {
  const int rows = matrices->rank() - 2;
  const Size length = minimum(matrices->shape.at(rows), matrices->shape[rows + 1]);
  return b.take(merge_axes(b, matrices, rows, rows + 2), rows,
                b.mul(b.iota(length), b.size_value(matrices->shape[rows + 1] + 1)));
}

Value lower_part(const Builder& b, Value matrices, bool with_diagonal) {
  const Places at(b, matrices);
  return b.where(b.binary(with_diagonal ? Fn::kLessEqual : Fn::kLess, at.column, at.row), matrices,
                 like(b, matrices, 0));
}

LowerUpper factor_lower_upper(const Builder& b, Value matrices) {
  const Places at(b, matrices);
  const int rows = at.last - 1;
  const Size steps = minimum(matrices->shape[rows], matrices->shape[at.last]);
  const Values results = for_each_pivot(b, steps, b.cast(matrices, DType::kF64), [&](Value k, const Values& carried) {
    const Value sizes = b.unary(Fn::kAbs, line_at(b, carried[0], at.last, k));
    const Value best =
        b.reduce(ReduceOp::kArgMax, b.where(b.binary(Fn::kLess, at.row, k), like(b, sizes, -1), sizes), {rows});
    const Value a = b.gather(carried[0], rows, swapped_places(b, at.row, k, best));
    const Value column = line_at(b, a, at.last, k);
    const Value pivot = line_at(b, column, rows, k);
    const Value shares = b.where(equals_number(b, pivot, 0), column, b.div(column, pivot));
    const Value reduced = by_place(b, at.column, k, a, shares, b.sub(a, b.mul(shares, line_at(b, a, rows, k))));
    return Iteration{{b.where(b.binary(Fn::kLess, k, at.row), reduced, a)}, {b.reshape(best, batch_of(a))}};
  });
  return {results[0],
          steps == 0 ? b.full(joined(batch_of(matrices), {0}), 0, DType::kI64) : b.move_axis(results[1], 0, rows)};
}

Value order_after_swaps(const Builder& b, Value swaps, const Size& rows) {
  const int last = swaps->rank() - 1;
  const Value place = b.iota(rows, last, last + 1);
  const auto swap = [&](Value k, const Values& order) {
    return Iteration{{b.gather(order[0], last, swapped_places(b, place, k, line_at(b, swaps, last, k)))}};
  };
  return for_each_pivot(b, swaps->shape[last], b.broadcast(place, with_size(swaps->shape, last, rows)), swap)[0];
}

Value first_fault(const Builder& b, Value is_faulty) {
  const int last = is_faulty->rank() - 1;
  return b.reduce(ReduceOp::kArgMax, pad_axis(b, b.cast(is_faulty, DType::kI32), last, 1, 0), {last}, false);
}

Value solve_triangular(const Builder& b, Value a, Value right_sides, Triangle triangle) {
  XG_REQUIRE(a->rank() >= 2 && right_sides->rank() >= 2, "its operands are no matrices");
  const Shape batch = broadcast_shape(b, {batch_of(a), batch_of(right_sides)});
  const Value first = batched(b, b.cast(right_sides, DType::kF64), batch, 2);
  a = b.with_rank(b.cast(a, DType::kF64), first->rank());
  const Places at(b, first);
  const int rows = at.last - 1;
  const Size count = first->shape[rows];
  const auto substitute = [&](Value index, const Values& carried) {
    const Value x = carried[0];
    const Value k = triangle.is_upper ? b.sub(b.size_value(count - 1), index) : index;
    const Value column = line_at(b, a, at.last, k);
    Value solved = line_at(b, x, rows, k);
    if (!triangle.has_unit_diagonal) solved = b.div(solved, line_at(b, column, rows, k));
    const Value rest = b.sub(x, b.mul(column, solved));
    return Iteration{
        {triangle.is_upper ? by_place(b, at.row, k, rest, solved, x) : by_place(b, at.row, k, x, solved, rest)}};
  };
  return for_each_pivot(b, count, first, substitute)[0];
}

Value solve_factored(const Builder& b, const LowerUpper& a, Value right_sides, bool transposes) {
  const Shape batch = broadcast_shape(b, {batch_of(a.factors), batch_of(right_sides)});
  const int rows = static_cast<int>(batch.size());
  Value x = batched(b, right_sides, batch, 2);
  const Value order = b.unsqueeze(batched(b, order_after_swaps(b, a.swaps, x->shape[rows]), batch, 1), rows + 1);
  const Value factors = transposes ? transposed(b, a.factors) : a.factors;
  x = solve_triangular(b, factors, transposes ? x : b.gather(x, rows, order), {false, !transposes});
  x = solve_triangular(b, factors, x, {true, transposes});
  return transposes ? b.make(Scatter{rows}, {x, order, x}) : x;
}

Value determinant_factors(const Builder& b, const LowerUpper& a) {
  const Value pivots = diagonal_of(b, a.factors);
  return b.where(b.binary(Fn::kEqual, a.swaps, b.iota(pivots->shape.back())), pivots, b.unary(Fn::kNegate, pivots));
}

Value determinant(const Builder& b, Value matrices) {
  return b.reduce(ReduceOp::kProduct, determinant_factors(b, factor_lower_upper(b, matrices)), {matrices->rank() - 2},
                  false);
}

Value inverse(const Builder& b, Value matrices) {
  const LowerUpper factored = factor_lower_upper(b, matrices);
  b.check(b.cast(diagonal_of(b, factored.factors), DType::kBool), "a matrix is singular");
  return solve_factored(b, factored, identity_matrix(b, matrices->shape.back()));
}

Value cholesky(const Builder& b, Value matrices) {
  const Places at(b, matrices);
  const auto take_column = [&](Value k, const Values& carried) {
    const Value a = carried[0];
    const Value column = line_at(b, a, at.last, k);
    const Value scaled = b.div(column, b.unary(Fn::kSqrt, line_at(b, column, at.last - 1, k)));
    return Iteration{{by_place(b, at.column, k, a, scaled, b.sub(a, b.mul(scaled, transposed(b, scaled))))}};
  };
  return lower_part(b, for_each_pivot(b, matrices->shape.back(), b.cast(matrices, DType::kF64), take_column)[0], true);
}

}  // namespace xg::graph::compose
