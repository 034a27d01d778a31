// Pools and resizing.

#include "schema/xnn/payload.h"
#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;

xnn::PoolNodeT pool_table(const Window& window) {
  auto table = with_padding<xnn::PoolNodeT>(window);
  table.pooling_height = attribute(window.size[0]);
  table.pooling_width = attribute(window.size[1]);
  table.stride_height = attribute(window.stride[0]);
  table.stride_width = attribute(window.stride[1]);
  return table;
}

}  // namespace

void visit_max_pool(XnnBuilder& x, Value node) {
  x.emit_movement(XNNMaxPooling2d, pool_table(node->as<MaxPool>()->window), {x.elements(node->input(0))});
}

void visit_avg_pool(XnnBuilder& x, Value node) {
  x.emit(XNNAvgPooling2d, pool_table(node->as<AvgPool>()->window), {x.operand(node->input(0))});
}

void visit_resize(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Resize>();
  xnn::ResizeNodeT table;
  table.new_height = attribute(op.height);
  table.new_width = attribute(op.width);
  table.flags = op.align_corners ? xnn::kAlignCorners : 0;
  // With one pixel there are no corners to align: PyTorch then takes the first, and XNNPACK another.
  decline_unless(!op.align_corners || (op.height != 1 && op.width != 1), "it aligns the corners of a single pixel");
  x.emit(XNNStaticResizeBilinear2D, table, {x.operand(node->input(0))});
}

}  // namespace xg::visitors
