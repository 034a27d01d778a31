#pragma once

// Decides who computes each node: XNNPACK, one of our kernels, or nobody.

#include <cstdint>
#include <string>
#include <vector>

#include "visitors/visitors.h"

namespace xg::serializer {

struct Task {
  enum class Kind : uint8_t {
    kView,      // No step, unless a reshape needs a copy.
    kDelegate,  // `piece`.
    kMap,       // The elementwise kernel, for the nodes `fused`.
    kKernel,    // Another kernel.
  };

  Kind kind;
  graph::Value node;
  graph::Values inputs;
  visitors::Piece piece;
  graph::Values fused;  // Each after its operands; `node` is the last.
  std::string reason;   // Why a kernel and not XNNPACK.
};

// Tasks in an order in which they can run. Inputs, state, stored constants and empty values need none. A node that
// nothing can compute is replaced in `graph` by a composition of others; failing that, this throws with every reason.
std::vector<Task> plan_tasks(graph::Graph& graph, visitors::Mode mode);

}  // namespace xg::serializer
