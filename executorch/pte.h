#pragma once

// Exchange with ExecuTorch: .pte files whose method is fully delegated to XNNPACK.

#include <string>

#include "base/os/atomic_file.h"
#include "base/os/mapped_file.h"
#include "graph/graph.h"
#include "serializer/serializer.h"

namespace xg::executorch {

// Whether `bytes` begin as a .pte file does.
bool looks_like_pte(Bytes bytes);

// Rewraps the XNNGraphs of a .pte as a whole .xnng file, for the caller to commit. Named data that the .pte lacks is
// looked for in the .ptd files beside it.
serializer::Written import_pte(const std::string& path, AtomicFile& file);

// Writes a whole .pte file, for the caller to commit. Throws with every reason unless the graph is one XNNGraph.
serializer::Written export_pte(graph::Graph& graph, AtomicFile& file);

}  // namespace xg::executorch
