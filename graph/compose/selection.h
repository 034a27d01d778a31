#pragma once

// Searching, and results whose size depends on data.

#include "graph/builder.h"

namespace xg::graph::compose {

Value flattened(const Builder& b, Value x);
Value running_sum(const Builder& b, Value x, int axis = 0);

// The places of the non-zero elements, counted as if the tensor were flat.
Value true_places(const Builder& b, Value x);
// A vector for each axis of `shape`.
Values coordinates_of(const Builder& b, Value places, const Shape& shape);
// [count, rank]
Value nonzero(const Builder& b, Value x);

// How often each of `bins` numbers is in the vector `x`, or else the sum of its weights.
Value tally(const Builder& b, Value x, const Size& bins, Value weights = nullptr);

// For each place of a vector in which element i repeats counts[i] times, which element that is.
Value repeat_sources(const Builder& b, Value counts, const Size& length);
Value repeat_sources(const Builder& b, Value counts);

struct Distinct {
  Value firsts;   // Where each distinct slice first is.
  Value inverse;  // For each slice, which of those it equals.
  Value counts;
};

// Of the slices along an axis: in sorted order, or with `in_runs` comparing only neighbours. No NaN equals another.
Distinct distinct_slices(const Builder& b, Value x, int axis, bool in_runs = false);

// How many of the sorted boundaries [..., L] lie below each of the values [..., N], or with `right` not above it.
Value count_before(const Builder& b, Value boundaries, Value values, bool right);

// Whether each element is among those of `set`.
Value is_among(const Builder& b, Value x, Value set);

}  // namespace xg::graph::compose
