// The quantized operators that ONNX Runtime's quantizer and optimizer leave in files.

#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "graph/queries.h"
#include "importers/onnx/ops/products.h"
#include "importers/onnx/ops/quantization.h"
#include "importers/onnx/ops/table.h"
#include "importers/onnx/ops/windows.h"

namespace xg::importers::onnx {
namespace {

int64_t bits_of(Call& c) {
  const int64_t bits = c["bits"].integer(4);
  if (bits != 4 && bits != 8) refuse("weights of ", bits, " bits are not supported, only of 4 or 8");
  return bits;
}

// The first `count` numbers of each row of bytes.
Value unpacked(Call& c, Value bytes, int64_t bits, const Size& count) {
  XG_REQUIRE(bytes->dtype == DType::kU8 && bytes->rank() > 0, "its packed numbers are not rows of uint8");
  return c.slice(bits == 4 ? nibbles_of(c, bytes, false) : bytes, bytes->rank() - 1, 0, count);
}

// The integers are unsigned, and without a zero point they are centred on the middle of their range.
Quantized packed_blocks(Call& c, Value integers, Value scales, Value packed_zeros, int64_t bits) {
  const Value zero_points = packed_zeros != nullptr ? unpacked(c, packed_zeros, bits, scales->shape.back())
                                                    : c.full(scales->shape, bits == 4 ? 8 : 128, DType::kU8);
  return {integers, scales, zero_points, type_info(bits == 4 ? Type::kU4 : Type::kU8).range};
}

// XNNPACK needs scales above 0, and ONNX Runtime's quantizer gives each the sign of its block's largest weight. A block
// with a negative scale is mirrored, and one with none becomes zeros. `bytes` is [rows, blocks, pairs].
Quantized with_positive_scales(Call& c, Value bytes, const Quantized& weights) {
  const Value mirrors = c.cast(c.binary(Fn::kLess, weights.scale, 0.0), DType::kU8);
  const Value has_scale = c.binary(Fn::kNotEqual, weights.scale, 0.0);
  const auto mended = [&](Value numbers, double all_bits) {
    const auto aligned = [&](Value x) { return numbers->rank() == 3 ? c.unsqueeze(x, 2) : x; };
    return c.mul(c.binary(Fn::kXor, numbers, aligned(times(c, mirrors, all_bits))),
                 aligned(c.cast(has_scale, DType::kU8)));
  };
  return {nibbles_of(c, merge_axes(c, mended(bytes, UINT8_MAX), 1, 3), false),
          c.where(has_scale, c.unary(Fn::kAbs, weights.scale), c.scalar(0x1p-20)), mended(weights.zero_point, 15),
          weights.range};
}

Value matmul_of_bits(Call& c) {
  constexpr int64_t kInt8Accuracy = 4;
  const Size rows = c["N"].count();
  const Size depth = c["K"].count();
  const int64_t bits = bits_of(c);
  const Size block = c["block_size"].count();
  const Size groups = ceil_divide(depth, block);
  const auto in_rows = [&](Value x) { return c.reshape(x, {rows, floor_divide(element_count(x->shape), rows)}); };
  const Value scales = c.reshape(c.at(2), {rows, groups});
  const bool has_float_zeros = c.has(3) && is_float(c.at(3)->dtype);
  Quantized weights = packed_blocks(c, unpacked(c, in_rows(c.at(1)), bits, groups * block), scales,
                                    c.has(3) && !has_float_zeros ? in_rows(c.at(3)) : nullptr, bits);
  if (has_float_zeros) weights.zero_point = in_rows(c.at(3));
  const IntegerProducts& products = c.context().integer_products;
  const int last = wrap_axis(-1, c.at(0)->rank());
  c.graph().unify(c.at(0)->shape[last], depth, "its K and its input's features");
  Value x = pad_axis(c, c.at(0), last, 0, groups * block - depth);
  // That level allows int8 activations. They are quantized where XNNPACK then runs the layer.
  const bool allows_int8 = c["accuracy_level"].integer(0) == kInt8Accuracy;
  if (allows_int8 && bits == 4 && !has_float_zeros && modulo(block, 32) == 0 && scales->is_constant) {
    x = products.round_trip(x, true);
    if (!all_elements(scales, [](double scale) { return scale > 0; })) {
      weights = with_positive_scales(c, c.reshape(c.at(1), {rows, groups, floor_divide(block, 2)}), weights);
    }
  }
  return affine(c, x, products.dynamic_weights(weights), c.optional(5));
}

Datum gather_blocks(Call& c) {
  const int64_t bits = bits_of(c);
  const Value data = c.stored(0);
  const int axis = c["quantize_axis"].axis(data->rank(), 1);
  const Value scales = c.at(2, data->rank());
  Quantized table = {};
  if (c.datum(0).type == Type::kU8) {
    if (axis != data->rank() - 1) refuse("bytes must be quantized along their last axis");
    table = packed_blocks(c, unpacked(c, data, bits, data->shape.back() * (8 / bits)), scales, c.optional(3), bits);
  } else {
    table = read_quantized(c, {0, 2, 3}, axis);
  }
  const int along = c["gather_axis"].axis(data->rank(), 0);
  const Value real = dequantize_blocks(c, table, axis, c["block_size"].count(128));
  return typed(c.take(real, along, wrap_index(c, c.at(1), data->shape[along])), c.datum(2).type);
}

Value dynamic_matmul(Call& c) {
  const IntegerProducts& products = c.context().integer_products;
  const Value weights = products.dynamic_weights(read_quantized(c, {1, 2, 3}, -1));
  return plus_optional(c, products.multiplied(products.round_trip(c.at(0), false), weights), c.optional(4));
}

Value integer_matmul_to_float(Call& c) {
  const IntegerProducts& products = c.context().integer_products;
  const Value weights = products.dynamic_weights(read_quantized(c, {1, 3, 5}, -1));
  return plus_optional(c, products.multiplied(dequantized(c, {0, 2, 4}, -2), weights), c.optional(6));
}

Datum quantized_gemm(Call& c) {
  const Value a = dequantized(c, {0, 1, 2});
  const Value b = dequantized(c, {3, 4, 5}, c["transB"].flag() ? 0 : 1);
  const Value bias = dequantized_bias(c, 6, 1, 4);
  const Value y = general_product(c, a, b, bias != nullptr ? times(c, bias, c["alpha"].real(1)) : nullptr);
  return c.has(7) ? requantized(c, y, 7, 8, c.datum(0).type) : typed(y);
}

template <Fn fn>
Datum of_two_quantized(Call& c) {
  return requantized(c, c.binary(fn, dequantized(c, {0, 1, 2}), dequantized(c, {3, 4, 5})), 6, 7, c.datum(0).type);
}

template <Value (*work)(Call&, Value)>
Datum of_one_quantized(Call& c) {
  return requantized(c, work(c, dequantized(c, {0, 1, 2})), 3, 4, c.datum(0).type);
}

Value sigmoid_of(Call& c, Value x) { return c.unary(Fn::kSigmoid, x); }
Value leaky_relu_of(Call& c, Value x) { return c.binary(Fn::kPrelu, x, c["alpha"].real(0.01)); }
Value global_mean_of(Call& c, Value x) { return c.reduce(ReduceOp::kMean, x, axis_range(2, x->rank())); }

Value softmax_of(Call& c, Value x) {
  const int axis = c["axis"].axis(x->rank(), -1);
  const Value rows = c["opset"].integer() < 13 ? merge_axes(c, x, axis, x->rank()) : x;
  return c.reshape(normalized(c, NormalizeOp::kSoftmax, rows, axis), x->shape);
}

template <Value (*pool)(Call&, Value)>
Value in_either_layout(Call& c, Value x) {
  return c["channels_last"].flag() ? channels_last(c, pool(c, channels_first(c, x))) : pool(c, x);
}

Datum quantized_concat(Call& c) {
  Values parts = {dequantized(c, {2, 3, 4})};
  for (size_t input = 5; input < c.input_count(); input += 3)
    parts.push_back(dequantized(c, {input, input + 1, input + 2}));
  return requantized(c, c.concat(parts, wrap_axis(c["axis"].integer(), parts[0]->rank())), 0, 1, c.datum(2).type);
}

Datum quantized_where(Call& c) {
  return requantized(c, c.where(c.at(0), dequantized(c, {1, 2, 3}), dequantized(c, {4, 5, 6})), 7, 8, c.datum(1).type);
}

constexpr Row kQuantizedContribRows[] = {
    {"QuantizeLinear", quantize_linear},
    {"DequantizeLinear", dequantize_linear},
    {"MatMulNBits", matmul_of_bits},
    {"GatherBlockQuantized", gather_blocks},
    {"DynamicQuantizeMatMul", dynamic_matmul},
    {"MatMulIntegerToFloat", integer_matmul_to_float},
    {"QGemm", quantized_gemm},
    {"QLinearAdd", of_two_quantized<Fn::kAdd>},
    {"QLinearMul", of_two_quantized<Fn::kMultiply>},
    {"QLinearSigmoid", of_one_quantized<sigmoid_of>},
    {"QLinearLeakyRelu", of_one_quantized<leaky_relu_of>},
    {"QLinearSoftmax", of_one_quantized<softmax_of>},
    {"QLinearAveragePool", of_one_quantized<in_either_layout<average_pool>>},
    {"QLinearGlobalAveragePool", of_one_quantized<in_either_layout<global_mean_of>>},
    {"QLinearConcat", quantized_concat},
    {"QLinearWhere", quantized_where},
};

}  // namespace

Family quantized_contrib_family() { return {"Quantized layers", kQuantizedContribRows, kMicrosoft}; }

}  // namespace xg::importers::onnx
