// Finds RMS norm, layer norm and softmax where they are written out.

#include <cmath>

#include "graph/rewriter.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace xg::passes {
namespace {

using namespace graph;

// What `value` is the mean of along an axis, as a mean or as a scaled sum; or null.
Value averaged(Value value, int axis) {
  if (const Value x = reduced_along(value, ReduceOp::kMean, axis)) return x;
  const auto [sum, factor] = without_factors(value);
  const Value x = reduced_along(sum, ReduceOp::kSum, axis);
  if (x == nullptr || !x->shape[axis].is_static()) return nullptr;
  return std::abs(factor * static_cast<double>(x->shape[axis].value()) - 1) < 1e-7 ? x : nullptr;
}

// x / sqrt(padded), if `padded` is the mean of x's squares plus a number.
Value root_mean_square(Rewriter& r, Value x, Value padded) {
  if (!padded->is(Fn::kAdd) || x->dtype != DType::kF32) return nullptr;
  return either_way(padded, [&](Value mean, Value number) -> Value {
    const auto epsilon = static_cast<float>(uniform_value(number).value_or(-1));
    for (int axis = 0; epsilon >= 0 && axis < x->rank(); ++axis) {
      const Value squares = averaged(mean, axis);
      if (squares == nullptr || !squares->is(Fn::kSquare) || squares->input(0) != x) continue;
      const bool is_centred = x->is(Fn::kSubtract) && averaged(x->input(1), axis) == x->input(0);
      return r.make(Normalize{is_centred ? NormalizeOp::kLayer : NormalizeOp::kRms, axis, epsilon},
                    {is_centred ? x->input(0) : x});
    }
    return nullptr;
  });
}

Value find_norm(Rewriter& r, Value node) {
  if (node->is(Fn::kDivide) && node->input(1)->is(Fn::kSqrt)) {
    return root_mean_square(r, node->input(0), node->input(1)->input(0));
  }
  if (!node->is(Fn::kMultiply)) return nullptr;
  return either_way(node, [&](Value x, Value factor) {
    const bool is_rsqrt = factor->is(Fn::kRsqrt) || (factor->is(Fn::kPow) && uniform_value(factor->input(1)) == -0.5);
    return is_rsqrt ? root_mean_square(r, x, factor->input(0)) : nullptr;
  });
}

// Without the maximum taken off, the exponential may overflow where a softmax does not, so that form stays.
Value find_softmax(Rewriter& r, Value node) {
  if (!node->is(Fn::kDivide) || node->dtype != DType::kF32 || !node->input(0)->is(Fn::kExp)) return nullptr;
  const Value shifted = node->input(0)->input(0);
  for (int axis = 0; shifted->is(Fn::kSubtract) && axis < node->rank(); ++axis) {
    if (reduced_along(node->input(1), ReduceOp::kSum, axis) == node->input(0) &&
        reduced_along(shifted->input(1), ReduceOp::kMaximum, axis) == shifted->input(0)) {
      return r.make(Normalize{NormalizeOp::kSoftmax, axis}, {shifted->input(0)});
    }
  }
  return nullptr;
}

Value absorb_weight_or_bias(Rewriter& r, Value node) {
  if (!node->is(Fn::kMultiply) && !node->is(Fn::kAdd)) return nullptr;
  const auto [vector, norm] = split_operands(node);
  const auto* op = norm != nullptr ? norm->as<Normalize>() : nullptr;
  if (op == nullptr || (op->op != NormalizeOp::kLayer && op->op != NormalizeOp::kRms) || !r.has_one_user(norm) ||
      norm->inputs.size() != (node->is(Fn::kMultiply) ? 1U : 2U) || vector->rank() == 0 ||
      !varies_only_along(vector, op->axis, norm->shape) || vector->shape[op->axis] != norm->shape[op->axis]) {
    return nullptr;
  }
  Values operands = norm->inputs;
  operands.push_back(r.reshape(vector, {norm->shape[op->axis]}));
  return r.make(*op, operands);
}

}  // namespace

size_t recognize_norms(Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& r, Value node) -> Value {
    if (node->is_constant) return nullptr;
    for (const auto rule : {find_norm, find_softmax, absorb_weight_or_bias}) {
      if (const Value fused = rule(r, node)) return fused;
    }
    return nullptr;
  });
}

}  // namespace xg::passes
