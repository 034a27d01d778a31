#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

Fn combiner(ReduceOp op) {
  switch (op) {
    case ReduceOp::kProduct:
      return Fn::kMultiply;
    case ReduceOp::kMaximum:
      return Fn::kMaximum;
    case ReduceOp::kMinimum:
      return Fn::kMinimum;
    default:
      return Fn::kAdd;
  }
}

bool is_nan(double value) { return std::isnan(value); }
bool is_nan(int64_t /*value*/) { return false; }

// NaN is above everything else.
template <typename T>
bool is_below(T a, T b) {
  return a < b || (is_nan(b) && !is_nan(a));
}

template <typename T>
int64_t extreme_index(std::span<const T> row, bool largest) {
  size_t best = 0;
  for (size_t i = 1; i < row.size() && !is_nan(row[best]); ++i) {
    if (is_nan(row[i]) || (largest ? row[i] > row[best] : row[i] < row[best])) best = i;
  }
  return static_cast<int64_t>(best);
}

template <typename T>
T fold(std::span<const T> row, ReduceOp op) {
  T total = op >= ReduceOp::kMaximum ? row[0] : static_cast<T>(op == ReduceOp::kProduct ? 1 : 0);
  for (const T value : row) total = apply(combiner(op), total, value);
  return op == ReduceOp::kMean ? apply(Fn::kDivide, total, static_cast<T>(row.size())) : total;
}

// Calls transform(row, results) for each run of the operand over `axes`; it appends that run's results.
template <typename Out, typename T, typename Transform>
Tensor map_rows(const Call& call, const Axes& axes, std::vector<T> (Tensor::*read)() const,
                const Transform& transform) {
  const Axes order = axes_last(call[0].rank(), axes);
  const Tensor moved = permute(call[0], order);
  const auto split = moved.sizes.end() - static_cast<int64_t>(axes.size());
  const int64_t rows = std::accumulate(moved.sizes.begin(), split, int64_t{1}, std::multiplies<>());
  const int64_t length = std::accumulate(split, moved.sizes.end(), int64_t{1}, std::multiplies<>());
  const std::vector<T> values = (moved.*read)();
  std::vector<Out> results;
  for (int64_t row = 0; row < rows; ++row) transform(std::span(values).subspan(row * length, length), results);
  return unpermuted(call.result(results), call.sizes, order);
}

// The results are indices, or else numbers like the operand's.
template <bool kGivesIndices, typename Transform>
Tensor map_rows(const Call& call, const Axes& axes, const Transform& transform) {
  if (!is_float(call[0].dtype)) return map_rows<int64_t>(call, axes, &Tensor::integers, transform);
  return map_rows<std::conditional_t<kGivesIndices, int64_t, double>>(call, axes, &Tensor::floats, transform);
}

}  // namespace

Tensor run(const Reduce& op, const Call& call) {
  if (op.op >= ReduceOp::kArgMax) {
    return map_rows<true>(call, op.axes, [&](auto row, auto& results) {
      results.push_back(extreme_index(row, op.op == ReduceOp::kArgMax));
    });
  }
  return map_rows<false>(call, op.axes, [&](auto row, auto& results) { results.push_back(fold(row, op.op)); });
}

Tensor run(const Scan& op, const Call& call) {
  return map_rows<false>(call, {op.axis}, [&](auto row, auto& results) {
    for (size_t i = 0; i < row.size(); ++i)
      results.push_back(i == 0 ? row[0] : apply(combiner(op.op), results.back(), row[i]));
  });
}

Tensor run(const Sort& op, const Call& call) {
  return map_rows<true>(call, {op.axis}, [&](auto row, auto& results) {
    std::vector<int64_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return op.descending ? is_below(row[b], row[a]) : is_below(row[a], row[b]);
    });
    results.insert(results.end(), order.begin(), order.begin() + call.sizes[op.axis]);
  });
}

Tensor run(const Normalize& op, const Call& call) {
  const int64_t length = call.sizes[op.axis];
  const std::vector<double> weight = call.vector_or(1, length, 1);
  const std::vector<double> bias = call.vector_or(2, length, 0);
  return map_rows<double>(
      call, {op.axis}, &Tensor::floats, [&](std::span<const double> row, std::vector<double>& results) {
        if (row.empty()) return;
        double sum = 0;
        if (op.op == NormalizeOp::kSoftmax || op.op == NormalizeOp::kLogSoftmax) {
          const double top = fold(row, ReduceOp::kMaximum);
          for (const double x : row) sum += std::exp(x - top);
          for (const double x : row)
            results.push_back(op.op == NormalizeOp::kSoftmax ? std::exp(x - top) / sum : x - top - std::log(sum));
          return;
        }
        const double mean = op.op == NormalizeOp::kLayer ? fold(row, ReduceOp::kMean) : 0;
        for (const double x : row) sum += (x - mean) * (x - mean);
        const double deviation = std::sqrt(sum / static_cast<double>(length) + op.epsilon);
        for (int64_t i = 0; i < length; ++i) results.push_back((row[i] - mean) / deviation * weight[i] + bias[i]);
      });
}

}  // namespace xg::graph::reference
