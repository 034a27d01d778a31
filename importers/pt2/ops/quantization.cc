#include <algorithm>
#include <cfloat>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "graph/reference/interpreter.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using graph::ChooseQParams;
using graph::QuantFormula;
using graph::QuantParameter;
using graph::QuantRange;

QuantRange checked_range(DType dtype, const Arg& min, const Arg& max) {
  if (is_float(dtype) || dtype == DType::kBool || dtype == DType::kI64)
    refuse("quantizing to ", name_of(dtype), " is not supported");
  const auto bound = [](const Arg& value, int64_t fallback) {
    if (!value.is_tensor() || !value.tensor()->is_constant) return value.integer(fallback);
    return graph::evaluate_constant(value.tensor()).integers().at(0);
  };
  const QuantRange range{dtype, bound(min, info(dtype).lowest), bound(max, info(dtype).highest)};
  XG_REQUIRE(info(dtype).lowest <= range.min && range.min <= range.max && range.max <= info(dtype).highest,
             "the range ", range.min, " to ", range.max, " does not fit ", name_of(dtype));
  return range;
}

QuantRange range_of(Call& c, DType dtype) { return checked_range(dtype, c["quant_min"], c["quant_max"]); }

// ---- How many pairs of parameters there are along each axis

Shape per_tensor(Call& /*c*/, Value /*x*/) { return {}; }

Shape per_channel(Call& c, Value x) {
  const int axis = c["axis"].axis(x->rank());
  return with_size(Shape(x->rank(), 1), axis, x->shape.at(axis));
}

Shape per_token(Call& /*c*/, Value x) { return x->rank() == 0 ? Shape() : with_size(x->shape, x->rank() - 1, 1); }

Size block_count(Call& c, const Size& size, const Size& block) {
  if (block == Size(1)) return size;
  if (block.example() == size.example()) {
    c.graph().unify(block, size, "a block and its axis");
    return 1;
  }
  XG_REQUIRE(block.example() > 0, "a block size must be positive");
  c.graph().require(equals(modulo(size, block), 0),
                    cat("blocks of ", block.text(), " divide an axis of ", size.text()));
  return floor_divide(size, block);
}

Shape per_group(Call& c, Value x) {
  const int last = wrap_axis(-1, x->rank());
  const Size size = x->shape.at(last);
  return with_size(x->shape, last, block_count(c, size, minimum(c["group_size"].size(128), size)));
}

Shape per_block(Call& c, Value x) {
  Shape blocks = c["block_size"].sizes();
  XG_REQUIRE(std::ssize(blocks) == x->rank(), "the block size ", text(blocks), " does not fit the shape ",
             text(x->shape));
  for (int axis = 0; axis < x->rank(); ++axis) blocks[axis] = block_count(c, x->shape[axis], blocks[axis]);
  return blocks;
}

// ---- Quantize and dequantize

// The ChooseQParams node behind the export's dtype and shape for its result, if nothing on the way changed a value.
Value chosen_at_run_time(Value value, const Shape& blocks) {
  Values casts;
  for (; value->is<graph::Reshape>() || value->is<graph::Cast>(); value = value->input(0)) casts.push_back(value);
  const auto* choice = value->as<ChooseQParams>();
  if (choice == nullptr || (value->shape != blocks && !(blocks.empty() && element_count(value->shape) == Size(1))))
    return nullptr;
  const auto is_exact = [&](Value cast) {
    if (is_float(cast->dtype)) return !is_half(cast->dtype);
    return choice->parameter == QuantParameter::kZeroPoint && info(cast->dtype).lowest <= choice->range.min &&
           choice->range.max <= info(cast->dtype).highest;
  };
  return std::ranges::all_of(casts, is_exact) ? value : nullptr;
}

Value one_per_block(Call& c, Value values, const Shape& blocks, std::string_view what) {
  const Size given = element_count(values->shape);
  XG_REQUIRE(given.example() == element_count(blocks).example(), "it has ", given.text(), ' ', what, " for ",
             element_count(blocks).text(), " blocks, tokens or channels");
  return c.reshape(values, blocks);
}

// The operands of a Quantize or Dequantize of `x`.
Values with_parameters(Call& c, Value x, const QuantRange& range, Shape blocks, const Arg& scales,
                       const Arg& zero_points) {
  const bool has_zero_points =
      zero_points.given() && !(zero_points.is_tensor() && element_count(zero_points.alias().shape()) == Size(0));
  if (zero_points.is_literal()) {
    XG_REQUIRE(zero_points.integer() >= info(range.dtype).lowest && zero_points.integer() <= info(range.dtype).highest,
               "the zero point ", zero_points.integer(), " does not fit ", name_of(range.dtype));
  }
  Value scale = scales.is_tensor() ? scales.tensor() : scales.as(DType::kF32);
  Value zero_point = nullptr;
  if (has_zero_points) zero_point = zero_points.is_tensor() ? zero_points.tensor() : zero_points.as(DType::kI32);

  const Value chosen = chosen_at_run_time(scale, blocks);
  scale = chosen != nullptr ? chosen : c.cast(one_per_block(c, scale, blocks, "scales"), DType::kF32);
  if (zero_point == nullptr) return {x, scale, c.full(scale->shape, 0, DType::kI8)};
  if (const Value node = chosen_at_run_time(zero_point, blocks)) return {x, scale, c.reshape(node, scale->shape)};
  zero_point = one_per_block(c, zero_point, scale->shape, "zero points");
  return {x, scale, is_float(zero_point->dtype) ? c.cast(zero_point, DType::kF32) : zero_point};
}

