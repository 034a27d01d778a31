#pragma once

// The steps that our kernels run.

#include <optional>

#include "graph/graph.h"

namespace xg::serializer {

class MethodWriter;
struct Task;

// What the kernel for a node reads, or nothing if there is no such kernel.
std::optional<graph::Values> kernel_inputs(graph::Value node);

// With `in_place`, nothing reads the node's first operand later, so that a scatter may write into it.
void add_kernel_steps(MethodWriter& method, const Task& task, bool in_place);

}  // namespace xg::serializer
