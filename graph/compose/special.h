#pragma once

// Special functions. Each takes any dtype, and computes and gives float64.

#include "graph/builder.h"

namespace xg::graph::compose {

Value log_gamma(const Builder& b, Value x);
Value digamma(const Builder& b, Value x);
Value inverse_erf(const Builder& b, Value x);
Value normal_quantile(const Builder& b, Value p);
// The modified Bessel function of the first kind, of order 0 or 1, times exp(-|x|).
Value scaled_bessel(const Builder& b, Value x, int order);
Value bessel(const Builder& b, Value x, int order);

// Keeps the dtype.
Value log_add_exp(const Builder& b, Value x, Value y);

}  // namespace xg::graph::compose
