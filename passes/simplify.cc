// Brings the many ways to write one thing to one form, so that later passes and the visitors meet few.

#include <algorithm>
#include <cmath>

#include "graph/rewriter.h"
#include "passes/activations.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int kMostProductRank = 6;

bool keeps_last_axes(Value reshape, int count) {
  const Shape& from = reshape->input(0)->shape;
  return reshape->rank() >= count && std::ssize(from) >= count && from.size() <= kMostProductRank &&
         std::equal(from.end() - count, from.end(), reshape->shape.end() - count);
}

Value drop_identity(Rewriter& r, Value node) {
  const bool adds = node->is(Fn::kAdd) || node->is(Fn::kSubtract);
  if (!adds && !node->is(Fn::kMultiply) && !node->is(Fn::kDivide) && !node->is(Fn::kPow)) return nullptr;
  const auto without = [&](Value x, Value other) {
    return uniform_value(other) == (adds ? 0 : 1) ? r.broadcast(x, node->shape) : nullptr;
  };
  return node->is(Fn::kAdd) || node->is(Fn::kMultiply) ? either_way(node, without)
                                                       : without(node->input(0), node->input(1));
}

Value expand_power(Rewriter& r, Value node) {
  if (!node->is(Fn::kPow) || !is_float(node->dtype) || node->input(0)->shape != node->shape) return nullptr;
  const Value x = node->input(0);
  const std::optional<double> exponent = uniform_value(node->input(1));
  if (exponent == 2) return r.unary(Fn::kSquare, x);
  if (exponent == 3) return r.mul(r.unary(Fn::kSquare, x), x);
  if (exponent == -1) return r.unary(Fn::kReciprocal, x);
  return nullptr;
}

Value name_function(Rewriter& r, Value node) {
  if (node->is(Fn::kDivide) && node->input(1)->is(Fn::kSqrt) && uniform_value(node->input(0)) == 1) {
    return r.broadcast(r.unary(Fn::kRsqrt, node->input(1)->input(0)), node->shape);
  }
  if (node->is(Fn::kReciprocal) && node->input(0)->is(Fn::kSqrt)) return r.unary(Fn::kRsqrt, node->input(0)->input(0));
  if (!node->is(Fn::kMultiply) || !is_float(node->dtype)) return nullptr;
  if (node->input(0) == node->input(1)) return r.unary(Fn::kSquare, node->input(0));
  return either_way(node, [&](Value x, Value gate) {
    return gate->is(Fn::kSigmoid) && gate->input(0) == x ? r.unary(Fn::kSilu, x) : nullptr;
  });
}

Value merge_bounds(Rewriter& r, Value node) {
  if (const auto* outer = node->as<Clamp>()) {
    const auto* inner = node->input(0)->as<Clamp>();
    if (inner == nullptr) return nullptr;
    const auto bounded = [&](float bound) { return std::clamp(bound, outer->min, outer->max); };
    return r.make(Clamp{bounded(inner->min), bounded(inner->max)}, node->input(0)->inputs);
  }
  if (node->dtype != DType::kF32 || (!node->is(Fn::kMinimum) && !node->is(Fn::kMaximum))) return nullptr;
  return either_way(node, [&](Value x, Value other) -> Value {
    const auto bound = static_cast<float>(uniform_value(other).value_or(NAN));
    if (std::isnan(bound) || x->shape != node->shape) return nullptr;
    return r.visit(node->is(Fn::kMinimum) ? Clamp{-INFINITY, bound} : Clamp{bound, INFINITY}, {x});
  });
}

Value choose_known_branch(Rewriter& r, Value node) {
  if (node->is<Check>()) return uniform_value(node->input(0)) == 1 ? r.scalar(1, DType::kBool) : nullptr;
  if (node->is(Fn::kNot) && node->input(0)->is(Fn::kNot)) return node->input(0)->input(0);
  if (!node->is<Where>()) return nullptr;
  if (node->input(0)->is(Fn::kNot)) return r.where(node->input(0)->input(0), node->input(2), node->input(1));
  const std::optional<double> condition = uniform_value(node->input(0));
  return condition ? r.broadcast(node->input(*condition != 0 ? 1 : 2), node->shape) : nullptr;
}

// Work on the small tensor and repeat the result, rather than the reverse.
Value broadcast_last(Rewriter& r, Value node) {
  if (!is_pointwise(node) && !node->is<MatMul>()) return nullptr;
  Values operands = node->inputs;
  for (Value& operand : operands) {
    if (operand->is<Broadcast>() && (!node->is<MatMul>() || keeps_last_axes(operand, 2))) operand = operand->input(0);
  }
  return operands == node->inputs ? nullptr : r.broadcast(r.visit(node->op, operands), node->shape);
}

