#include <cmath>

#include "graph/quantized.h"
#include "schema/xnn/payload.h"
#include "serializer/expansions.h"

namespace xg::serializer {
namespace {

using namespace graph;

Value padded(const Builder& b, Value image, const Window& window, Value fill) {
  return b.make(Pad{{0, window.before[0], window.before[1], 0}, {0, window.after[0], window.after[1], 0}},
                {image, fill});
}

// [N, out height, out width, C, window height, window width]
Value windows_of(const Builder& b, Value image, const Window& window) {
  for (int i = 0; i < 2; ++i)
    image = b.make(Unfold{i + 1, window.size[i], window.stride[i], window.dilation[i]}, {image});
  return image;
}

Value with_bias(const Builder& b, Value result, Value bias) { return bias != nullptr ? b.add(result, bias) : result; }

Value for_kernels(const Builder& b, const Conv& op, Value node) {
  const Value weight = node->input(1);
  const Value image = padded(b, node->input(0), op.window, b.scalar(0, node->dtype));
  if (node->dtype == DType::kF64) {
    const Conv bare = {{.size = op.window.size, .stride = op.window.stride, .dilation = op.window.dilation}, op.groups};
    return with_bias(b, b.make(bare, {image, weight}), node->optional_input(2));
  }
  const Size pixels = element_count({node->shape.begin(), node->shape.end() - 1});
  const Size depth = weight->shape[3] * op.window.size[0] * op.window.size[1];
  const Value windows = windows_of(b, image, op.window);
  const Value rows = b.transpose(b.reshape(windows, {pixels, op.groups, depth}), 0, 1);
  const Value filters =
      b.reshape(b.move_axis(weight, 3, 1), {op.groups, floor_divide(weight->shape[0], op.groups), depth});
  const Value product = b.transpose(b.matmul(rows, b.transpose(filters, 1, 2)), 0, 1);
  return with_bias(b, b.reshape(product, node->shape), node->optional_input(2));
}

// Multiplies each pixel by the whole filter, and adds the products where they fall. No work grows with the stride.
Value scattered_products(const Builder& b, const ConvTranspose& op, Value node) {
  const Window& window = op.window;
  const Shape& in = node->input(0)->shape;
  const Size depth = node->input(1)->shape[3];
  const Size channels = node->shape[3];
  const int64_t taps = window.size[0] * window.size[1];
  const Value filters = b.reshape(node->input(1), {op.groups, floor_divide(channels, op.groups) * taps, depth});
  const Value pixels = b.permute(b.reshape(node->input(0), {in[0], in[1] * in[2], op.groups, depth}), {0, 2, 3, 1});
  const Value products = b.reshape(b.matmul(filters, pixels), {in[0], channels, in[1] * in[2] * taps});

  const auto uncut = [&](int i) { return node->shape[i + 1] + window.before[i] + window.after[i]; };
  const auto position = [&](int i) {
    return b.add(b.mul(b.iota(window.size[i], i, 4), b.integer(window.dilation[i])),
                 b.mul(b.iota(in[i + 1], i + 2, 4), b.integer(window.stride[i])));
  };
  const Value index = b.along_axis(b.add(b.mul(position(0), b.size_value(uncut(1))), position(1)), 2, 3);
  const Value zeros = b.full({in[0], channels, uncut(0) * uncut(1)}, 0, node->dtype);
  Value sums = b.make(Scatter{2, ScatterMode::kAdd}, {zeros, index, products});
  sums = b.reshape(sums, {in[0], channels, uncut(0), uncut(1)});
  for (int i = 0; i < 2; ++i) sums = b.slice(sums, i + 2, window.before[i], node->shape[i + 1]);
  return with_bias(b, b.move_axis(sums, 1, 3), node->optional_input(2));
}

// A convolution, by the flipped filter, of the image with zeros between its pixels.
Value for_kernels(const Builder& b, const ConvTranspose& op, Value node) {
  const Window& window = op.window;
  if (node->dtype == DType::kF64 && window.stride != Window::Pair{1, 1}) return scattered_products(b, op, node);
  Value image = node->input(0);
  for (int i = 0; i < 2; ++i) {
    const int axis = i + 1;
    const auto amounts = [&](int rank, int on, const Size& amount) {
      Shape shape(rank, 0);
      shape[on] = amount;
      return shape;
    };
    Shape spread = image->shape;
    spread[axis] = spread[axis] * window.stride[i];
    image =
        b.reshape(b.pad(b.unsqueeze(image, axis + 1), Shape(5, 0), amounts(5, axis + 1, window.stride[i] - 1)), spread);
    const int64_t margin = window.span(i) - 1;
    image = b.pad(image, amounts(4, axis, margin), amounts(4, axis, margin + op.output_padding[i]));
    image = b.slice(image, axis, window.before[i], node->shape[axis] + margin);
  }
  const Conv conv = {{.size = window.size, .dilation = window.dilation}, op.groups};
  return b.make(conv, {image, b.flip(b.flip(node->input(1), 1), 2), node->optional_input(2)});
}

Value for_kernels(const Builder& b, const MaxPool& op, Value node) {
  if (const Value unpadded = with_explicit_padding(b, node)) return unpadded;
  return b.reduce(ReduceOp::kMaximum, windows_of(b, node->input(0), op.window), {4, 5}, false);
}

Value for_kernels(const Builder& b, const AvgPool& op, Value node) {
  const auto sums = [&](Value image) {
    const Value windows = windows_of(b, padded(b, image, op.window, b.scalar(0, node->dtype)), op.window);
    return b.reduce(ReduceOp::kSum, windows, {4, 5}, false);
  };
  const Shape& from = node->input(0)->shape;
  return b.div(sums(node->input(0)), sums(b.full({1, from[1], from[2], 1}, 1, node->dtype)));
}

Value for_kernels(const Builder& b, const Resize& op, Value node) {
  Value image = node->input(0);
  for (const int axis : {2, 1}) {
    const Size from = image->shape[axis];
    const Size to = node->shape[axis];
    const auto real = [&](const Size& size) { return b.size_value(size, DType::kF32); };
    const Value index = b.cast(b.iota(to, axis, 4), DType::kF32);
    const Value centres = b.mul(b.binary(Fn::kAdd, index, 0.5), b.div(real(from), real(to)));
    const Value position = op.align_corners ? b.mul(index, b.div(real(from - 1), real(maximum(to - 1, 1))))
                                            : b.clamp(b.binary(Fn::kSubtract, centres, 0.5), 0, INFINITY);
    const auto inside = [&](Value pixel) { return b.binary(Fn::kMinimum, pixel, b.size_value(from - 1)); };
    const Value low = inside(b.cast(position, DType::kI64));
    const Value high = inside(b.add(low, b.size_value(1 - equals(from, to))));
    const Value share = b.sub(position, b.cast(low, DType::kF32));
    image =
        b.add(b.mul(b.gather(image, axis, low), b.sub(b.scalar(1), share)), b.mul(b.gather(image, axis, high), share));
  }
  return image;
}

Value for_kernels(const Builder& b, const Linear& /*op*/, Value node) {
  if (const Value flat = with_flat_batch(b, node)) return flat;
  const Value x = node->input(0);
  const Value product = b.matmul(b.with_rank(x, std::max(x->rank(), 2)), b.transpose(node->input(1), 0, 1));
  return with_bias(b, b.reshape(product, node->shape), node->optional_input(2));
}

Value for_kernels(const Builder& b, const MatMul& /*op*/, Value node) {
  if (const Value flat = with_flat_batch(b, node)) return flat;
  const int rank = node->rank();
  const Value products = b.mul(b.unsqueeze(node->input(0), rank), b.unsqueeze(node->input(1), rank - 2));
  return b.reduce(ReduceOp::kSum, products, {rank - 1}, false);
}

// Splits each axis that is cut into blocks in two. Gives the new shapes of the tensor and of its parameters.
std::pair<Shape, Shape> split_blocks(const Shape& shape, const Shape& blocks) {
  std::pair<Shape, Shape> split;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_cut = blocks[axis] != 1 && blocks[axis] != shape[axis];
    split.first.push_back(is_cut ? blocks[axis] : shape[axis]);
    split.second.push_back(blocks[axis]);
    if (!is_cut) continue;
    split.first.push_back(floor_divide(shape[axis], blocks[axis]));
    split.second.emplace_back(1);
  }
  return split;
}

Value in_blocks(const Builder& b, Value node) {
  const auto [shape, blocks] = split_blocks(node->shape, node->input(1)->shape);
  const Values operands = {b.reshape(node->input(0), shape), b.reshape(node->input(1), blocks),
                           b.reshape(node->input(2), blocks)};
  return b.reshape(b.make(node->op, operands), node->shape);
}

Value for_kernels(const Builder& b, const Quantize& /*op*/, Value node) { return in_blocks(b, node); }
Value for_kernels(const Builder& b, const Dequantize& /*op*/, Value node) { return in_blocks(b, node); }

Value nudged_zero_point(const Builder& b, Value low, Value high, double min, double max) {
  const Value error = b.add(b.binary(Fn::kAdd, low, min), b.binary(Fn::kAdd, high, max));
  const Value chosen =
      b.where(b.binary(Fn::kLess, b.scalar(0), error), b.sub(b.scalar(min), low), b.sub(b.scalar(max), high));
  return b.unary(Fn::kRound, b.clamp(chosen, min, max));
}

Value for_kernels(const Builder& b, const ChooseQParams& op, Value node) {
  const auto [shape, blocks] = split_blocks(node->input(0)->shape, op.blocks);
  Axes within;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (blocks[axis] != shape[axis]) within.push_back(axis);
  }
  const Value x = b.reshape(node->input(0), shape);
  const Value low = b.reshape(b.clamp(b.reduce(ReduceOp::kMinimum, x, within), -INFINITY, 0), op.blocks);
  const Value high = b.reshape(b.clamp(b.reduce(ReduceOp::kMaximum, x, within), 0, INFINITY), op.blocks);
  const auto min = static_cast<double>(op.range.min);
  const auto max = static_cast<double>(op.range.max);
  const bool wants_scale = op.parameter == QuantParameter::kScale;
  if (op.formula == QuantFormula::kSymmetric) {
    const Value peak = b.binary(Fn::kMaximum, b.unary(Fn::kNegate, low), high);
    return wants_scale ? b.clamp(b.binary(Fn::kDivide, peak, (max - min) / 2), op.eps, INFINITY)
                       : b.full(op.blocks, std::trunc((max + min + 1) / 2));
  }
  if (op.formula == QuantFormula::kXnnpack) {
    const Value inverse =
        b.where(b.binary(Fn::kEqual, low, high), b.scalar(1), b.div(b.scalar(max - min), b.sub(high, low)));
    return wants_scale ? b.div(b.scalar(1), inverse)
                       : nudged_zero_point(b, b.mul(low, inverse), b.mul(high, inverse), min, max);
  }
  const Value scale = b.clamp(b.binary(Fn::kDivide, b.sub(high, low), max - min), op.eps, INFINITY);
  if (wants_scale) return scale;
  if (op.formula == QuantFormula::kNudged) return nudged_zero_point(b, b.div(low, scale), b.div(high, scale), min, max);
  return b.clamp(b.sub(b.scalar(min), b.unary(Fn::kRound, b.div(low, scale))), min, max);
}

}  // namespace

