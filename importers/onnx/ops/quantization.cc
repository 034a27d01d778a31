#include "importers/onnx/ops/quantization.h"

#include "graph/compose/movement.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/table.h"
#include "importers/onnx/ops/windows.h"

namespace xg::importers::onnx {
namespace {

graph::QuantRange quantized_range(Type type) {
  const TypeInfo& about = type_info(type);
  if (is_float(about.stored) || about.stored == DType::kBool || about.bits > 32)
    refuse(type_name(type), " is not a quantized type");
  return about.range;
}

// A scale or zero point in the rank of its tensor, or in rank 0.
Value aligned_parameter(Call& c, Value parameter, int rank, int axis) {
  if (element_count(parameter->shape) == 1) return c.reshape(parameter, {});
  return parameter->rank() == 1 ? c.along_axis(parameter, wrap_axis(axis, rank), rank) : c.with_rank(parameter, rank);
}

std::pair<Value, Value> read_parameters(Call& c, const QuantizedInputs& inputs, int rank, int axis, DType dtype) {
  const Value scale = c.has(inputs.scale) ? aligned_parameter(c, c.at(inputs.scale), rank, axis) : c.scalar(1);
  const Value zero_point =
      c.has(inputs.zero_point) ? aligned_parameter(c, c.stored(inputs.zero_point), rank, axis) : c.integer(0, dtype);
  const Shape blocks = broadcast_shape(c, {scale->shape, zero_point->shape});
  return {c.broadcast(c.cast(scale, DType::kF32), blocks), c.broadcast(zero_point, blocks)};
}

// Where the last block is short, each element gets parameters of its own.
Value for_blocks(Call& c, Value parameter, Value x, int axis, int64_t block) {
  if (block == 0 || parameter->rank() == 0) return parameter;
  const Size& size = x->shape[axis];
  c.graph().unify(parameter->shape[axis], ceil_divide(size, block), "the counts of scales and of blocks");
  if (parameter->shape[axis] == 1 || modulo(size, block) == 0) return parameter;
  return c.slice(repeated(c, parameter, axis, block, true), axis, 0, size);
}

// The axis matters only if there are several scales.
int parameter_axis(Call& c, Value x) {
  const int64_t axis = c["axis"].integer(1);
  return element_count(c.at(1)->shape) == 1 ? 0 : wrap_axis(axis, x->rank());
}

int64_t block_size(Call& c) { return c["block_size"].integer(0) == 0 ? 0 : c["block_size"].count(); }

Value quantized(Call& c, Value x, Value scale, Value zero_point, Type type) {
  // The graph multiplies by a reciprocal, as XNNPACK does. Where XNNPACK plays no part, dividing is exact.
  if (!scale->is_constant) {
    Value divisor = scale;
    for (int axis = 0; axis < scale->rank(); ++axis) {
      if (scale->shape[axis] != 1)
        divisor = repeated(c, divisor, axis, floor_divide(x->shape[axis], scale->shape[axis]), true);
    }
    x = c.div(x, divisor);
    scale = c.full(scale->shape, 1);
  }
  return c.context().integer_products.quantize(x, scale, zero_point, quantized_range(type));
}

Data quantize_dynamically(Call& c) {
  const Quantized result = c.context().integer_products.quantize_dynamically(c.at(0));
  return {typed(result.integers), typed(result.scale), typed(result.zero_point)};
}

Datum integer_matmul(Call& c) {
  const Quantized a = read_quantized(c, {0, kNoInput, 2}, -2);
  const Quantized b = read_quantized(c, {1, kNoInput, 3}, -1);
  const auto apply = [&products = c.context().integer_products](Value x, Value weights) {
    return products.multiplied(x, weights);
  };
  return typed(
      c.context().integer_products.product({a, b, apply, b.integers->rank() == 2 ? 1 : -1, a.integers->rank() - 1}));
}

Datum integer_convolution(Call& c) {
  const Quantized x = read_quantized(c, {0, kNoInput, 2}, 1);
  const Quantized weights = read_quantized(c, {1, kNoInput, 3}, 0);
  const auto apply = [convolve = read_convolution(c, x.integers->shape, weights.integers->shape)](
                         Value image, Value kernel) { return convolve(image, kernel, nullptr); };
  return typed(c.context().integer_products.product({x, weights, apply, 0, 1}));
}

Datum quantized_matmul(Call& c) {
  return requantized(c, matmul(c, dequantized(c, {0, 1, 2}, -2), dequantized(c, {3, 4, 5}, -1)), 6, 7, c.datum(0).type);
}

Datum quantized_convolution(Call& c) {
  const Value x = dequantized(c, {0, 1, 2}, 1);
  const Value weights = dequantized(c, {3, 4, 5}, 0);
  const Value y = read_convolution(c, x->shape, weights->shape)(x, weights, dequantized_bias(c, 8, 1, 4));
  return requantized(c, y, 6, 7, c.datum(0).type);
}

constexpr Row kQuantizationRows[] = {
    {"QuantizeLinear", quantize_linear},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"MatMulInteger", integer_matmul},
    {"ConvInteger", integer_convolution},
    {"QLinearMatMul", quantized_matmul},
    {"QLinearConv", quantized_convolution},
};

}  // namespace

