// The other float operators that ONNX Runtime's optimizer leaves in files.

#include "graph/compose/activations.h"
#include "graph/compose/norms.h"
#include "graph/compose/products.h"
#include "importers/onnx/ops/activations.h"
#include "importers/onnx/ops/products.h"
#include "importers/onnx/ops/quantization.h"
#include "importers/onnx/ops/table.h"
#include "importers/onnx/ops/windows.h"

namespace xg::importers::onnx {
namespace {

template <Fn fn>
Value after_bias(Call& c) {
  return c.unary(fn, plus_optional(c, c.at(0), c.optional(1)));
}

template <NormalizeOp op>
Values skip_norm(Call& c) {
  constexpr bool kHasShift = op == NormalizeOp::kLayer;
  const Value sum = c.add(plus_optional(c, c.at(0), c.optional(kHasShift ? 4 : 3)), c.at(1));
  const int axis = wrap_axis(-1, sum->rank());
  if (c.wants(1) || c.wants(2)) refuse("its statistics cannot be returned");
  const Value shift = kHasShift ? c.optional(3) : nullptr;
  return {normalized_from(c, op, sum, axis, c["epsilon"].real(1e-12), c.at(2), shift), nullptr, nullptr, sum};
}

// Its quantized form has scales from input 8 on, and zero points from 13 on.
template <bool is_quantized>
Values embed_and_norm(Call& c) {
  const auto table = [&](size_t input, int rank) {
    const Value stored = c.at(input, rank);
    return is_quantized ? dequantized(c, {input, input + 6, input + 11}) : stored;
  };
  c.ignore({"mask_index_type"});
  const Value ids = c.at(0, 2);
  Value sum = c.take(table(2, 2), 0, ids);
  sum = c.add(
      sum, !is_quantized && c.has(8) ? c.take(table(3, 2), 0, c.at(8, 2)) : c.slice(table(3, 2), 0, 0, ids->shape[1]));
  if (c.has(1)) sum = c.add(sum, c.take(table(4, 2), 0, c.at(1, 2)));
  const Value lengths = c.has(7)
                            ? c.reduce(ReduceOp::kSum, c.cast(equals_number(c, c.at(7, 2), 1), DType::kI32), {1}, false)
                            : c.full({ids->shape[0]}, 0, DType::kI32);
  return {normalized_from(c, NormalizeOp::kLayer, sum, 2, c["epsilon"].real(1e-12), table(5, 1), table(6, 1)), lengths,
          sum};
}

Value fused_matmul(Call& c) {
  const auto factor = [&](size_t input, std::string_view moves_batch, std::string_view transposes) {
    Value x = c.at(input);
    if (c[moves_batch].flag()) x = c.move_axis(x, 0, x->rank() - 2);
    return c[transposes].flag() && x->rank() > 1 ? c.transpose(x, x->rank() - 2, x->rank() - 1) : x;
  };
  return times(c, matmul(c, factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")),
               c["alpha"].real(1));
}

Value with_activation(Call& c, Value x) {
  const Names name = c["activation"].texts();
  if (name.empty()) return x;
  NamedActivation activation = named_activation(name[0]);
  std::vector<double> parameters = c["activation_params"].reals();
  if (parameters.empty()) parameters.push_back(c["activation_alpha"].real(activation.alpha));
  if (parameters.size() == 1) parameters.push_back(c["activation_beta"].real(activation.beta));
  return activation.function(c, x, parameters[0], parameters[1]);
}

Value fused_convolution(Call& c) {
  const Value y = read_convolution(c, c.at(0)->shape, c.at(1)->shape)(c.at(0), c.at(1), c.optional(2));
  return with_activation(c, plus_optional(c, y, c.optional(3)));
}

constexpr Row kFusedRows[] = {
    {"Gelu BiasGelu", after_bias<Fn::kGelu>},
    {"FastGelu", after_bias<Fn::kGeluTanh>},
    {"QuickGelu", [](Call& c) { return swish(c, c.at(0), c["alpha"].real(1.702)); }},
    {"SkipLayerNormalization", skip_norm<NormalizeOp::kLayer>},
    {"SkipSimplifiedLayerNormalization", skip_norm<NormalizeOp::kRms>},
    {"EmbedLayerNormalization", embed_and_norm<false>},
    {"QEmbedLayerNormalization", embed_and_norm<true>},
    {"FusedMatMul", fused_matmul},
    {"FusedGemm", [](Call& c) { return with_activation(c, general_product(c, c.at(0), c.at(1), c.optional(2))); }},
    {"FusedConv", fused_convolution},
};

}  // namespace

Family fused_family() { return {"Fused layers", kFusedRows, kMicrosoft}; }

}  // namespace xg::importers::onnx
