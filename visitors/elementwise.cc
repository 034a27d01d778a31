// Elementwise functions, softmax and mean.

#include <algorithm>

#include "schema/xnn/payload.h"
#include "visitors/xnn_builder.h"

namespace xg::visitors {
namespace {

using namespace graph;

struct Function {
  Fn fn;
  xnn::XNodeUnion kind;
  bool takes_int8;
  const char* caveat = nullptr;  // Of float32.
};

constexpr Function kFunctions[] = {
    {Fn::kAbs, XNNAbs, true},
    {Fn::kNegate, XNNNegate, true},
    {Fn::kSquare, XNNSquare, true},
    {Fn::kFloor, XNNFloor, false},
    {Fn::kCeil, XNNCeiling, false},
    {Fn::kTanh, XNNTanh, true},
    {Fn::kGelu, XNNGelu, true},
    {Fn::kHardswish, XNNHardswish, true},
    {Fn::kSigmoid, XNNSigmoid, true, "XNNPACK's sigmoid may give NaN for magnitudes above 1e26"},
    {Fn::kSqrt, XNNSquareRoot, false, "XNNPACK's sqrt is wrong for denormals, and from 8e37 up"},
    {Fn::kRsqrt, XNNReciprocalSquareRoot, false, "XNNPACK's rsqrt is wrong for 0 and denormals, and from 8e37 up"},
    {Fn::kLog, XNNLog, false, "XNNPACK's log is wrong for denormals, and near 3e38"},
    {Fn::kExp, XNNExp, false, "XNNPACK's exp uses no SIMD"},
    {Fn::kSin, XNNSin, false, "XNNPACK's sin uses no SIMD"},
    {Fn::kCos, XNNCos, false, "XNNPACK's cos uses no SIMD"},
    {Fn::kAdd, XNNAdd, true},
    {Fn::kSubtract, XNNSubtract, true},
    {Fn::kMultiply, XNNMultiply, true},
    {Fn::kDivide, XNNDiv, false},
    {Fn::kMinimum, XNNMinimum, false, "XNNPACK's minimum may hide a NaN"},
    {Fn::kMaximum, XNNMaximum, false, "XNNPACK's maximum may hide a NaN"},
    {Fn::kPrelu, XNNPReLU, false},
};

// ELU, and PReLU with one slope, hold their second operand as an attribute.
bool visit_with_parameter(XnnBuilder& x, Value node) {
  if (!node->is(Fn::kElu) && !node->is(Fn::kPrelu)) return false;
  const std::optional<double> parameter = uniform_value(node->input(1));
  if (!parameter || node->input(0)->shape != node->shape) return false;
  if (node->is(Fn::kElu)) {
    xnn::EluNodeT table;
    table.alpha = static_cast<float>(*parameter);
    decline_unless(table.alpha > 0 && std::isnormal(table.alpha), "XNNPACK's ELU needs a positive alpha");
    x.emit(XNNELU, table, {x.operand(node->input(0))});
  } else {
    xnn::LeakyReluNodeT table;
    table.negative_slope = static_cast<float>(*parameter);
    x.emit(XNNLeakyReLU, table, {x.operand(node->input(0))});
  }
  return true;
}

// Whether an operand is as large as the result for some inputs, and broadcast for others.
bool broadcasting_can_change(Value operand, const Shape& result) {
  if (operand->is_constant || operand->shape == result) return false;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if ((operand->rank() == 0 || operand->shape[axis] == 1) && result[axis].lowest() > 1) return false;
  }
  return !is_static(result);
}

}  // namespace

void visit_elementwise(XnnBuilder& x, Value node) {
  if (visit_with_parameter(x, node)) return;
  const auto* function = std::ranges::find(kFunctions, node->as<Elementwise>()->fn, &Function::fn);
  decline_unless(function != std::end(kFunctions), "XNNPACK has no ", node->op_name());
  decline_unless(function->takes_int8 || !x.result_quantization(), "XNNPACK has no int8 ", node->op_name());
  std::vector<Id> operands;
  for (const Value operand : node->inputs) {
    operands.push_back(x.operand(operand));
    // Our runtime gives each node its own memory, and so is safe from this.
    if (x.mode() == Mode::kExecuTorch && broadcasting_can_change(operand, node->shape)) {
      x.note(
          "ExecuTorch's XNNPACK may give wrong numbers if a broadcast axis has size 1 in one call and more in a "
          "later one; make the first call at the largest size");
    }
  }
  if (function->caveat != nullptr && !x.result_quantization()) x.caveat(function->caveat);
  x.emit(function->kind, operands.size() == 1 ? Attributes(xnn::UnaryNodeT()) : xnn::BinaryNodeT(), operands);
}

void visit_clamp(XnnBuilder& x, Value node) { x.emit(XNNClamp, xnn::UnaryNodeT(), {x.operand(node->input(0))}); }

void visit_cast(XnnBuilder& x, Value node) {
  decline_unless(is_float(node->dtype) && is_float(node->input(0)->dtype), "XNNPACK has no cast from ",
                 name_of(node->input(0)->dtype), " to ", name_of(node->dtype));
  x.emit(XNNConvert, xnn::UnaryNodeT(), {x.elements(node->input(0))});
}

void visit_normalize(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Normalize>();
  decline_unless(op.op == NormalizeOp::kSoftmax, "XNNPACK has no norm or log-softmax");
  decline_unless(op.axis == node->rank() - 1, "XNNPACK's softmax runs only along the last axis");
  x.emit(XNNSoftmax, xnn::UnaryNodeT(), {x.operand(node->input(0))});
}

void visit_reduce(XnnBuilder& x, Value node) {
  const auto& op = *node->as<Reduce>();
  decline_unless(op.op == ReduceOp::kMean && op.axes == Axes{node->rank() - 3, node->rank() - 2},
                 "the only reduction in an XNNGraph is the mean of an image");
  const Size pixels = element_count(permuted(node->input(0)->shape, op.axes));
  const int64_t most_pixels = x.mode() == Mode::kFastest ? pixels.highest() : pixels.example();
  decline_unless(!x.result_quantization() || most_pixels <= INT32_MAX / UINT8_MAX,
                 "its sum could pass the 32 bits that XNNPACK has for it");
  xnn::UnaryNodeT table;
  table.flags = xnn::kKeepDims;
  x.emit(XNNGlobalAvgPooling2d, table, {x.operand(node->input(0))});
}

}  // namespace xg::visitors
