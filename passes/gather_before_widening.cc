// A lookup in a quantized or 16-bit table widens the rows that it reads, and not the table.

#include "graph/quantized.h"
#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

// The rows of a 4-bit matrix. They are packed as a linear's weights are, so that a tied table is stored once.
Value gather_int4(Rewriter& r, Value integers, Value index) {
  const Value pairs = r.unsqueeze(r.gather(r.make(PackInt4{}, {integers}), 0, index), 2);
  const std::array<int64_t, 2> shifts = {0, 4};
  const Value shifted = r.binary(Fn::kShiftRight, pairs, r.constant(Tensor::from_integers(DType::kU8, {2}, shifts)));
  const Value values = r.binary(Fn::kSubtract, r.cast(r.binary(Fn::kAnd, shifted, 15.0), DType::kI8), 8.0);
  const Size rows = pairs->shape[0];
  return r.slice(r.reshape(values, {rows, pairs->shape[1] * 2}), 1, 0, integers->shape[1]);
}

Value gather_first(Rewriter& r, Value node) {
  if (!node->is<Gather>() || !node->input(0)->is_constant) return nullptr;
  const Value table = node->input(0);
  const Value index = node->input(1);
  const int axis = node->as<Gather>()->axis;
  if (table->is<Cast>() && size_of(table->dtype) > size_of(table->input(0)->dtype)) {
    return r.cast(r.gather(table->input(0), axis, index), table->dtype);
  }
  if (!table->is<Dequantize>() || !varies_only_along(index, axis, node->shape)) return nullptr;
  Values operands = table->inputs;
  const Value scale = operands[1];
  const bool varies = scale->rank() > 0 && scale->shape[axis] != 1;
  if (varies && scale->shape[axis] != table->shape[axis]) return nullptr;
  const std::optional<QuantizedWeight> weight = quantized_weight(table);
  const bool is_int4 = weight && axis == 0 && table->rank() == 2 && weight->fits_int4();
  operands[0] = is_int4 ? gather_int4(r, operands[0], index) : r.gather(operands[0], axis, index);
  if (varies) {
    operands[1] = r.gather(scale, axis, index);
    operands[2] = weight && weight->is_symmetric() ? r.full(operands[1]->shape, 0, DType::kI8)
                                                   : r.gather(operands[2], axis, index);
  }
  return r.make(table->op, operands);
}

}  // namespace

size_t gather_before_widening(Graph& graph) { return Rewriter::run(graph, gather_first); }

}  // namespace xg::passes
