#include "graph/compose/elimination.h"

#include <cmath>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/products.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

Value narrowed(Call& c, Value x, size_t result = 0) { return c.cast(x, compute_dtype(c.result_meta(result).dtype())); }

// Gives each result that the overload has its dtype.
Values narrowed_all(Call& c, Values results) {
  results.resize(std::min(results.size(), c.result_count()));
  for (size_t i = 0; i < results.size(); ++i) results[i] = narrowed(c, results[i], i);
  return results;
}

// An overload that ends in "_ex" returns the place of a fault, and any other fails the call.
Value reported(Call& c, Value is_faulty, const char* message, bool fails = true) {
  const bool is_returned = c.target().find("_ex.") != std::string_view::npos;
  if (c["check_errors"].flag(!is_returned) && fails) c.check(c.unary(Fn::kNot, is_faulty), message);
  return first_fault(c, is_faulty);
}

Value singularity(Call& c, const LowerUpper& a, bool fails = true) {
  return reported(c, equals_number(c, diagonal_of(c, a.factors), 0), "a matrix is singular", fails);
}

LowerUpper factored(Call& c) {
  if (!c["pivot"].flag(true)) refuse("factoring without pivots is not supported");
  return factor_lower_upper(c, c.self().floats());
}

LowerUpper given_factors(Call& c, const Arg& factors, const Arg& pivots) {
  return {factors.floats(), plus(c, pivots.as(DType::kI64), -1)};
}

Value pivots_of(Call& c, const LowerUpper& a) { return plus(c, a.swaps, 1); }

Value transposed_if(Call& c, bool transposes, Value x) { return transposes ? transposed(c, x) : x; }

Values invert(Call& c) {
  const LowerUpper a = factored(c);
  return narrowed_all(c, {solve_factored(c, a, identity_matrix(c, a.factors->shape.back())), singularity(c, a)});
}

// X A = B is solved as its transpose.
Value solved(Call& c, const LowerUpper& a, Value right_sides, bool transposes = false) {
  const bool is_left = c["left"].flag(true);
  return transposed_if(c, !is_left,
                       solve_factored(c, a, transposed_if(c, !is_left, right_sides), transposes == is_left));
}

Values solve(Call& c) {
  const LowerUpper a = factored(c);
  const Value given = c["B"].floats();
  const bool is_vector = given->rank() == 1 || given->shape == part_of(a.factors->shape, 0, a.factors->rank() - 1);
  Value x = solved(c, a, is_vector ? c.unsqueeze(given, given->rank()) : given);
  if (is_vector) x = c.squeeze(x, {x->rank() - 1});
  const Value fault = singularity(c, a);
  return narrowed_all(c, c.result_count() > 2 ? Values{x, a.factors, pivots_of(c, a), fault} : Values{x, fault});
}

Value solve_by_triangle(Call& c) {
  const bool is_right = !c["left"].flag(true);
  const Value x =
      solve_triangular(c, transposed_if(c, is_right, c.self().floats()), transposed_if(c, is_right, c["B"].floats()),
                       {c["upper"].flag() != is_right, c["unitriangular"].flag()});
  return narrowed(c, transposed_if(c, is_right, x));
}

Values older_solve_by_triangle(Call& c) {
  const bool transposes = c["transpose"].flag();
  const Value a = c["A"].floats();
  const Value x = solve_triangular(c, transposed_if(c, transposes, a), c.self().floats(),
                                   {c["upper"].flag(true) != transposes, c["unitriangular"].flag()});
  return {narrowed(c, x), c.broadcast(a, c.result_shape(1))};
}

Values factor_symmetric(Call& c) {
  const bool is_upper = c["upper"].flag();
  const Value lower = cholesky(c, transposed_if(c, is_upper, c.self().floats()));
  const Value is_faulty = c.unary(Fn::kNot, c.binary(Fn::kLess, like(c, lower, 0), diagonal_of(c, lower)));
  return narrowed_all(c,
                      {transposed_if(c, is_upper, lower), reported(c, is_faulty, "a matrix is not positive definite")});
}

Value solve_symmetric(Call& c, Value factor, Value right_sides) {
  const Value lower = transposed_if(c, c["upper"].flag(), factor);
  return narrowed(c,
                  solve_triangular(c, transposed(c, lower), solve_triangular(c, lower, right_sides, {false}), {true}));
}

Values determinant_and_factors(Call& c) {
  const LowerUpper a = factored(c);
  return narrowed_all(c, {determinant(c, c.self().floats()), a.factors, pivots_of(c, a)});
}

Values sign_and_logarithm(Call& c) {
  const LowerUpper a = factored(c);
  const Value factors = determinant_factors(c, a);
  const auto over_all = [&](ReduceOp op, Value x) { return c.reduce(op, x, {x->rank() - 1}, false); };
  return {over_all(ReduceOp::kProduct, c.unary(Fn::kSign, factors)),
          over_all(ReduceOp::kSum, c.unary(Fn::kLog, c.unary(Fn::kAbs, factors))), a.factors, pivots_of(c, a)};
}

Value log_determinant(Call& c) {
  const Values parts = sign_and_logarithm(c);
  return narrowed(c, c.where(c.binary(Fn::kLess, parts[0], 0.0), like(c, parts[1], NAN), parts[1]));
}

