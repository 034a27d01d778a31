// Nodes that move floats or 8-bit integers, and compute nothing.

#include <algorithm>

#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;

// A size that changes is written as 0.
std::vector<uint32_t> fixed_sizes(const Shape& shape) {
  std::vector<uint32_t> sizes;
  for (const Size& size : shape) sizes.push_back(size.is_static() ? attribute(size) : 0);
  return sizes;
}

}  // namespace

void visit_reshape(XnnBuilder& x, Value node) {
  xnn::ReshapeNodeT table;
  table.new_shape = fixed_sizes(node->shape);
  table.num_dims = node->rank();
  decline_unless(std::ranges::count(table.new_shape, 0) <= 1, "XNNPACK can infer only one size of a reshape, and ",
                 text(node->shape), " has more that change");
  x.emit_movement(XNNStaticReshape, table, {x.elements(node->input(0))});
}

void visit_permute(XnnBuilder& x, Value node) {
  const Axes& order = node->as<Permute>()->order;
  xnn::TransposeNodeT table;
  table.perm.assign(order.begin(), order.end());
  table.num_dims = node->rank();
  x.emit_movement(XNNStaticTranspose, table, {x.elements(node->input(0))});
}

void visit_slice(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Slice>();
  decline_unless(op.step == 1 || op.length == 1, "XNNPACK's slices have no step");
  xnn::SliceNodeT table;
  table.num_dims = node->rank();
  table.sizes = fixed_sizes(node->shape);
  table.sizes[op.axis] = attribute(op.length);
  table.offsets.assign(node->rank(), 0);
  table.offsets[op.axis] = attribute(op.start);
  x.emit_movement(XNNStaticSlice, table, {x.elements(node->input(0))});
}

void visit_concat(XnnBuilder& x, Value node) {
  constexpr xnn::XNodeUnion kKinds[] = {XNNConcatenate2, XNNConcatenate3, XNNConcatenate4, XNNConcatenate5};
  decline_unless(node->inputs.size() <= 5, "XNNPACK joins at most five tensors");
  xnn::CatNodeT table;
  table.axis = node->as<Concat>()->axis;
  std::vector<Id> parts;
  for (const Value part : node->inputs) parts.push_back(x.elements(part));
  x.emit_movement(kKinds[parts.size() - 2], table, parts);
}

void visit_pad(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Pad>();
  const std::optional<double> fill = uniform_value(node->input(1));
  if (!fill) throw Refusal{"XNNPACK pads only with a constant"};
  xnn::PadNodeT table;
  table.padding_value = static_cast<float>(*fill);
  for (const Size& amount : op.before) table.pre_paddings.push_back(attribute(amount));
  for (const Size& amount : op.after) table.post_paddings.push_back(attribute(amount));
  x.emit_movement(XNNStaticConstantPad, table, {x.elements(node->input(0))});
}

}  // namespace xg::visitors