Values with_parameters(Call& c, Value x, const QuantRange& range, const Shape& blocks) {
  return with_parameters(c, x, range, blocks, c.either("scale", "scales"), c.either("zero_point", "zero_points"));
}

using Granularity = Shape (*)(Call&, Value);

template <Granularity blocks, bool rounds_last = false>
Value quantize(Call& c) {
  c.ignore({"output_dtype"});
  const Value x = c.self().float32();
  const QuantRange range = range_of(c, c.result_dtype());
  return c.make(graph::Quantize{range, rounds_last}, with_parameters(c, x, range, blocks(c, x)));
}

template <Granularity blocks>
Value dequantize(Call& c) {
  c.ignore({"input_dtype", "out_dtype", "output_dtype"});
  const Value q = c.self().tensor();
  const QuantRange range = range_of(c, q->dtype);
  return c.cast(c.make(graph::Dequantize{range}, with_parameters(c, q, range, blocks(c, q))), c.result_dtype());
}

template <Granularity blocks>
Value fake_quantize(Call& c) {
  const Value x = c.self().float32();
  QuantRange range = range_of(c, DType::kI32);
  for (const DType narrow : {DType::kU8, DType::kI8}) {
    if (info(narrow).lowest <= range.min && range.max <= info(narrow).highest) range.dtype = narrow;
  }
  Values operands = with_parameters(c, x, range, blocks(c, x));
  operands[0] = c.make(graph::Quantize{range}, operands);
  return c.make(graph::Dequantize{range}, operands);
}

// A table of [rows, columns], with scales for each row or for groups of its columns.
Value dequantized_table(Call& c, Value q, const Arg& scales, const Arg& zero_points) {
  XG_REQUIRE(q->rank() == 2, "its weight is not a matrix");
  const QuantRange range = checked_range(q->dtype, c["weight_quant_min"], c["weight_quant_max"]);
  const Shape blocks = {q->shape[0], scales.alias().rank() == 2 ? scales.alias().shape()[1] : 1};
  return c.make(graph::Dequantize{range}, with_parameters(c, q, range, blocks, scales, zero_points));
}

// ExecuTorch's embeddings. Four bits are packed with the first column high, and two bits with the first column low.
template <int kBits>
Value quantized_embedding(Call& c) {
  Value q = c["weight"].tensor();
  if (kBits < 8) {
    Values columns;
    for (int i = 0; i < 8 / kBits; ++i) {
      const Value shifted = c.binary(Fn::kShiftRight, q, kBits == 4 ? 4.0 * (1 - i) : 2.0 * i);
      columns.push_back(
          plus(c, c.cast(c.binary(Fn::kAnd, shifted, (1 << kBits) - 1.0), DType::kI8), -(1 << (kBits - 1))));
    }
    q = merge_axes(c, stack(c, columns, 2), 1, 3);
  }
  const Value table = dequantized_table(c, q, c["weight_scales"], c["weight_zero_points"]);
  return c.cast(c.take(table, 0, c.as_index(c["indices"].tensor())), c.result_dtype());
}

Value int8_weight_product(Call& c) {
  return c.linear(c.self().float32(), dequantized_table(c, c["mat2"].tensor(), c["scales"], c["zero_points"]));
}

// ---- Parameters chosen at run time

Values as_results(Call& c, Values parameters) {
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i] = c.reshape(c.cast(parameters[i], compute_dtype(c.result_meta(i).dtype())), c.result_shape(i));
  }
  return parameters;
}

Values chosen(Call& c, QuantFormula formula, const QuantRange& range, const Shape& blocks, double eps) {
  const auto parameter = [&](QuantParameter which) {
    return c.make(ChooseQParams{which, formula, range, blocks, static_cast<float>(eps)}, {c.self().float32()});
  };
  return {parameter(QuantParameter::kScale), parameter(QuantParameter::kZeroPoint)};
}

template <QuantFormula formula>
Values choose_per_tensor(Call& c) {
  const QuantRange range = range_of(c, c["dtype"].dtype());
  Values parameters = chosen(c, formula, range, Shape(c.self().alias().rank(), 1), c["eps"].real());
  // Here a symmetric zero point follows from the dtype, whatever the range.
  const int64_t middle = range.dtype == DType::kU8 ? 128 : 0;
  if (formula == QuantFormula::kSymmetric && (range.max + range.min + 1) / 2 != middle)
    parameters[1] = c.integer(middle);
  return as_results(c, parameters);
}

Values choose_per_token_asymmetric(Call& c) {
  c.ignore({"dtype"});
  return as_results(
      c, chosen(c, QuantFormula::kNudged, {DType::kI8, -128, 127}, per_token(c, c.self().tensor()), FLT_EPSILON));
}

