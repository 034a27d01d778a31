#pragma once

// Questions that passes, visitors and the serializer all ask of a graph.

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace xg::graph {

// Who reads each live node.
class Users {
 public:
  explicit Users(const Graph& graph);

  const Values& order() const { return order_; }  // The live nodes.
  const Values& of(Value value) const;            // Each user once.
  bool is_result(Value value) const;              // An output, a state's next value, or a check.
  size_t count(Value value) const { return of(value).size() + (is_result(value) ? 1 : 0); }

 private:
  Values order_;
  std::vector<Values> users_;  // By id.
  std::vector<bool> is_result_;
};

// The number that fills a value, if it is a repeated scalar or a small constant of equal elements.
std::optional<double> uniform_value(Value value);

// Whether every element of a constant satisfies `test`, which may be costly to find out.
bool all_elements(Value constant, bool (*test)(double));

// Whether a constant is computed from one that is marked as learned.
bool is_learned(Value constant);

// Elementwise, Where, Cast or Clamp.
bool is_pointwise(Value value);

// Whether `value` varies along `axis` of `shape` at most, so that it is a scalar or a vector in disguise.
bool varies_only_along(Value value, int axis, const Shape& shape);

// At the example sizes.
int64_t example_bytes(Value value);

// The constant operand of a two-operand node, and the other. Both are null unless just one is constant.
struct ConstantAndOther {
  Value constant = nullptr;
  Value other = nullptr;
};
ConstantAndOther split_operands(Value node);

}  // namespace xg::graph
