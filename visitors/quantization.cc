// A Quantize or Dequantize that no product or other arithmetic has absorbed. An absorbed Dequantize emits no node: its
// reader aliases its input (see XnnBuilder::operand and dynamic_integers). One that gets here has a reader that needs
// the real numbers.

#include <algorithm>

#include "graph/quantized.h"
#include "schema/xnn/payload.h"
#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;

Shape block_size(Value node) {
  Shape block = node->shape;
  const Shape& counts = node->input(1)->shape;
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    block[axis] = counts[axis] == block[axis] ? 1 : floor_divide(block[axis], counts[axis]);
  }
  return block;
}

std::string why_not_static(Value node) {
  const std::string what = node->is<Quantize>() ? "quantize" : "dequantize";
  const DType stored = node->is<Quantize>() ? node->dtype : node->input(0)->dtype;
  if (size_of(stored) != 1) return cat("XNNPACK cannot ", what, " ", name_of(stored));
  const Shape block = block_size(node);
  const bool is_in_rows = !block.empty() && element_count(block) == block.back();
  if (element_count(node->input(1)->shape) == 1 || (is_in_rows && block.back() == node->shape.back())) {
    return cat("XNNPACK can ", what, " by parameters from run time, or for each token, only on the way into a linear ",
               "or a convolution with symmetric quantized weights");
  }
  if (is_in_rows && block.back() != 1) {
    return cat("a group-wise ", what, " needs a weight of a linear, but its input comes from ",
               node->input(0)->origin->text());
  }
  return cat("a ", what, " with block size ", text(block), " is neither per tensor, per token, nor of a weight");
}

}  // namespace

void visit_quantize(XnnBuilder& x, Value node) {
  if (!x.result_quantization()) throw Refusal{why_not_static(node)};
  Id floats = x.elements(node->input(0));
  // Our runtime does this by itself.
  if (x.mode() == Mode::kExecuTorch) {
    const Bounds saturating = {.max = xnn::kSaturatingSteps * x.result_quantization()->scale};
    floats = x.emit_partial(xnn::XNodeUnion::XNNClamp, xnn::UnaryNodeT(), {floats}, saturating);
  }
  x.emit(xnn::XNodeUnion::XNNConvert, xnn::UnaryNodeT(), {floats});
}

void visit_dequantize(XnnBuilder& x, Value node) {
  const std::optional<PortQuantization> parameters = static_parameters(node);
  if (!parameters) throw Refusal{why_not_static(node)};
  x.emit(xnn::XNodeUnion::XNNConvert, xnn::UnaryNodeT(), {x.integers(node->input(0), *parameters)});
}

}  // namespace xg::visitors