// The export claims float64 and int64 for these, although PyTorch computes both in the input's dtype.
Values choose_per_token_symmetric(Call& c) {
  c.ignore({"dtype"});
  const Value x = c.self().float32();
  const Value peak = c.reduce(ReduceOp::kMaximum, c.unary(Fn::kAbs, x), {wrap_axis(-1, x->rank())});
  return as_results(c, {c.binary(Fn::kDivide, c.clamp(peak, 1e-5, kInfinity), 127.0), c.full(peak->shape, 0)});
}

// The smallest scale with which neither end of a block is clipped.
Value unclipped_scale(Call& c, Value x, const Shape& blocks, const QuantRange& range, double eps) {
  Shape split;
  Axes within;
  for (int axis = 0; axis < x->rank(); ++axis) {
    split.insert(split.end(), {blocks[axis], floor_divide(x->shape[axis], blocks[axis])});
    within.push_back(2 * axis + 1);
  }
  const auto needed = [&](ReduceOp end, double min, double max, int64_t steps) {
    return c.binary(Fn::kDivide, c.clamp(c.reduce(end, c.reshape(x, split), within), min, max),
                    static_cast<double>(steps));
  };
  const Value low = needed(ReduceOp::kMinimum, -kInfinity, 0, range.min);
  const Value high = needed(ReduceOp::kMaximum, 0, kInfinity, range.max);
  return c.clamp(c.where(c.binary(Fn::kLess, high, low), low, high), eps, kInfinity);
}

Values choose_affine(Call& c) {
  c.ignore({"scale_dtype", "zero_point_dtype", "keepdim"});
  const Value x = c.self().float32();
  const QuantRange range = range_of(c, c["target_dtype"].dtype());
  const Shape blocks = per_block(c, x);
  const double eps = c["eps"].real(c.self().logical_dtype() == DType::kF16 ? 0x1p-14 : FLT_MIN);
  const std::string_view mapping = c["mapping_type"].text();
  Values parameters =
      chosen(c, mapping == "ASYMMETRIC" ? QuantFormula::kAsymmetric : QuantFormula::kSymmetric, range, blocks, eps);
  if (mapping == "SYMMETRIC_NO_CLIPPING_ERR") {
    parameters[0] = unclipped_scale(c, x, blocks, range, eps);
  } else if (mapping != "ASYMMETRIC" && mapping != "SYMMETRIC") {
    refuse("the mapping type ", mapping, " is not supported");
  }
  return as_results(c, parameters);
}

// Earlier releases of torchao name the variant in arguments. Only the defaults mean the formulas above.
template <auto converter>
auto affine_operator(Call& c) {
  if (c["zero_point_domain"].text("INT") != "INT" || !c["preserve_zero"].flag(true)) {
    refuse("only integer zero points that preserve zero are supported");
  }
  return converter(c);
}

constexpr Row kQuantizationRows[] = {
    {"quantized_decomposed::quantize_per_tensor", quantize<per_tensor>},
    {"quantized_decomposed::dequantize_per_tensor", dequantize<per_tensor>},
    {"quantized_decomposed::quantize_per_channel", quantize<per_channel>},
    {"quantized_decomposed::dequantize_per_channel", dequantize<per_channel>},
    {"quantized_decomposed::quantize_per_token", quantize<per_token, true>},
    {"quantized_decomposed::dequantize_per_token", dequantize<per_token>},
    {"quantized_decomposed::quantize_per_channel_group", quantize<per_group, true>},
    {"quantized_decomposed::dequantize_per_channel_group", dequantize<per_group>},
    {"quantized_decomposed::choose_qparams", choose_per_tensor<QuantFormula::kAsymmetric>},
    {"quantized_decomposed::choose_qparams_symmetric", choose_per_tensor<QuantFormula::kSymmetric>},
    {"quantized_decomposed::choose_qparams_per_token", choose_per_token_symmetric},
    {"quantized_decomposed::choose_qparams_per_token_asymmetric "
     "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
     choose_per_token_asymmetric},
    {"quantized_decomposed::embedding_byte", quantized_embedding<8>},
    {"quantized_decomposed::embedding_4bit", quantized_embedding<4>},
    {"quantized_decomposed::embedding_2bit", quantized_embedding<2>},
    {"torchao::quantize_affine quant::quantize_affine pt2e_quant::quantize_affine",
     affine_operator<quantize<per_block>>},
    {"torchao::dequantize_affine quant::dequantize_affine pt2e_quant::dequantize_affine",
     affine_operator<dequantize<per_block>>},
    {"torchao::choose_qparams_affine quant::choose_qparams_affine pt2e_quant::choose_qparams_affine",
     affine_operator<choose_affine>},
    {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask", fake_quantize<per_tensor>},
    {"fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask "
     "quantized_decomposed::fake_quant_per_channel",
     fake_quantize<per_channel>},
    {"_weight_int8pack_mm", int8_weight_product},
};

}  // namespace

Family quantization_family() { return {"Quantization", kQuantizationRows}; }

}  // namespace xg::importers::pt2
