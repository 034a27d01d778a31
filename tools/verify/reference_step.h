#pragma once

// The reference's side of one step, and how far from it the runtime may be.

#include <optional>
#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace xg::tools {

using KnownValues = std::unordered_map<graph::Value, graph::Tensor>;

// The nodes between some known values and a result.
class ReferenceStep {
 public:
  // `known` holds every input and state. `bindings` must outlive this object.
  ReferenceStep(graph::Value result, const KnownValues& known, const graph::Bindings& bindings);

  const graph::Values& nodes() const { return nodes_; }  // In order, without constants.
  graph::Tensor compute() const { return compute_nudged(0); }

  // Says how `got` differs from the result, if it does by more than rounding can explain.
  std::optional<std::string> difference(const graph::Tensor& got) const;

 private:
  // With a trial other than 0, every operand of arithmetic is first moved by about its rounding error.
  graph::Tensor compute_nudged(int trial) const;

  graph::Value result_;
  const graph::Bindings& bindings_;
  graph::Values nodes_;
  KnownValues operands_;
};

}  // namespace xg::tools
