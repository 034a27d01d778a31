#include "graph/compose/attention.h"

#include <utility>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// [..., heads, rows, columns] to [batch, heads, rows, columns]. A batch of 1 stays so if it `may_broadcast`.
Value with_one_batch_axis(Call& c, Value x, const Shape& batch, bool may_broadcast = false) {
  const int count = static_cast<int>(batch.size());
  x = c.with_rank(x, count + 3);
  if (!may_broadcast || part_of(x->shape, 0, count) != Shape(count, 1))
    x = c.broadcast(x, spliced(x->shape, 0, count, batch));
  return merge_axes(c, x, 0, count);
}

Value scaled_dot_product_attention(Call& c) {
  c.ignore({"enable_gqa"});
  if (c["dropout_p"].real(0) != 0) refuse_training_mode();
  const Shape result = c.result_shape();
  const Shape padded = joined(Shape(std::max<size_t>(result.size(), 4) - result.size(), 1), result);
  const Shape batch = part_of(padded, 0, static_cast<int>(padded.size()) - 3);
  Value query = with_one_batch_axis(c, c.at(0).floats(), batch);
  Value key = with_one_batch_axis(c, c.at(1).floats(), batch);
  Value value = with_one_batch_axis(c, c.at(2).floats(), batch);

  const Size& heads = padded[batch.size()];
  query = repeat_heads(c, query, heads);
  const DType dtype = query->dtype;
  if (key->shape[1] != value->shape[1]) {
    key = repeat_heads(c, key, heads);
    value = repeat_heads(c, value, heads);
  }

  Value mask = c["attn_mask"].optional_tensor();
  if (mask != nullptr) mask = with_one_batch_axis(c, is_float(mask->dtype) ? c.cast(mask, dtype) : mask, batch, true);
  const Arg given = c["scale"];
  const Size& depth = query->shape[3];
  double scale = 1;
  if (given.is_literal() || (!given.given() && depth.is_static())) {
    scale = given.given() ? given.real() : default_scale(query);
  } else {
    query = c.mul(query, given.given() ? given.as(dtype) : c.unary(Fn::kRsqrt, c.size_value(depth, dtype)));
  }
  if (dtype == DType::kF64) query = times(c, query, std::exchange(scale, 1));  // The op's own scale is a float32.
  return c.reshape(attended(c, query, key, value, mask, {static_cast<float>(scale), c["is_causal"].flag()}), result);
}

// The fused forms that nn.MultiheadAttention and nn.TransformerEncoderLayer take under no_grad. Their inputs are
// [batch, tokens, width]. Gives the result and the attention weights of each head.
Values multi_head(Call& c, const Values& inputs) {
  constexpr int64_t kKeyPaddingMask = 1;
  const Size heads = c.either("num_head", "num_heads").size();
  const Size width = c["embed_dim"].size();

  Values operands;
  for (int i = 0; i < 3; ++i) {
    const auto third = [&](const char* name) { return c.slice(c[name].floats(), 0, width * i, width); };
    const Value projected = c.linear(inputs[i], third("qkv_weight"), third("qkv_bias"));
    operands.push_back(split_heads(c, projected, heads));
  }
  const double scale = default_scale(operands[0]);
  Value scores = times(c, c.matmul(operands[0], c.transpose(operands[1], 2, 3)), scale);
  const bool hides_keys = c["mask_type"].integer(0) == kKeyPaddingMask;
  if (c["mask"].given()) {
    Value hidden = c["mask"].as(DType::kBool);
    if (hides_keys && hidden->rank() == 2) hidden = c.reshape(hidden, spliced(hidden->shape, 1, 1, {1, 1}));
    operands.push_back(c.unary(Fn::kNot, c.with_rank(hidden, 4)));
    scores = c.where(hidden, like(c, scores, -kInfinity), scores);
  }
  const Value weights = normalized(c, graph::NormalizeOp::kSoftmax, scores, 3);
  const graph::Attention fused{.scale = static_cast<float>(scale), .hidden_rows_are_nan = true};
  const Value mixed = scores->dtype == DType::kF64 ? c.matmul(weights, operands[2]) : c.make(fused, operands);
  return {c.linear(merge_heads(c, mixed), c["proj_weight"].floats(), c["proj_bias"].floats()), weights};
}

Values multi_head_attention(Call& c) {
  c.ignore({"need_weights"});
  Values results = multi_head(c, {c.at(0).floats(), c.at(1).floats(), c.at(2).floats()});
  if (c["average_attn_weights"].flag(true)) results[1] = c.reduce(ReduceOp::kMean, results[1], {1}, false);
  return results;
}

Value encoder_layer(Call& c) {
  const bool norm_first = c["norm_first"].flag();
  const auto residual = [&](Value x, const char* weight, const char* bias, const auto& block) {
    const auto norm = [&](Value y) {
      return normalized(c, graph::NormalizeOp::kLayer, y, 2, c["eps"].real(), c[weight].floats(), c[bias].floats());
    };
    return norm_first ? c.add(x, block(norm(x))) : norm(c.add(x, block(x)));
  };
  const Value attended =
      residual(c.self().floats(), "norm_weight_1", "norm_bias_1", [&](Value x) { return multi_head(c, {x, x, x})[0]; });
  return residual(attended, "norm_weight_2", "norm_bias_2", [&](Value x) {
    x = c.linear(x, c["ffn_weight_1"].floats(), c["ffn_bias_1"].floats());
    x = c["use_gelu"].flag() ? c.unary(Fn::kGelu, x) : c.clamp(x, 0, kInfinity);
    return c.linear(x, c["ffn_weight_2"].floats(), c["ffn_bias_2"].floats());
  });
}

constexpr Row kAttentionRows[] = {
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_attention_math",
     scaled_dot_product_attention},
    {"_native_multi_head_attention", multi_head_attention},
    {"_transformer_encoder_layer_fwd", encoder_layer},
};

}  // namespace

Family attention_family() { return {"Attention", kAttentionRows}; }

}  // namespace xg::importers::pt2
