#pragma once

// What the shape rules ask of an op's operands. Each throws, or adds a guard.

#include <algorithm>

#include "base/error.h"
#include "graph/shape_rules.h"

namespace xg::graph {

inline bool admits(Domain domain, DType dtype) {
  if (is_half(dtype)) return false;
  switch (domain) {
    case Domain::kFloats:
      return is_float(dtype);
    case Domain::kIntegers:
      return !is_float(dtype) && dtype != DType::kBool;
    case Domain::kIntegersAndBool:
      return !is_float(dtype);
    case Domain::kNumbers:
      return dtype != DType::kBool;
    default:
      return true;
  }
}

class OperandChecks {
 public:
  OperandChecks(Graph& graph, const Values& operands) : graph_(graph), in_(operands) {}

  void count(size_t least, size_t most = 0) const {
    XG_REQUIRE(in_.size() >= least && in_.size() <= std::max(least, most), "an op was given ", in_.size(), " operands");
  }
  Value only() const {
    count(1);
    return in_[0];
  }
  void need(size_t operand, DType dtype) const {
    XG_REQUIRE(in_[operand]->dtype == dtype, "operand ", operand, " is ", name_of(in_[operand]->dtype), ", not ",
               name_of(dtype));
  }
  DType common_dtype(size_t first = 0) const {
    for (size_t i = first; i < in_.size(); ++i) need(i, in_[first]->dtype);
    return in_[first]->dtype;
  }
  DType all_float32(size_t least, size_t most) const {
    count(least, most);
    need(0, DType::kF32);
    return common_dtype();
  }
  DType all_floats(size_t least, size_t most) const {
    count(least, most);
    if (in_[0]->dtype != DType::kF64) need(0, DType::kF32);
    return common_dtype();
  }

  static void computable(Value x) { XG_REQUIRE(!is_half(x->dtype), name_of(x->dtype), " is only a storage type"); }
  void reducible(ReduceOp op) const {
    const Domain domain = op == ReduceOp::kMean     ? Domain::kFloats
                          : op < ReduceOp::kMaximum ? Domain::kNumbers
                                                    : Domain::kAll;
    XG_REQUIRE(admits(domain, in_[0]->dtype), "this reduction does not take ", name_of(in_[0]->dtype));
  }
  static Value ranked(Value x, int rank) {
    XG_REQUIRE(x->rank() == rank, "shape ", text(x->shape), " should have rank ", rank);
    return x;
  }
  static const Size& size_on(Value x, int axis) {
    XG_REQUIRE(axis >= 0 && axis < x->rank(), "shape ", text(x->shape), " has no axis ", axis);
    return x->shape[axis];
  }
  static ValueType with_size(Value x, int axis, const Size& size) {
    size_on(x, axis);
    ValueType type = {x->dtype, x->shape};
    type.shape[axis] = size;
    return type;
  }
  void divides(const Size& divisor, const Size& size, const std::string& text) const {
    if (divisor == size) return;
    XG_REQUIRE(divisor != 0, text);
    graph_.require(equals(modulo(size, divisor), 0), text);
  }
  void vectors_from(size_t first, const Size& length) const {
    for (size_t i = first; i < in_.size(); ++i)
      graph_.unify(ranked(in_[i], 1)->shape[0], length, "the lengths of a weight or bias and its axis");
  }
  Value index_operand() const {
    if (in_[1]->dtype != DType::kI32) need(1, DType::kI64);
    return ranked(in_[1], in_[0]->rank());
  }

  Shape broadcast(Shape a, const Shape& b) const {
    if (a.empty()) return b;
    if (b.empty()) return a;
    XG_REQUIRE(a.size() == b.size(), "shapes ", text(a), " and ", text(b), " differ in rank");
    for (size_t axis = 0; axis < a.size(); ++axis) {
      if (b[axis] != 1) a[axis] = a[axis] == 1 ? b[axis] : graph_.unify(a[axis], b[axis], "broadcast sizes");
    }
    return a;
  }
  Shape broadcast_all() const {
    Shape shape;
    for (const Value operand : in_) shape = broadcast(shape, operand->shape);
    return shape;
  }
  void broadcasts_to(Value x, const Shape& shape) const {
    if (x->rank() == 0) return;
    ranked(x, static_cast<int>(shape.size()));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (x->shape[axis] != 1) graph_.unify(x->shape[axis], shape[axis], "broadcast sizes");
    }
  }

  void same_shape(Value x, const Shape& shape) const {
    ranked(x, static_cast<int>(shape.size()));
    for (size_t axis = 0; axis < shape.size(); ++axis)
      graph_.unify(x->shape[axis], shape[axis], "the sizes of operands");
  }

 protected:
  Graph& graph_;
  const Values& in_;
};

}  // namespace xg::graph
