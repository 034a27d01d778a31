#pragma once

// The XNNGraph nodes and values that compute one value of the graph. A delegate is one piece or several.

#include <cmath>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::visitors {

using Id = uint32_t;

struct XnnValue {
  graph::Value source = nullptr;  // The node whose elements it holds. Null for a weight or a temporary.
  xnn::XNNDatatype datatype = xnn::XNNDatatype::fp32;
  graph::Shape shape;
  graph::Value data = nullptr;  // The bytes of a constant.

  // Integers that are only moved need no parameters of their own: with scale 0 they take their neighbours'.
  float scale = 0;
  int32_t zero_point = 0;
  graph::Value scales = nullptr;
  int32_t channel_dim = 0;
  int32_t group_size = 0;
  int32_t nonbatch_dims = 0;

  bool is_static_int8() const { return datatype == xnn::XNNDatatype::qint8 || datatype == xnn::XNNDatatype::quint8; }
};

// A node's table, but for its ids.
using Attributes = std::variant<xnn::UnaryNodeT, xnn::BinaryNodeT, xnn::ConvNodeT, xnn::PoolNodeT, xnn::CatNodeT,
                                xnn::FullyConnectedNodeT, xnn::TransposeNodeT, xnn::ResizeNodeT, xnn::PadNodeT,
                                xnn::ReshapeNodeT, xnn::SliceNodeT, xnn::LeakyReluNodeT, xnn::EluNodeT>;

struct Bounds {
  float min = -INFINITY;
  float max = INFINITY;
  bool operator==(const Bounds&) const = default;
};

struct XnnNode {
  xnn::XNodeUnion kind;
  Attributes attributes;
  std::vector<Id> inputs;
  Id output;
  Bounds bounds;
  const graph::Origin* origin;
  bool only_moves = false;  // Then the fill of a pad of integers is an integer, not the real number that it stands for.
};

struct Piece {
  std::vector<XnnValue> values;
  std::vector<XnnNode> nodes;
  graph::Values inputs;  // What it reads, other than constants that it holds.

  bool fuses = false;  // It does more at once than an elementwise kernel could.
  size_t implicit_dequantizes = 0;
  size_t fused_activations = 0;
  std::vector<std::string> caveats;
};

}  // namespace xg::visitors
