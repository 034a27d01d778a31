// For a model that must be fully delegated: what our kernels would compute, written with XNNPACK's nodes.

#include <cmath>
#include <numbers>

#include "base/limits.h"
#include "graph/compose/fourier.h"
#include "graph/compose/movement.h"
#include "graph/compose/recurrent.h"
#include "graph/queries.h"
#include "serializer/expansions.h"

namespace xg::serializer {
namespace {

using namespace graph;

Value for_xnnpack(const Builder& b, const Elementwise& op, Value node) {
  if (node->dtype != DType::kF32) return nullptr;
  const Value x = node->input(0);
  if (op.fn == Fn::kSilu) return b.mul(x, b.unary(Fn::kSigmoid, x));
  if (op.fn == Fn::kReciprocal) return b.div(b.scalar(1), x);
  if (op.fn == Fn::kPow && x->shape == node->shape) {
    const std::optional<double> exponent = uniform_value(node->input(1));
    return exponent == 0.5 ? b.unary(Fn::kSqrt, x) : exponent == -0.5 ? b.unary(Fn::kRsqrt, x) : nullptr;
  }
  if (op.fn != Fn::kGeluTanh) return nullptr;
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Value bend = b.binary(Fn::kAdd, b.binary(Fn::kMultiply, b.unary(Fn::kSquare, x), 0.044715 * slope), slope);
  return b.mul(b.binary(Fn::kMultiply, x, 0.5), b.binary(Fn::kAdd, b.unary(Fn::kTanh, b.mul(x, bend)), 1.0));
}

Value for_xnnpack(const Builder& b, const Clamp& op, Value node) {
  if (op.min != op.max) return nullptr;
  return b.binary(Fn::kMinimum, b.binary(Fn::kMaximum, node->input(0), op.min), op.max);
}

Value for_xnnpack(const Builder& b, const Broadcast& op, Value node) {
  Shape repeats = op.shape;
  for (int axis = 0; axis < node->input(0)->rank(); ++axis) {
    if (node->input(0)->shape[axis] != 1) repeats[axis] = 1;
  }
  return node->dtype == DType::kF32 && is_static(repeats) ? b.mul(node->input(0), b.full(repeats, 1)) : nullptr;
}

// Every n-th element is the first of each n.
Value for_xnnpack(const Builder& b, const Slice& op, Value node) {
  const Value x = node->input(0);
  if (op.step == -1 && op.length.is_static() && op.length.value() <= kMaxUnrolledSteps) {
    Values parts;
    for (int64_t i = 0; i < op.length.value(); ++i) parts.push_back(b.slice(x, op.axis, op.start - i, 1));
    return b.concat(parts, op.axis);
  }
  if (op.step <= 1 || !op.start.is_static() || !op.length.is_static() || !x->shape[op.axis].is_static()) return nullptr;
  Shape after(x->rank(), 0);
  after[op.axis] = maximum(op.start + op.length * op.step - x->shape[op.axis], 0);
  Shape split = node->shape;
  split.insert(split.begin() + op.axis + 1, op.step);
  const Value covered = b.slice(b.pad(x, Shape(x->rank(), 0), after), op.axis, op.start, op.length * op.step);
  return b.select(b.reshape(covered, split), op.axis + 1, 0);
}

Value for_xnnpack(const Builder& b, const Concat& op, Value node) {
  constexpr ptrdiff_t kMostJoined = 5;
  if (std::ssize(node->inputs) <= kMostJoined) return nullptr;
  Values parts = node->inputs;
  while (parts.size() > 1) {
    Values joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = first + std::min(kMostJoined, parts.end() - first);
      joined.push_back(b.concat({std::exchange(first, last), last}, op.axis));
    }
    parts = joined;
  }
  return parts[0];
}

Value for_xnnpack(const Builder& b, const Linear& /*op*/, Value node) { return with_flat_batch(b, node); }
Value for_xnnpack(const Builder& b, const MatMul& /*op*/, Value node) { return with_flat_batch(b, node); }

Value for_xnnpack(const Builder& b, const MaxPool& op, Value node) {
  if (const Value unpadded = with_explicit_padding(b, node)) return unpadded;
  Window dense = op.window;
  dense.stride = {1, 1};
  Value pooled = dense.size == Window::Pair{1, 1} ? node->input(0) : b.make(MaxPool{dense}, node->inputs);
  for (int i = 0; i < 2; ++i) pooled = b.slice(pooled, i + 1, 0, node->shape[i + 1], op.window.stride[i]);
  return pooled;
}

// The maximum along an axis is a pool over the whole height of an image that is one pixel wide.
Value pooled_maximum(const Builder& b, Value x, const Axes& axes) {
  for (const int axis : axes) {
    const Size length = x->shape[axis];
    if (!length.is_static() || length == 0) return nullptr;
    if (length == 1) continue;
    const auto at = x->shape.begin() + axis;
    const Shape image = {element_count({x->shape.begin(), at}), length, 1, element_count({at + 1, x->shape.end()})};
    Shape reduced = x->shape;
    reduced[axis] = 1;
    x = b.reshape(b.make(MaxPool{{.size = {length.value(), 1}}}, {b.reshape(x, image)}), reduced);
  }
  return x;
}

Value expand_extreme(const Builder& b, const Reduce& op, Value x) {
  const auto oriented = [&](Value value) { return op.op == ReduceOp::kMinimum ? b.unary(Fn::kNegate, value) : value; };
  const Value largest = pooled_maximum(b, oriented(x), op.axes);
  if (largest == nullptr) return nullptr;
  b.graph().note("a delegated maximum or minimum along an axis may hide a NaN");
  return oriented(largest);
}

// A sum along an axis is a product by a row of ones, which needs no reshape and so takes any dynamic shape.
Value for_xnnpack(const Builder& b, const Reduce& op, Value node) {
  if (node->dtype != DType::kF32) return nullptr;
  Value x = node->input(0);
  if (op.op == ReduceOp::kMaximum || op.op == ReduceOp::kMinimum) return expand_extreme(b, op, x);
  if (op.op != ReduceOp::kMean && op.op != ReduceOp::kSum) return nullptr;
  const int last = x->rank() - 1;
  for (auto axis = op.axes.rbegin(); axis != op.axes.rend(); ++axis) {
    const Size length = x->shape[*axis];
    if (length.is_static()) {
      const double weight = op.op == ReduceOp::kMean ? 1 / static_cast<double>(length.value()) : 1;
      x = b.move_axis(b.linear(b.move_axis(x, *axis, last), b.full({1, length}, weight)), last, *axis);
    } else if (op.op == ReduceOp::kMean && last >= 1) {
      const Value image = b.unsqueeze(b.move_axis(x, *axis, last - 1), last - 1);
      x = b.move_axis(b.squeeze(b.reduce(op.op, image, {last - 1, last}), {last - 1}), last - 1, *axis);
    } else {
      return nullptr;
    }
  }
  return x;
}

Value for_xnnpack(const Builder& b, const Normalize& op, Value node) {
  Value x = node->input(0);
  const int last = node->rank() - 1;
  if (op.op == NormalizeOp::kLogSoftmax) {
    const Value largest = pooled_maximum(b, x, {op.axis});
    if (largest == nullptr) return nullptr;
    x = b.sub(x, largest);
    return b.sub(x, b.unary(Fn::kLog, b.reduce(ReduceOp::kSum, b.unary(Fn::kExp, x), {op.axis})));
  }
  if (op.op == NormalizeOp::kSoftmax) {
    return b.move_axis(b.make(Normalize{op.op, last}, {b.move_axis(x, op.axis, last)}), last, op.axis);
  }
  if (op.op == NormalizeOp::kLayer) x = b.sub(x, b.reduce(ReduceOp::kMean, x, {op.axis}));
  const Value variance = b.reduce(ReduceOp::kMean, b.unary(Fn::kSquare, x), {op.axis});
  x = b.div(x, b.unary(Fn::kSqrt, b.binary(Fn::kAdd, variance, op.epsilon)));
  if (const Value weight = node->optional_input(1)) x = b.mul(x, b.along_axis(weight, op.axis, node->rank()));
  if (const Value bias = node->optional_input(2)) x = b.add(x, b.along_axis(bias, op.axis, node->rank()));
  return x;
}

Value for_xnnpack(const Builder& b, const Attention& op, Value node) {
  const Size heads = node->shape[1];
  const Size groups = node->input(1)->shape[1];
  // Grouped heads get an axis of their own, along which keys and values broadcast.
  const auto grouped = [&](Value x) {
    if (groups == heads || groups == 1 || x->rank() == 0) return x;
    Shape shape = x->shape;
    const bool has_all = shape[1] == heads;
    shape.insert(shape.begin() + 2, has_all ? floor_divide(heads, groups) : 1);
    if (has_all) shape[1] = groups;
    return b.reshape(x, shape);
  };
  const auto added = [&](Value mask) {
    return mask->dtype == DType::kBool ? b.where(mask, b.scalar(0), b.scalar(-INFINITY)) : mask;
  };
  const Value key = grouped(node->input(1));
  const int last = key->rank() - 1;
  Value scores = b.matmul(b.binary(Fn::kMultiply, grouped(node->input(0)), op.scale), b.transpose(key, last - 1, last));
  if (op.soft_cap != 0) {
    scores = b.binary(Fn::kMultiply, b.unary(Fn::kTanh, b.binary(Fn::kDivide, scores, op.soft_cap)), op.soft_cap);
  }
  if (const Value mask = node->optional_input(3)) {
    scores = b.add(scores, added(grouped(mask)));
    if (op.mask_replaces)
      b.graph().note("a delegated attention adds its mask, so a hidden key that is not finite gives NaN");
    if (!op.hidden_rows_are_nan) b.graph().note("a delegated attention gives NaN, not 0, for a row that is all masked");
  }
  if (op.causal) {
    const Value attends = b.binary(Fn::kLessEqual, b.iota(key->shape[last - 1], 1, 2), b.iota(node->shape[2], 0, 2));
    scores = b.add(scores, added(attends));
  }
  const Size keys = scores->shape[last];
  if (!op.sinks.empty()) {
    const std::vector<double> numbers(op.sinks.begin(), op.sinks.end());
    const Value sinks = grouped(b.constant(Tensor::from_floats(DType::kF32, {1, heads.value(), 1, 1}, numbers)));
    scores = b.concat({scores, b.broadcast(sinks, b.slice(scores, last, 0, 1)->shape)}, last);
  }
  const Value weights = b.slice(b.make(Normalize{NormalizeOp::kSoftmax, last}, {scores}), last, 0, keys);
  return b.reshape(b.matmul(weights, grouped(node->input(2))), node->shape);
}

Value for_xnnpack(const Builder& b, const Rope& op, Value node) {
  const Value x = node->input(0);
  const Size half = floor_divide(x->shape.back(), 2);
  Shape pairs = x->shape;
  pairs.back() = half;
  pairs.emplace_back(2);
  const Value halves = op.interleaved ? b.reshape(x, pairs) : x;
  const int axis = halves->rank() - 1;
  const Size length = op.interleaved ? 1 : half;
  const Value rotated =
      b.concat({b.unary(Fn::kNegate, b.slice(halves, axis, length, length)), b.slice(halves, axis, 0, length)}, axis);
  return b.add(b.mul(x, node->input(1)), b.mul(b.reshape(rotated, x->shape), node->input(2)));
}

Value for_xnnpack(const Builder& b, const Recurrent& /*op*/, Value node) {
  return node->shape[0].is_static() ? compose::unrolled(b, node) : nullptr;
}

Value for_xnnpack(const Builder& b, const Fourier& op, Value node) {
  const Size length = node->input(0)->shape.back();
  if (!length.is_static()) return nullptr;
  const compose::Complex z = {node->input(0), uniform_value(node->input(1)) == 0 ? nullptr : node->input(1)};
  const auto [real, imaginary] = compose::transformed_by_products(b, z, length.value(), op.count, !op.is_inverse);
  return compose::stack(b, {real, imaginary}, 0);
}

}  // namespace

Value expand_for_xnnpack(const Builder& b, Value node) {
  return std::visit(
      [&](const auto& op) -> Value {
        if constexpr (requires { for_xnnpack(b, op, node); }) return for_xnnpack(b, op, node);
        return nullptr;
      },
      node->op);
}

}  // namespace xg::serializer
