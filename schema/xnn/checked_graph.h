#pragma once

// An XNNGraph that has been validated, in a form that needs no more lookups: ids have become indices.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "schema/xnn/payload.h"

namespace xg::xnn {

enum class XNNDatatype : int16_t;
enum class XNodeUnion : uint8_t;

inline constexpr float kUnbounded = std::numeric_limits<float>::infinity();

struct Shape {
  size_t rank = 0;
  std::array<int64_t, kMaxDims> sizes{};  // 0 past the rank.

  // There are at most kMaxDims.
  static Shape of(std::span<const int64_t> sizes);

  std::span<const int64_t> span() const { return {sizes.data(), rank}; }
  int64_t& operator[](size_t axis) { return sizes[axis]; }
  int64_t operator[](size_t axis) const { return sizes[axis]; }
  int64_t from_end(size_t back) const { return back < rank ? sizes[rank - 1 - back] : 1; }
  int64_t elements() const;
  bool operator==(const Shape&) const = default;
};

// What one element, or two of 4 bits, is stored as.
DType storage_type(XNNDatatype datatype);

struct Constant {
  uint64_t size = 0;                // As stored.
  const std::byte* data = nullptr;  // A writer may leave this null: then only the size is checked.
  DType stored_as = DType::kF32;    // kF16 or kBF16 if an fp32 value is stored narrower.
};

struct Value {
  XNNDatatype datatype{};
  Shape shape;                // As declared: binding only for a constant.
  uint32_t id = kNoId;        // Its id_out.
  uint32_t constant = kNoId;  // Into CheckedGraph::constants.
  uint32_t external_id = kNoId;
  uint32_t flags = 0;

  float scale = 0;
  int32_t zero_point = 0;
  uint32_t scales = kNoId;  // Into CheckedGraph::constants: F32 per channel, BF16 per group.
  uint32_t channel_dim = 0;
  uint32_t group_size = 0;
  uint32_t nonbatch_dims = 0;

  bool holds_indices = false;  // ArgMaxPooling writes int32, whatever is declared.

  DType argument_type() const { return holds_indices ? DType::kI32 : storage_type(datatype); }
  bool is_constant() const { return constant != kNoId; }
  bool is_input() const { return (flags & kExternalInput) != 0; }
  bool is_output() const { return (flags & kExternalOutput) != 0; }
};

// Kinds of node that share their rules.
enum class Family : uint8_t {
  kUnary,
  kConvert,
  kSoftmax,
  kBinary,
  kFullyConnected,
  kMatmul,
  kAttention,
  kConvolution,
  kPool,
  kMean,
  kResize,
  kCopy,
  kReshape,
  kTranspose,
  kSlice,
  kPad,
  kConcatenate,
};

Family family_of(XNodeUnion kind);

struct Node {
  XNodeUnion kind{};
  Family family{};
  uint32_t position = 0;  // In xnodes.
  uint32_t flags = 0;
  uint32_t input_count = 0;
  // Into CheckedGraph::values, in the order of the node's table, or kNoId. A missing bias is not counted.
  std::array<uint32_t, 5> inputs{kNoId, kNoId, kNoId, kNoId, kNoId};
  uint32_t output = kNoId;
  uint32_t index_output = kNoId;  // Of XNNArgMaxPooling2d.
  float min = -kUnbounded;
  float max = kUnbounded;
  const void* table = nullptr;

  std::span<const uint32_t> used_inputs() const { return {inputs.data(), input_count}; }
  bool is_bounded() const { return min > -kUnbounded || max < kUnbounded; }

  template <typename Table>
  const Table& as() const {
    return *static_cast<const Table*>(table);
  }
};

struct CheckedGraph {
  const XNNGraph* source = nullptr;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<uint32_t> externals;  // The value of each external id, or kNoId for an unused argument.
  std::vector<Constant> constants;  // Those of the XNNGraph at their own indices, then scales that it holds inline.
  std::vector<std::vector<uint16_t>> narrowed_scales;  // Owns inline group scales, as BF16.
  size_t dead_nodes = 0;
  bool is_plain = true;  // `source` says just what this does: it has no dead node, and nothing of older formats.

  const Value& input(const Node& node, size_t index) const { return values[node.inputs[index]]; }
  // For a fully connected node or a convolution.
  bool has_constant_weights(const Node& node) const {
    return input(node, 1).is_constant() && (node.input_count == 2 || input(node, 2).is_constant());
  }
};

// A convolution or a pool along one axis.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t adjustment = 0;

  int64_t reach() const { return (size - 1) * dilation + 1; }
  bool is_padded() const { return before != 0 || after != 0; }
};

// Along the height, then the width.
std::array<Window, 2> windows_of(const Node& node);

struct Channels {
  int64_t in = 0;
  int64_t out = 0;
};

// Of a convolution, or of a fully connected node whose filter is constant.
Channels channels_of(const CheckedGraph& graph, const Node& node);

// "node 3 (XNNConv2d)"
std::string describe(const Node& node);

}  // namespace xg::xnn