Values factor_general(Call& c) {
  const LowerUpper a = factored(c);
  return narrowed_all(c,
                      {a.factors, pivots_of(c, a), singularity(c, a, !c.target().starts_with("aten._lu_with_info"))});
}

Values unpacked(Call& c, const LowerUpper& a) {
  const int last = a.factors->rank() - 1;
  const Size rows = a.factors->shape.at(last - 1);
  const Size inner = minimum(rows, a.factors->shape[last]);
  const Value order = c.unsqueeze(order_after_swaps(c, a.swaps, rows), last - 1);
  const Value ones = c.slice(identity_matrix(c, rows, a.factors->dtype), 1, 0, inner);
  Values parts = {c.binary(Fn::kEqual, c.iota(rows, 0, 2), order),
                  c.add(lower_part(c, c.slice(a.factors, last, 0, inner), false), ones),
                  transposed(c, lower_part(c, transposed(c, c.slice(a.factors, last - 1, 0, inner)), true))};
  if (!c["unpack_pivots"].flag(true)) parts[0] = c.iota(0);
  if (!c["unpack_data"].flag(true)) parts[1] = parts[2] = c.iota(0);
  return narrowed_all(c, parts);
}

Value matrix_power(Call& c) {
  const int64_t exponent = c["n"].integer();
  Value square = exponent < 0 ? narrowed(c, inverse(c, c.self().floats())) : c.self().tensor();
  Value product = nullptr;
  for (uint64_t bits = exponent < 0 ? 0 - static_cast<uint64_t>(exponent) : exponent; bits != 0; bits /= 2) {
    if (bits % 2 != 0) product = product != nullptr ? matmul(c, product, square) : square;
    square = matmul(c, square, square);
  }
  return product != nullptr ? product
                            : c.broadcast(identity_matrix(c, square->shape.back(), square->dtype), square->shape);
}

Value tensor_inverse(Call& c) {
  const Value x = c.self().floats();
  const Size side = element_count(part_of(x->shape, 0, static_cast<int>(c["ind"].integer(2))));
  return c.reshape(narrowed(c, inverse(c, c.reshape(x, {side, side}))), c.result_shape());
}

Value tensor_solve(Call& c) {
  const Value x = c.self().floats();
  Axes order = graph::identity_order(x->rank());
  for (const int axis : c["dims"].axes(x->rank())) {
    std::erase(order, axis);
    order.push_back(axis);
  }
  const Size side = element_count(c.result_shape());
  const LowerUpper a = factor_lower_upper(c, c.reshape(c.permute(x, order), {side, side}));
  singularity(c, a);
  return c.reshape(narrowed(c, solve_factored(c, a, c.reshape(c["other"].floats(), {side, 1}))), c.result_shape());
}

Value vandermonde(Call& c) {
  c.ignore({"N"});
  const Value x = c.self().as(c.result_dtype());
  return c.reshape(c.binary(Fn::kPow, c.unsqueeze(x, x->rank()), c.cast(c.iota(c.result_shape().back()), x->dtype)),
                   c.result_shape());
}

void check_faults(Call& c) {
  c.ignore({"is_matrix"});
  c.check(equals_number(c, c.self().tensor(), 0),
          cat(c.at(1).text(), ": a matrix is singular, or not positive definite"));
}

constexpr Row kEliminationRows[] = {
    {"linalg_inv linalg_inv_ex inverse", invert},
    {"linalg_solve linalg_solve_ex _linalg_solve_ex", solve},
    {"linalg_solve_triangular", solve_by_triangle},
    {"triangular_solve", older_solve_by_triangle},
    {"linalg_cholesky linalg_cholesky_ex cholesky", factor_symmetric},
    {"cholesky_solve", [](Call& c) { return solve_symmetric(c, c["input2"].floats(), c.self().floats()); }},
    {"cholesky_inverse",
     [](Call& c) { return solve_symmetric(c, c.self().floats(), identity_matrix(c, c.result_shape().back())); }},
    {"linalg_det _linalg_det det", determinant_and_factors},
    {"linalg_slogdet _linalg_slogdet slogdet", [](Call& c) { return narrowed_all(c, sign_and_logarithm(c)); }},
    {"logdet", log_determinant},
    {"linalg_lu_factor linalg_lu_factor_ex _lu_with_info", factor_general},
    {"linalg_lu", [](Call& c) { return unpacked(c, factored(c)); }},
    {"lu_unpack", [](Call& c) { return unpacked(c, given_factors(c, c.at(0), c.at(1))); }},
    {"linalg_lu_solve",
     [](Call& c) {
       return narrowed(c, solved(c, given_factors(c, c.at(0), c.at(1)), c["B"].floats(), c["adjoint"].flag()));
     }},
    {"lu_solve", [](Call& c) { return narrowed(c, solved(c, given_factors(c, c.at(1), c.at(2)), c.self().floats())); }},
    {"linalg_matrix_power matrix_power", matrix_power},
    {"linalg_tensorinv", tensor_inverse},
    {"linalg_tensorsolve", tensor_solve},
    {"linalg_vander", vandermonde},
    {"_linalg_check_errors", check_faults},
};

}  // namespace

Family elimination_family() { return {"Linear algebra", kEliminationRows}; }

}  // namespace xg::importers::pt2
