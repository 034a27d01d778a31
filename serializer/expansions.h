#pragma once

// Compositions for nodes that cannot be run as they are. Each gives an equal value, or null if it knows of none.

#include "graph/builder.h"

namespace xg::serializer {

// Of nodes that XNNPACK or a kernel can run.
graph::Value expand_for_kernels(const graph::Builder& b, graph::Value node);
// Of nodes that XNNPACK can run.
graph::Value expand_for_xnnpack(const graph::Builder& b, graph::Value node);

// These serve both.
graph::Value with_flat_batch(const graph::Builder& b, graph::Value product);
graph::Value with_explicit_padding(const graph::Builder& b, graph::Value max_pool);

}  // namespace xg::serializer
