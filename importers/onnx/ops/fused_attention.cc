// The attention operators that ONNX Runtime's optimizer and model builder leave in files.

#include "graph/compose/attention.h"
#include "graph/compose/movement.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "graph/reference/interpreter.h"
#include "importers/onnx/ops/quantization.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

float fused_scale(Call& c, Value query) {
  return static_cast<float>(c["scale"].real(0) != 0 ? c["scale"].real(0) : default_scale(query));
}

// What is added to the scores, from a count of keys for each batch, or from a 1 for each key that is seen.
Value padding_mask(Call& c, Value given, const Size& batch, const Size& keys) {
  const double filter = c["mask_filter_value"].real(-10000);
  if (given == nullptr) return nullptr;
  Value sees = nullptr;
  if (given->rank() == 1) {
    c.graph().unify(given->shape[0], batch, "the counts of a mask's lengths and of batches");
    sees = c.binary(Fn::kLess, c.iota(keys, 3, 4), c.along_axis(c.cast(given, DType::kI64), 0, 4));
  } else {
    if (given->rank() != 2 && given->rank() != 3) refuse("a mask of shape ", text(given->shape), " is not supported");
    sees = c.binary(Fn::kLess, like(c, given, 0),
                    c.reshape(given, spliced(given->shape, 1, 1, Shape(4 - given->rank(), 1))));
  }
  return c.where(sees, c.scalar(0), c.scalar(filter));
}

// `key` and `value` hold the past too.
Value attended_heads(Call& c, Value query, Value key, Value value, Value padding, Value bias) {
  const Size& queries = query->shape[2];
  const Size& keys = key->shape[2];
  graph::Attention op = {.scale = fused_scale(c, query)};
  Value mask = both_masks(c, padding_mask(c, padding, query->shape[0], keys), bias);
  if (c["unidirectional"].flag()) {
    op.causal = queries == keys;
    if (!op.causal) mask = both_masks(c, mask, window_mask(c, queries, keys, c.size_value(keys - queries), -1, 0));
  }
  return merge_heads(c, attended(c, query, key, value, mask, op));
}

// `all` is the queries, keys and values side by side. The others may be null.
Values attended_thirds(Call& c, Value all, Value padding, Value past, Value bias) {
  const Shape thirds(3, floor_divide(all->shape[2], 3));
  const Dims widths = c["qkv_hidden_sizes"].integers();
  XG_REQUIRE(widths.empty() || widths.size() == 3, "its qkv_hidden_sizes are not three");
  if (c["do_rotary"].flag() || c["past_present_share_buffer"].flag())
    refuse("rotation and shared buffers are not supported");
  Values parts = split_into(c, all, 2, widths.empty() ? thirds : graph::to_shape(widths));
  for (Value& part : parts) part = split_heads(c, part, c["num_heads"].count());
  for (int i = 1; i <= 2 && past != nullptr; ++i) parts[i] = c.concat({c.select(past, 0, i - 1), parts[i]}, 2);
  return {attended_heads(c, parts[0], parts[1], parts[2], padding, bias),
          c.wants(1) ? stack(c, {parts[1], parts[2]}, 0) : nullptr};
}

Values projected_attention(Call& c) {
  const Value all = plus_optional(c, matmul(c, c.at(0, 3), c.at(1, 2)), c.optional(2));
  return attended_thirds(c, all, c.optional(3), c.optional(4), c.optional(5));
}

Values quantized_attention(Call& c) {
  const IntegerProducts& products = c.context().integer_products;
  c.at(0, 3);
  const Value weights = products.dynamic_weights(read_quantized(c, {1, 4, 7}, -1));
  const Value all = c.add(products.multiplied(dequantized(c, {0, 3, 6}), weights), c.at(2, 1));
  return attended_thirds(c, all, c.optional(5), c.optional(8), nullptr);
}

Values multi_head_attention(Call& c) {
  if (!c.has(1) || !c.has(2)) refuse("packed queries, keys and values are not supported");
  Values parts = {c.at(0, 3), c.at(1), c.at(2, c.at(1)->rank())};
  Size offset = 0;
  for (Value& part : parts) {
    if (part->rank() == 4) continue;  // Keys and values that were kept from an earlier call have their bias.
    XG_REQUIRE(part->rank() == 3, "shape ", text(part->shape), " should have 3 or 4 axes");
    const Size width = part->shape[2];
    if (c.has(3)) part = c.add(part, c.slice(c.at(3, 1), 0, offset, width));
    offset = offset + width;
    part = split_heads(c, part, c["num_heads"].count());
  }
  for (size_t i = 1; i <= 2 && c.has(6); ++i) parts[i] = c.concat({c.at(5 + i, 4), parts[i]}, 2);
  return {attended_heads(c, parts[0], parts[1], parts[2], c.optional(4), c.optional(5)), parts[1], parts[2]};
}

