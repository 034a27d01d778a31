#pragma once

#include "graph/rewriter.h"

namespace xg::passes {

// GELU or hardswish, if `node` ends one that is written out; or null. A rule of `simplify`.
graph::Value find_activation(graph::Rewriter& r, graph::Value node);

}  // namespace xg::passes
