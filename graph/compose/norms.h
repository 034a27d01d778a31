#pragma once

// Norms, their statistics, and softmax.

#include "graph/builder.h"

namespace xg::graph::compose {

// The p-norm over some axes, which stay with size 1.
Value vector_norm(const Builder& b, Value x, double p, const Axes& axes);

// Normalize, which for float64 is written out. A weight and a bias need `axis` to be the last.
Value normalized(const Builder& b, NormalizeOp op, Value x, int axis, double eps = 0, Value weight = nullptr,
                 Value bias = nullptr);
Value safe_softmax(const Builder& b, Value x, int axis);  // A row that is masked everywhere gives zeros.

Value reciprocal_deviation(const Builder& b, Value variance, double eps);

// The mean, and the reciprocal of the standard deviation.
Values statistics(const Builder& b, Value x, const Axes& axes, double eps);
Value along_channels(const Builder& b, Value vector, Value x);

// Over all the axes from `first` on. A weight and a bias may be null, and broadcast to `x`.
Value normalized_from(const Builder& b, NormalizeOp op, Value x, int first, double eps, Value weight, Value bias);

// [N, C, ...] as [N, groups, the rest].
Value rows_of_groups(const Builder& b, Value x, const Size& groups);

// These take a vector for each channel. A weight and a bias may be null.
Value channel_affine(const Builder& b, Value x, Value weight, Value bias);
// One multiply and one add, by constants that a convolution before it can absorb.
Value batch_normalized(const Builder& b, Value x, Value mean, Value variance, double eps, Value weight, Value bias);

// `peak` is the maximum over the axes, which stay with size 1.
Value log_sum_exp(const Builder& b, Value x, Value peak, const Axes& axes);

}  // namespace xg::graph::compose
