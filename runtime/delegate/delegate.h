#pragma once

// What a model keeps of a delegate step.
//
// An XNNGraph runs as a row of small XNNPACK runtimes, mostly of one node each, and we place the values between them.
// That costs under a microsecond a node. In return XNNPACK's fusions and in-place reuse, which are wrong at some
// shapes, never apply; a node that cannot be reshaped safely is rebuilt alone; and weights are packed, shared and
// cached by node. A fast path takes the place of one such runtime.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/constant_store.h"
#include "runtime/fast_paths/fast_path.h"
#include "runtime/tensor_view.h"
#include "schema/program/container.h"
#include "schema/xnn/checked_graph.h"

namespace xg::fb {
struct Method;
struct Step;
}  // namespace xg::fb

namespace xg::runtime {

// The nodes of one XNNPACK runtime: a single node, or the Convert that makes a qdint8 value (which cannot leave its
// runtime) followed by products that read it.
struct Unit {
  std::vector<xnn::Node> nodes;
  std::vector<uint32_t> operands;  // The values that it reads, packed weights aside, and then those that it writes.
  size_t input_count = 0;

  std::unique_ptr<FastPath> fast_path;  // Null if XNNPACK runs it.
  std::string_view fast_path_name;
  // Entries of the model's PackedWeights: the fast path's, or one for each node with packed weights.
  std::vector<uint32_t> packs;
};

struct Delegate {
  static Result<std::unique_ptr<Delegate>> load(const schema::Container& container, const fb::Method& method,
                                                const fb::Step& step, ConstantStore& store, bool xnnpack_only);
  // Fills `kept`.
  Status keep_constants(ConstantStore& store);

  // Checks the step's operands, inputs first, against the graph, and gives every value its shape.
  Status infer_shapes(std::span<const TensorView> inputs, std::span<const TensorView> outputs,
                      std::span<xnn::Shape> shapes) const;

  xnn::CheckedGraph graph;
  std::vector<Unit> units;
  std::string fast_paths;              // Their distinct names, for the profile.
  std::vector<const std::byte*> kept;  // By constant: the widened data of one that is read after packing, or null.
};

// Whether XNNPACK packs the node's filter and bias, once, into memory of ours.
bool has_packed_weights(const xnn::CheckedGraph& graph, const xnn::Node& node);
// XNNPACK neither offers nor asks for the packed weights of these, so the plain ones are kept.
bool is_packed_by_each_runtime(const xnn::Node& node);

Bytes bytes_of(const xnn::Constant& constant);

}  // namespace xg::runtime