// `positions` is [batch or 1, tokens].
Value rotated_at(Call& c, Value heads, size_t cos_input, Value positions, bool interleaved) {
  const auto rows = [&](size_t input) { return c.unsqueeze(c.take(c.at(input, 2), 0, positions), 1); };
  return rotated(c, heads, rows(cos_input), rows(cos_input + 1), interleaved);
}

Value rotary_by_position(Call& c) {
  if (c["scale"].real(1) != 1 || c["is_packed_batching"].flag())
    refuse("scaled and packed rotations are not supported");
  const Value x = c.at(0);
  const Size turned = c.at(2, 2)->shape[1] * 2;
  const int64_t stated = c["rotary_embedding_dim"].integer(0);
  if (stated != 0) c.graph().unify(turned, stated, "the sizes of a rotation and its table");
  const int64_t count = c["num_heads"].integer(0);
  const Value heads =
      x->rank() == 4 ? x : split_heads(c, c.at(0, 3), count > 0 ? Size(count) : floor_divide(x->shape[2], turned));
  Value positions = c.at(1);
  if (positions->rank() < 2) positions = c.add(c.iota(heads->shape[2], 1, 2), c.reshape(positions, {}));
  const Value result = rotated_at(c, heads, 2, positions, c["interleaved"].flag());
  return x->rank() == 4 ? result : merge_heads(c, result);
}

std::vector<float> read_sinks(Call& c, const Size& heads) {
  const bool is_smooth = c["smooth_softmax"].integer(0) == 1;
  if (!c.has(11)) return is_smooth ? std::vector<float>(heads.value(), 0) : std::vector<float>();
  if (!c.at(11)->is_constant) refuse("its head_sink must be a constant");
  const std::vector<double> sinks = evaluate_constant(c.at(11, 1)).floats();
  return {sinks.begin(), sinks.end()};
}

// The past is a buffer, of which each batch has filled its own length. It grows if the call needs more.
Values group_query_attention(Call& c) {
  const Size heads = c["num_heads"].count();
  const Size key_heads = c["kv_num_heads"].count();
  const Values parts =
      c.has(1) ? Values{split_heads(c, c.at(0, 3), heads), split_heads(c, c.at(1, 3), key_heads),
                        split_heads(c, c.at(2, 3), key_heads)}
               : split_into(c, split_heads(c, c.at(0, 3), heads + key_heads * 2), 1, {heads, key_heads, key_heads});
  Value query = parts[0];
  Value key = parts[1];
  const Size tokens = query->shape[2];
  const Size total = c.size(c.at(6));
  const Value lengths = plus(c, c.along_axis(c.cast(c.at(5), DType::kI64), 0, 4), 1);
  // A first call may be padded on the right.
  const Value is_first = c.size_value(equals(total, tokens), DType::kBool);
  const Value filled = c.where(is_first, c.integer(0), c.sub(lengths, c.size_value(tokens)));
  const Value places = c.add(c.iota(tokens, 2, 4), filled);
  const bool interleaved = c["rotary_interleaved"].flag();
  for (const size_t input : {7, 8, 9}) c.ignore_input(input);
  if (c["do_rotary"].flag()) {
    const Value positions = c.has(9) ? c.at(9, 2) : c.squeeze(places, {1, 3});
    query = rotated_at(c, query, 7, positions, interleaved);
    key = rotated_at(c, key, 7, positions, interleaved);
  }
  const auto present = [&](size_t input, Value news) {
    if (!c.has(input)) return news;
    const Value past = c.at(input, 4);
    return c.make(graph::Scatter{2}, {pad_axis(c, past, 2, 0, maximum(total - past->shape[2], 0)), places, news});
  };
  const Values caches = {present(3, key), present(4, parts[2])};
  const int64_t window = c["local_window_size"].integer(-1);
  Value mask = window_mask(c, tokens, total, filled, window > 0 ? window - 1 : -1, 0);
  mask = both_masks(c, mask, c.binary(Fn::kLess, c.iota(total, 3, 4), lengths));
  if (c.has(10)) mask = both_masks(c, mask, c.slice(c.at(10, 4), 3, 0, total));
  if (c["qk_output"].flag()) refuse("its scores cannot be returned");
  const graph::Attention op = {.scale = fused_scale(c, query),
                               .soft_cap = static_cast<float>(c["softcap"].real(0)),
                               .sinks = read_sinks(c, heads)};
  const Value mixed = attended(c, query, c.slice(caches[0], 2, 0, total), c.slice(caches[1], 2, 0, total), mask, op);
  return {merge_heads(c, mixed), caches[0], caches[1]};
}

constexpr Row kFusedAttentionRows[] = {
    {"Attention", projected_attention},           {"QAttention", quantized_attention},
    {"MultiHeadAttention", multi_head_attention}, {"GroupQueryAttention", group_query_attention},
    {"RotaryEmbedding", rotary_by_position},
};

}  // namespace

Family fused_attention_family() { return {"Fused attention", kFusedAttentionRows, kMicrosoft}; }

}  // namespace xg::importers::onnx
