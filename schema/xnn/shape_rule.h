#pragma once

// The shape of a node's output, written once for numbers and for symbolic sizes. It checks nothing: see infer_shapes().

#include <algorithm>
#include <span>

#include "schema/require.h"
#include "schema/xnn/checked_graph.h"
#include "schema/xnn/xnn_graph_generated.h"

namespace xg::xnn {

constexpr int64_t broadcast(int64_t a, int64_t b) { return a == 1 ? b : a; }

// AnyShape has a `rank` and `sizes`. A size is made from a number, and has +, *, / and broadcast().
template <typename AnyShape>
AnyShape output_shape(const CheckedGraph& graph, const Node& node, std::span<const AnyShape> shapes) {
  using Size = typename decltype(AnyShape::sizes)::value_type;
  const AnyShape& first = shapes[node.inputs[0]];
  const AnyShape& second = shapes[node.inputs[node.input_count > 1 ? 1 : 0]];
  const auto from_end = [](const AnyShape& shape, size_t back) {
    return back < shape.rank ? shape.sizes[shape.rank - 1 - back] : Size(1);
  };
  const bool transposed = (node.flags & kTransposeWeights) != 0;
  AnyShape out = first;
  auto& sizes = out.sizes;
  switch (node.family) {
    case Family::kBinary:
    case Family::kMatmul:
      out.rank = std::max(first.rank, second.rank);
      for (size_t back = 0; back < out.rank; ++back) {
        Size& size = sizes[out.rank - 1 - back];
        if (node.family == Family::kBinary || back >= 2) {
          size = broadcast(from_end(first, back), from_end(second, back));
        } else {
          size = back == 1 ? from_end(first, 1) : from_end(second, transposed ? 1 : 0);
        }
      }
      break;
    case Family::kFullyConnected:
      sizes[out.rank - 1] = second.sizes[transposed ? 1 : 0];
      break;
    case Family::kAttention:
      sizes[out.rank - 1] = from_end(shapes[node.inputs[2]], 0);
      break;
    case Family::kConvolution:
      sizes[3] = Size(channels_of(graph, node).out);
      [[fallthrough]];
    case Family::kPool:
      for (size_t axis = 1; const Window& window : windows_of(node)) {
        const int64_t margin = window.before + window.after - window.reach();
        sizes[axis] = node.kind == XNodeUnion::XNNConvTranspose2d
                          ? sizes[axis] * Size(window.stride) + Size(window.adjustment - margin - window.stride)
                          : (sizes[axis] + Size(margin + window.stride)) / Size(window.stride);
        ++axis;
      }
      break;
    case Family::kResize:
      sizes[1] = Size(node.as<ResizeNode>().new_height());
      sizes[2] = Size(node.as<ResizeNode>().new_width());
      break;
    case Family::kMean:
      sizes[out.rank - 3] = sizes[out.rank - 2] = Size(1);
      if ((node.flags & kKeepDims) == 0) {
        out.rank -= 2;
        sizes[out.rank - 1] = from_end(first, 0);
      }
      break;
    case Family::kReshape: {
      const auto* wanted = node.as<ReshapeNode>().new_shape();
      out.rank = length(wanted);
      int64_t known = 1;
      for (uint32_t axis = 0; axis < out.rank; ++axis) known *= std::max(wanted->Get(axis), 1U);
      for (uint32_t axis = 0; axis < out.rank; ++axis) {
        sizes[axis] = Size(wanted->Get(axis));
        if (wanted->Get(axis) != 0) continue;
        Size elements(1);
        for (size_t i = 0; i < first.rank; ++i) elements = elements * first.sizes[i];
        sizes[axis] = elements / Size(known);
      }
      break;
    }
    case Family::kTranspose:
      for (uint32_t axis = 0; axis < out.rank; ++axis)
        sizes[axis] = first.sizes[node.as<TransposeNode>().perm()->Get(axis)];
      break;
    case Family::kSlice:
      for (uint32_t axis = 0; axis < out.rank; ++axis) {
        if (const uint32_t size = node.as<SliceNode>().sizes()->Get(axis); size != 0) sizes[axis] = Size(size);
      }
      break;
    case Family::kPad:
      for (uint32_t axis = 0; axis < out.rank; ++axis) {
        const auto& pad = node.as<PadNode>();
        sizes[axis] = sizes[axis] + Size(int64_t{pad.pre_paddings()->Get(axis)} + pad.post_paddings()->Get(axis));
      }
      break;
    case Family::kConcatenate:
      for (const uint32_t axis = node.as<CatNode>().axis(); const uint32_t input : node.used_inputs().subspan(1)) {
        sizes[axis] = sizes[axis] + shapes[input].sizes[axis];
      }
      break;
    default:
      break;
  }
  std::fill(sizes.begin() + out.rank, sizes.end(), Size(0));
  return out;
}

}  // namespace xg::xnn
