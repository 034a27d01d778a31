#pragma once

// What each op means: one overload for each, in a file for each family.

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace xg::graph::reference {

// One application of an op, and the type of its result at the current sizes.
struct Call {
  const std::vector<Tensor>& operands;
  DType dtype;
  Dims sizes;
  const Bindings& bindings;

  const Tensor& operator[](size_t index) const { return operands[index]; }
  int64_t elements() const;
  Tensor result(const std::vector<double>& values) const { return Tensor::from_floats(dtype, sizes, values); }
  Tensor result(const std::vector<int64_t>& values) const { return Tensor::from_integers(dtype, sizes, values); }
  // An optional vector operand, or `length` times `fallback`.
  std::vector<double> vector_or(size_t index, int64_t length, double fallback) const;
};

// Views.
Tensor broadcast_to(Tensor tensor, const Dims& sizes);
Tensor permute(Tensor tensor, const Axes& order);
// The order that puts `axes` last and keeps the others as they are.
Axes axes_last(int rank, const Axes& axes);
// Lays out values that are in the order of permute(result, order).
Tensor unpermuted(Tensor values, const Dims& sizes, const Axes& order);

// Calls work with a reader for doubles if the dtype is a float, and otherwise with one for int64.
template <typename Work>
Tensor with_numbers(DType dtype, const Work& work) {
  if (is_float(dtype)) return work([](const Tensor& tensor) { return tensor.floats(); });
  return work([](const Tensor& tensor) { return tensor.integers(); });
}

double apply(Fn fn, double a, double b);
int64_t apply(Fn fn, int64_t a, int64_t b);

Tensor run(const Elementwise& op, const Call& call);
Tensor run(const Where& op, const Call& call);
Tensor run(const Cast& op, const Call& call);
Tensor run(const Clamp& op, const Call& call);
Tensor run(const Check& op, const Call& call);

Tensor run(const Constant& op, const Call& call);
Tensor run(const SizeValue& op, const Call& call);
Tensor run(const Iota& op, const Call& call);
Tensor run(const Reshape& op, const Call& call);
Tensor run(const Permute& op, const Call& call);
Tensor run(const Slice& op, const Call& call);
Tensor run(const Broadcast& op, const Call& call);
Tensor run(const Unfold& op, const Call& call);
Tensor run(const Concat& op, const Call& call);
Tensor run(const Pad& op, const Call& call);
Tensor run(const Gather& op, const Call& call);
Tensor run(const Scatter& op, const Call& call);

Tensor run(const Linear& op, const Call& call);
Tensor run(const MatMul& op, const Call& call);
Tensor run(const Attention& op, const Call& call);
Tensor run(const Rope& op, const Call& call);

Tensor run(const Conv& op, const Call& call);
Tensor run(const ConvTranspose& op, const Call& call);
Tensor run(const MaxPool& op, const Call& call);
Tensor run(const AvgPool& op, const Call& call);
Tensor run(const Resize& op, const Call& call);
Tensor run(const Resample& op, const Call& call);

Tensor run(const Reduce& op, const Call& call);
Tensor run(const Scan& op, const Call& call);
Tensor run(const Sort& op, const Call& call);
Tensor run(const Normalize& op, const Call& call);

Tensor run(const Quantize& op, const Call& call);
Tensor run(const Dequantize& op, const Call& call);
Tensor run(const ChooseQParams& op, const Call& call);
Tensor run(const PackInt4& op, const Call& call);

Tensor run(const Recurrent& op, const Call& call);
Tensor run(const Fourier& op, const Call& call);

Tensor run(const Measure& op, const Call& call);
Tensor run(const Branch& op, const Call& call);
Tensor run(const Loop& op, const Call& call);
Tensor run(const Custom& op, const Call& call);
Tensor run(const ResultOf& op, const Call& call);

inline double dot(const double* a, const double* b, int64_t length) {
  // Four sums, so that each addition need not wait for the last: `verify` runs whole models through here.
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < length; ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace xg::graph::reference
