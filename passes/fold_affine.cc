// A constant scale or shift of each output channel, such as a batch norm, goes into the weights and bias before it.

#include <cmath>

#include "graph/rewriter.h"
#include "passes/passes.h"

namespace xg::passes {
namespace {

using namespace graph;

// Scaling must not cost a weight its small storage, nor a tied weight its single copy.
bool may_scale(Rewriter& r, Value product) {
  Value weight = product->input(1);
  for (;; weight = weight->input(0)) {
    if (!weight->is_constant || !r.has_one_user(weight)) return false;
    if (!weight->is_view()) break;
  }
  return !weight->is<Dequantize>() && !(weight->is<Cast>() && product->is<Linear>());
}

Value fold_into_layer(Rewriter& r, Value node) {
  const bool scales = node->is(Fn::kMultiply) || node->is(Fn::kDivide);
  if (!scales && !node->is(Fn::kAdd) && !node->is(Fn::kSubtract)) return nullptr;
  const auto [constant, result] = split_operands(node);
  if (result == nullptr || result->shape != node->shape || !r.has_one_user(result)) return nullptr;
  if (result != node->input(0) && !node->is(Fn::kAdd) && !node->is(Fn::kMultiply)) return nullptr;
  const Value product = result->is<Reshape>() ? result->input(0) : result;
  if (!product->is<Linear>() && !product->is<Conv>() && !product->is<ConvTranspose>()) return nullptr;
  const Size channels = product->shape.back();
  const Value bias = product->optional_input(2);
  if (node->rank() == 0 || node->shape.back() != channels || !channels.is_static() || !r.has_one_user(product) ||
      !varies_only_along(constant, node->rank() - 1, node->shape) || (bias != nullptr && !bias->is_constant)) {
    return nullptr;
  }
  const Fn fn = node->as<Elementwise>()->fn;
  const Value vector = r.broadcast(r.reshape(constant, {element_count(constant->shape)}), {channels});
  Value weight = product->input(1);
  if (scales) {
    const Value factor = fn == Fn::kDivide ? r.unary(Fn::kReciprocal, vector) : vector;
    if (!may_scale(r, product) || !all_elements(factor, [](double x) { return std::isfinite(x); })) return nullptr;
    weight = r.binary(fn, weight, r.along_axis(vector, 0, weight->rank()));
  }
  const Value folded_bias =
      scales && bias == nullptr ? nullptr : r.binary(fn, bias != nullptr ? bias : r.scalar(0, node->dtype), vector);
  r.graph().set_origin(product->origin);
  return r.reshape(r.make(product->op, {product->input(0), weight, folded_bias}), node->shape);
}

}  // namespace

size_t fold_affine(Graph& graph) { return Rewriter::run(graph, fold_into_layer); }

}  // namespace xg::passes
