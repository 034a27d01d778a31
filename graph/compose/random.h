#pragma once

// Random numbers. Each is a hash of the session's seed, of the count of calls, of the iteration of any loop around it,
// and of its own place. So threads do not change it. The dtype is float32 or float64.

#include "graph/builder.h"

namespace xg::graph::compose {

Value random_uniform(const Builder& b, const Shape& shape, DType dtype);  // From 0 to below 1.
Value random_normal(const Builder& b, const Shape& shape, DType dtype);
Value random_exponential(const Builder& b, const Shape& shape, DType dtype);  // Above 0, with a mean of 1.

// For each row of the weights [..., C], `count` int64 classes, drawn with replacement.
Value random_classes(const Builder& b, Value weights, const Size& count);

}  // namespace xg::graph::compose