// An activation goes before a reshape, next to the product that may absorb it.
Value reshape_last(Rewriter& r, Value node) {
  const bool is_softmax = node->is<Normalize>() && node->as<Normalize>()->op == NormalizeOp::kSoftmax &&
                          node->as<Normalize>()->axis == node->rank() - 1;
  if (node->is_constant || (!node->is<Clamp>() && !node->is<Cast>() && !is_softmax)) return nullptr;
  const Value reshape = node->input(0);
  if (!reshape->is<Reshape>() || !r.has_one_user(reshape)) return nullptr;
  const Value x = reshape->input(0);
  if (!is_softmax) return r.reshape(r.visit(node->op, {x}), node->shape);
  if (!keeps_last_axes(reshape, 2) || x->rank() < node->rank()) return nullptr;
  return r.reshape(r.make(Normalize{NormalizeOp::kSoftmax, x->rank() - 1}, {x}), node->shape);
}

// ONNX's exporter flattens the leading axes to transpose the last two, and restores them after it.
Value transpose_last(Rewriter& r, Value node) {
  if (!node->is<Reshape>() || !node->input(0)->is<Permute>() || !keeps_last_axes(node, 2)) return nullptr;
  const Value flat = node->input(0)->input(0);
  if (!flat->is<Reshape>() || flat->input(0)->rank() != node->rank() || !keeps_last_axes(flat, 2) ||
      node->input(0) != r.transpose(flat, flat->rank() - 2, flat->rank() - 1)) {
    return nullptr;
  }
  const Value whole = r.transpose(flat->input(0), node->rank() - 2, node->rank() - 1);
  return whole->shape == node->shape ? whole : nullptr;
}

// A decomposed export flattens the leading axes for each product, and restores them after it.
Value unflatten_product(Rewriter& r, Value node) {
  if ((!node->is<Linear>() && !node->is<MatMul>()) || !node->input(0)->is<Reshape>()) return nullptr;
  const Value flat = node->input(0);
  Values operands = node->inputs;
  operands[0] = flat->input(0);
  if (node->is<Linear>()) {
    return keeps_last_axes(flat, 1) ? r.reshape(r.make(node->op, operands), node->shape) : nullptr;
  }
  if (std::ranges::none_of(r.users().of(r.original()), &Node::is<Reshape>)) return nullptr;
  const Shape& other = operands[1]->shape;
  if (operands[0]->rank() <= flat->rank() || !keeps_last_axes(flat, 2) ||
      !std::equal(other.begin(), other.end() - 2, flat->shape.begin())) {
    return nullptr;
  }
  Shape shape = operands[0]->shape;
  std::copy(other.end() - 2, other.end(), shape.end() - 2);
  operands[1] = r.reshape(operands[1], shape);
  return r.reshape(r.visit(node->op, operands), node->shape);
}

Value product_by_weights(Rewriter& r, Value node) {
  if (!node->is<MatMul>() || !node->input(1)->is_constant) return nullptr;
  const Value weights = node->input(1);
  const Shape matrix(weights->shape.end() - 2, weights->shape.end());
  if (element_count(matrix) != element_count(weights->shape) || element_count(matrix) == 0) return nullptr;
  return r.visit(Linear{}, {node->input(0), r.transpose(r.reshape(weights, matrix), 0, 1)});
}

// A 16-bit weight is widened last, so that it can be stored as it is.
Value widen_last(Rewriter& r, Value node) {
  if (!node->is_constant || !node->is_view() || node->is<Broadcast>()) return nullptr;
  const Value cast = node->input(0);
  if (!cast->is<Cast>() || !is_half(cast->input(0)->dtype)) return nullptr;
  return r.cast(r.make(node->op, cast->inputs), node->dtype);
}

Value apply_rules(Rewriter& r, Value node) {
  for (const auto rule :
       {drop_identity, expand_power, name_function, find_activation, merge_bounds, choose_known_branch, broadcast_last,
        reshape_last, transpose_last, product_by_weights, unflatten_product, widen_last}) {
    if (const Value simpler = rule(r, node)) return simpler;
  }
  return nullptr;
}

}  // namespace

size_t simplify(Graph& graph) { return Rewriter::run(graph, apply_rules); }

}  // namespace xg::passes
