#pragma once

// From a graph that has been through the passes to a file.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/os/atomic_file.h"
#include "graph/module.h"

namespace xg::serializer {

// Where a node's result lies once a step has run, in elements from the start of the buffer of one of the step's
// outputs. That of a Measure is its step's input.
struct StepResult {
  graph::Value value;
  size_t step;
  size_t output;
  graph::Shape strides;  // For the value's own shape.
  graph::Size offset;
  graph::Size output_offset;
};

struct Written {
  size_t delegate_steps = 0;
  size_t kernel_steps = 0;
  size_t implicit_dequantizes = 0;
  size_t fused_activations = 0;
  std::map<std::string, size_t> delegated;                       // XNNGraph nodes, by name.
  std::map<std::string, std::map<std::string, size_t>> kernels;  // Kernel steps, by name and then by reason.
  std::vector<StepResult> results;                               // Of the last method, in the order of its steps.
};

// Writes a whole .xnng file, for the caller to commit. Nodes that nothing can run are first replaced, in `graph`, by
// compositions of others. With `fully_delegated`, throws with every reason unless XNNPACK computes everything.
Written write_xnng(graph::Graph& graph, AtomicFile& file, bool fully_delegated = false);
Written write_xnng(graph::Module& module, AtomicFile& file, bool fully_delegated = false);

// The whole graph as one framed XNNGraph that holds its own constants, for a container of another kind. Its arguments
// are the graph's inputs and then its outputs, dense, and it uses only what ExecuTorch's reader takes.
class WholePayload {
 public:
  explicit WholePayload(graph::Graph& graph);  // Throws with every reason if there can be no such XNNGraph.

  uint64_t size() const { return size_; }
  void append_to(AtomicFile& file) const;
  const Written& written() const { return written_; }

 private:
  std::vector<std::byte> head_;  // The header and the FlatBuffer.
  graph::Values constants_;
  uint64_t size_ = 0;
  Written written_;
};

}  // namespace xg::serializer