Value with_flat_batch(const Builder& b, Value product) {
  if (product->shape.size() <= xnn::kMaxDims) return nullptr;
  const ptrdiff_t kept = product->is<Linear>() ? 1 : 2;
  Values operands = product->inputs;
  for (ptrdiff_t i = 0; i < kept; ++i) {
    Shape shape = product->shape;
    std::copy(operands[i]->shape.end() - kept, operands[i]->shape.end(), shape.end() - kept);
    Shape flat = {element_count({shape.begin(), shape.end() - kept})};
    flat.insert(flat.end(), shape.end() - kept, shape.end());
    operands[i] = b.reshape(b.broadcast(operands[i], shape), flat);
  }
  return b.reshape(b.make(product->op, operands), product->shape);
}

Value with_explicit_padding(const Builder& b, Value max_pool) {
  const Window& window = max_pool->as<MaxPool>()->window;
  const Window unpadded = {.size = window.size, .stride = window.stride, .dilation = window.dilation};
  if (window == unpadded) return nullptr;
  const DType dtype = max_pool->dtype;
  const Value lowest = is_float(dtype) ? b.scalar(-INFINITY, dtype) : b.integer(info(dtype).lowest, dtype);
  return b.make(MaxPool{unpadded}, {padded(b, max_pool->input(0), window, lowest)});
}

Value expand_for_kernels(const Builder& b, Value node) {
  return std::visit(
      [&](const auto& op) -> Value {
        if constexpr (requires { for_kernels(b, op, node); }) return for_kernels(b, op, node);
        return nullptr;
      },
      node->op);
}

}  // namespace xg::serializer
