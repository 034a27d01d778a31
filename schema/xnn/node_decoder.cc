#include <algorithm>

#include "schema/xnn/node_rules.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {
namespace {

using enum XNodeUnion;

// ExecuTorch's hints to pack a Convert's result, which only KleidiAI builds act on.
constexpr uint32_t kPackingHints = 0x180;

void connect(Node& node, std::initializer_list<uint32_t> inputs, uint32_t output, uint32_t flags) {
  std::copy(inputs.begin(), inputs.end(), node.inputs.begin());
  node.input_count = static_cast<uint32_t>(inputs.size());
  node.output = output;
  node.flags = flags;
}

template <typename Table>
void connect_one(Node& node) {
  const auto& table = node.as<Table>();
  connect(node, {table.input_id()}, table.output_id(), table.flags());
}

template <typename Table>
void connect_weighted(Node& node) {
  const auto& table = node.as<Table>();
  connect(node, {table.input1_id(), table.filter_id(), table.bias_id()}, table.output_id(), table.flags());
  if (table.bias_id() == kNoId) node.input_count = 2;
}

void connect_concatenate(Node& node) {
  const auto& cat = node.as<CatNode>();
  connect(node, {cat.input1_id(), cat.input2_id(), cat.input3_id(), cat.input4_id(), cat.input5_id()}, cat.output_id(),
          cat.flags());
  if (node.kind != XNNConcatenate5) {
    node.input_count = 2 + static_cast<uint32_t>(node.kind) - static_cast<uint32_t>(XNNConcatenate2);
  }
  std::fill(node.inputs.begin() + node.input_count, node.inputs.end(), kNoId);
}

void connect_any(Node& node) {
  if (node.kind == XNNLeakyReLU) return connect_one<LeakyReluNode>(node);
  if (node.kind == XNNELU) return connect_one<EluNode>(node);
  if (node.kind == XNNArgMaxPooling2d) {
    const auto& pool = node.as<ArgMaxPoolNode>();
    node.index_output = pool.output_index_id();
    return connect(node, {pool.input_id()}, pool.output_value_id(), pool.flags());
  }
  switch (node.family) {
    case Family::kBinary:
    case Family::kMatmul: {
      const auto& table = node.as<BinaryNode>();
      return connect(node, {table.input1_id(), table.input2_id()}, table.output_id(), table.flags());
    }
    case Family::kAttention: {
      const auto& table = node.as<AttentionNode>();
      return connect(node, {table.query_id(), table.key_id(), table.value_id(), table.scale_id(), table.mask_id()},
                     table.output_id(), table.flags());
    }
    case Family::kConcatenate:
      return connect_concatenate(node);
    case Family::kFullyConnected:
      return connect_weighted<FullyConnectedNode>(node);
    case Family::kConvolution:
      return connect_weighted<ConvNode>(node);
    case Family::kPool:
      return connect_one<PoolNode>(node);
    case Family::kResize:
      return connect_one<ResizeNode>(node);
    case Family::kPad:
      return connect_one<PadNode>(node);
    case Family::kReshape:
      return connect_one<ReshapeNode>(node);
    case Family::kSlice:
      return connect_one<SliceNode>(node);
    case Family::kTranspose:
      return connect_one<TransposeNode>(node);
    default:
      return connect_one<UnaryNode>(node);
  }
}

uint32_t meaningful_flags(Family family) {
  switch (family) {
    case Family::kFullyConnected:
    case Family::kMatmul:
      return kTransposeWeights;
    case Family::kResize:
      return kAlignCorners;
    case Family::kMean:
      return kKeepDims;
    default:
      return 0;
  }
}

bool honours_bounds(const Node& node) {
  constexpr std::array kBounded = {XNNAdd,   XNNSubtract,     XNNMultiply,    XNNDiv,
                                   XNNClamp, XNNAvgPooling2d, XNNMaxPooling2d};
  return node.family == Family::kFullyConnected || node.family == Family::kConvolution ||
         node.family == Family::kMean || std::find(kBounded.begin(), kBounded.end(), node.kind) != kBounded.end();
}

}  // namespace

Result<Node> decode_node(const XNode& source, uint32_t position) {
  const XNodeUnion kind = source.xnode_union_type();
  if (kind > XNodeUnion::MAX)
    return failure(Code::kUnsupported, "node ", position, " is of the unknown kind ", static_cast<int>(kind));
  if (kind == NONE || source.xnode_union() == nullptr)
    return failure(Code::kInvalidModel, "node ", position, " is empty");
  Node node{.kind = kind, .family = family_of(kind), .position = position, .table = source.xnode_union()};
  connect_any(node);

  if (node.family == Family::kPool) node.flags &= ~kKeepDims;
  if (node.family == Family::kConvert) node.flags &= ~kPackingHints;
  if (const uint32_t unknown = node.flags & ~meaningful_flags(node.family); unknown != 0) {
    return failure(Code::kUnsupported, describe(node), " has the unknown flags ", unknown);
  }
  if (const OutputMinMax* bounds = source.output_min_max(); bounds != nullptr && honours_bounds(node)) {
    node.min = bounds->output_min();
    node.max = bounds->output_max();
  }
  return node;
}

}  // namespace xg::xnn
