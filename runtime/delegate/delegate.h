#pragma once

// What a model keeps of a delegate step.
//
// An XNNGraph runs as a row of small XNNPACK runtimes, mostly of one node each, and we place the values between them.
// That costs under a microsecond a node. In return XNNPACK's fusions and in-place reuse, which are wrong at some
// shapes, never apply; a node that cannot be reshaped safely is rebuilt alone; and weights are packed, shared and
// cached by node.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/constant_store.h"
#include "runtime/fast_paths/fast_path.h"
#include "runtime/tensor_view.h"
#include "schema/container.h"
#include "schema/xnn_checked_graph.h"

namespace xg::fb {
struct Step;
}

namespace xg::runtime {

// The nodes of one XNNPACK runtime: a single node, or the Convert that makes a qdint8 value (which cannot leave its
// runtime) followed by products that read it.
struct Unit {
  std::vector<xnn::Node> nodes;
  std::vector<uint32_t> packs;  // For each node with packed weights, its entry in the model's PackedWeights.
};

struct Delegate {
  static Result<std::unique_ptr<Delegate>> load(const schema::Container& container, const fb::Step& step,
                                                ConstantStore& store, bool xnnpack_only);

  // Checks the step's operands, inputs first, against the graph, and gives every value its shape.
  Status infer_shapes(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                      std::span<xnn::Shape> shapes) const;

  xnn::CheckedGraph graph;
  Bytes flatbuffer;

  // Either these,
  std::unique_ptr<FastPath> fast_path;
  uint32_t fast_path_pack = 0;
  // or these.
  std::vector<Unit> units;
  std::vector<const std::byte*> constants;  // By value: the widened data of a constant that is not packed, or null.
};

// Whether XNNPACK packs the node's filter and bias, once, into memory of ours.
bool has_packed_weights(const xnn::CheckedGraph& graph, const xnn::Node& node);

Bytes bytes_of(const xnn::Constant& constant);

}  // namespace xg::runtime
