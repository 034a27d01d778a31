#pragma once

// Matrix products.

#include "graph/builder.h"

namespace xg::graph::compose {

Value matrix_product(const Builder& b, Value lhs, Value rhs);

// As NumPy's, of floats or of integers.
Value matmul(const Builder& b, Value lhs, Value rhs);
Value affine(const Builder& b, Value x, Value weight, Value bias);

}  // namespace xg::graph::compose
