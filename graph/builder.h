#pragma once

#include <cstdint>
#include <string>

#include "graph/graph.h"

namespace xg::graph {

// Short ways to add nodes. Operands are brought to one rank as NumPy does, but dtypes are never promoted.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}

  Graph& graph() const { return *graph_; }
  Value make(Op op, Values operands = {}) const;  // Null operands at the end are left out.

  Value input(const std::string& name, DType dtype, Shape shape) const;
  void output(const std::string& name, Value value) const;
  void check(Value condition, const std::string& message) const;
  // A size that is known only once `value`, a single integer, has been computed. The call fails unless it is at least
  // `least`. `most` is a bound that the caller knows to hold.
  Size measure(Value value, const Size& most = INT64_MAX, int64_t least = 0) const;
  Shape measure_each(Value vector, const Size& most = INT64_MAX, int64_t least = 0) const;

  Value constant(Tensor tensor) const;
  Value scalar(double value, DType dtype = DType::kF32) const;
  Value integer(int64_t value, DType dtype = DType::kI64) const;
  Value size_value(const Size& size, DType dtype = DType::kI64) const;
  Value iota(const Size& length) const;
  Value iota(const Size& length, int axis, int rank) const;  // Along one axis; the others have size 1.
  Value full(const Shape& shape, double value, DType dtype = DType::kF32) const;

  Value unary(Fn fn, Value x) const;
  Value binary(Fn fn, Value a, Value b) const;
  Value binary(Fn fn, Value a, double b) const { return binary(fn, a, scalar(b, a->dtype)); }
  Value add(Value a, Value b) const { return binary(Fn::kAdd, a, b); }
  Value sub(Value a, Value b) const { return binary(Fn::kSubtract, a, b); }
  Value mul(Value a, Value b) const { return binary(Fn::kMultiply, a, b); }
  Value div(Value a, Value b) const { return binary(Fn::kDivide, a, b); }
  Value where(Value condition, Value a, Value b) const;
  Value cast(Value x, DType dtype) const;
  Value clamp(Value x, double min, double max) const;  // Of any dtype. An infinite bound is none.

  Value reshape(Value x, Shape shape) const;
  Value with_rank(Value x, int rank) const;                  // Adds leading axes of size 1.
  Value along_axis(Value vector, int axis, int rank) const;  // Rank 1 to `rank`, with size 1 on the other axes.
  Value unsqueeze(Value x, int axis) const;
  Value squeeze(Value x, const Axes& axes) const;
  Value permute(Value x, Axes order) const;
  Value transpose(Value x, int first, int second) const;
  Value move_axis(Value x, int from, int to) const;
  Value slice(Value x, int axis, const Size& start, const Size& length, int64_t step = 1) const;
  Value select(Value x, int axis, const Size& index) const;  // Drops the axis.
  Value flip(Value x, int axis) const;
  Value broadcast(Value x, const Shape& shape) const;  // May add leading axes.
  Value concat(Values parts, int axis) const;
  Value pad(Value x, Shape before, Shape after, double fill = 0) const;

  Value gather(Value data, int axis, Value index) const;
  // Like index_select, but the index may have any rank: its axes take the place of `axis`.
  Value take(Value data, int axis, Value index) const;

  Value reduce(ReduceOp op, Value x, Axes axes, bool keep_axes = true) const;  // The axes in any order.
  Value linear(Value x, Value weight, Value bias = nullptr) const;
  Value matmul(Value a, Value b) const;  // Of rank 2 or more.

 private:
  Values aligned(Values operands) const;

  Graph* graph_;
};

Axes identity_order(int rank);
Axes inverse_order(const Axes& order);

template <typename T>
std::vector<T> permuted(const std::vector<T>& items, const Axes& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int axis : order) result.push_back(items.at(axis));
  return result;
}

}  // namespace xg::graph
