#pragma once

// Linear algebra by elimination, on batches of matrices. Each is a loop over the rows, in float64, and gives float64.

#include "graph/builder.h"

namespace xg::graph::compose {

Value transposed(const Builder& b, Value matrices);
Value identity_matrix(const Builder& b, const Size& size, DType dtype = DType::kF64);
Value diagonal_of(const Builder& b, Value matrices);
// The elements below the diagonal, with or without it. The others are 0.
Value lower_part(const Builder& b, Value matrices, bool with_diagonal);

// With partial pivoting.
struct LowerUpper {
  Value factors;  // The lower one has ones on its diagonal, which are not stored.
  Value swaps;    // For each step, the row that took its own row's place.
};
LowerUpper factor_lower_upper(const Builder& b, Value matrices);
// For each of `rows` after the swaps, where it was before.
Value order_after_swaps(const Builder& b, Value swaps, const Size& rows);
// 0, or 1 more than the first place along the last axis where `is_faulty` is true.
Value first_fault(const Builder& b, Value is_faulty);

struct Triangle {
  bool is_upper;
  bool has_unit_diagonal = false;
};

// X with A X = B. The leading axes broadcast.
Value solve_triangular(const Builder& b, Value a, Value right_sides, Triangle triangle);
Value solve_factored(const Builder& b, const LowerUpper& a, Value right_sides, bool transposes = false);

// The factors whose product is the determinant, along the last axis.
Value determinant_factors(const Builder& b, const LowerUpper& a);
Value determinant(const Builder& b, Value matrices);
// Fails the call if a matrix is singular.
Value inverse(const Builder& b, Value matrices);

// The lower factor, from the lower triangle. Where a matrix is not positive definite, its diagonal is not all above 0.
Value cholesky(const Builder& b, Value matrices);

}  // namespace xg::graph::compose