Quantized read_quantized(Call& c, const QuantizedInputs& inputs, int axis) {
  const Value integers = c.stored(inputs.integers);
  const auto [scale, zero_point] = read_parameters(c, inputs, integers->rank(), axis, integers->dtype);
  return {integers, scale, zero_point, quantized_range(c.datum(inputs.integers).type)};
}

Value dequantized(Call& c, const QuantizedInputs& inputs, int axis) {
  return c.context().integer_products.dequantize(read_quantized(c, inputs, axis));
}

Datum requantized(Call& c, Value x, size_t scale, size_t zero_point, Type fallback) {
  const Type type = c.has(zero_point) ? c.datum(zero_point).type : fallback;
  c.at(scale);
  const auto [step, zero] = read_parameters(c, {kNoInput, scale, zero_point}, x->rank(), -2, type_info(type).computed);
  return typed(quantized(c, x, step, zero, type), type);
}

Value dequantized_bias(Call& c, size_t bias, size_t input_scale, size_t weight_scale) {
  if (!c.has(bias)) return nullptr;
  return c.mul(c.cast(c.at(bias), DType::kF32), c.mul(c.scalar_at(input_scale), c.at(weight_scale)));
}

Value dequantize_blocks(Call& c, Quantized x, int axis, int64_t block) {
  x.scale = for_blocks(c, x.scale, x.integers, axis, block);
  x.zero_point = for_blocks(c, x.zero_point, x.integers, axis, block);
  return c.context().integer_products.dequantize(x);
}

Datum quantize_linear(Call& c) {
  c.ignore({"saturate", "precision"});
  const Value x = c.cast(c.at(0), DType::kF32);
  const Type stated = c["output_dtype"].type(Type::kU8);
  const Type type = c.has(2) ? c.datum(2).type : stated;
  const int axis = parameter_axis(c, x);
  const int64_t block = block_size(c);
  const auto [scale, zero_point] = read_parameters(c, {0, 1, 2}, x->rank(), axis, type_info(type).computed);
  return typed(quantized(c, x, for_blocks(c, scale, x, axis, block), for_blocks(c, zero_point, x, axis, block), type),
               type);
}

Datum dequantize_linear(Call& c) {
  const int axis = parameter_axis(c, c.stored(0));
  const Type type = c["output_dtype"].type(c.datum(1).type);
  const Value real = dequantize_blocks(c, read_quantized(c, {0, 1, 2}, axis), axis, block_size(c));
  return typed(c.cast(real, type_info(type).computed), type);
}

Family quantization_family() { return {"Quantization", kQuantizationRows}; }

}  // namespace xg::importers::onnx
