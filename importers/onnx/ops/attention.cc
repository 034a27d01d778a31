#include "graph/compose/attention.h"

#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/norms.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Value with_heads(Call& c, Value x, std::string_view heads) {
  if (x->rank() == 3) return split_heads(c, x, c[heads].count());
  c.ignore({heads});
  XG_REQUIRE(x->rank() == 4, "shape ", text(x->shape), " should have 3 or 4 axes");
  return x;
}

// Keys that a short mask leaves out are hidden.
Value given_mask(Call& c, const Size& keys, DType dtype) {
  if (!c.has(3)) return nullptr;
  const Value mask = c.with_rank(c.at(3)->dtype == DType::kBool ? c.at(3) : c.cast(c.at(3), dtype), 4);
  const Size missing = keys - mask->shape[3];
  // Two free sizes are all but always one size with two names.
  if (!missing.is_static() || (mask->shape[3] == 1 && c.opset() < 24)) return mask;
  return pad_or_cut(c, mask, Shape(4, 0), {0, 0, 0, missing}, lowest_value(c, mask->dtype));
}

Values attention(Call& c) {
  c.ignore({"softmax_precision"});  // It is always float32 or wider.
  const Value query = with_heads(c, c.at(0), "q_num_heads");
  Value key = with_heads(c, c.at(1), "kv_num_heads");
  Value value = with_heads(c, c.at(2), "kv_num_heads");
  Value first_place = c.integer(0);  // Of the queries among the keys.
  if (c.has(4) || c.has(5)) {
    first_place = c.size_value(c.at(4, 4)->shape[2]);
    key = c.concat({c.at(4), key}, 2);
    value = c.concat({c.at(5), value}, 2);
  }
  const Size& queries = query->shape[2];
  const Size& keys = key->shape[2];
  Value mask = given_mask(c, keys, query->dtype);
  if (c.has(6)) {
    const Value lengths = c.along_axis(c.at(6, 1), 0, 4);
    first_place = c.sub(lengths, c.size_value(queries));
    mask = both_masks(c, mask, c.binary(Fn::kLess, c.iota(keys, 3, 4), lengths));
  }
  graph::Attention op = {.scale = static_cast<float>(c["scale"].given() ? c["scale"].real(1) : default_scale(query)),
                         .soft_cap = static_cast<float>(std::max(c["softcap"].real(0), 0.0))};
  const int64_t behind = c["left_window_size"].integer(-1);
  int64_t ahead = c["right_window_size"].integer(-1);
  if (c["is_causal"].flag()) {
    op.causal = c.fixed(first_place) == Dims{0};
    ahead = op.causal ? -1 : 0;
  }
  mask = both_masks(c, mask, window_mask(c, queries, keys, first_place, behind, ahead));
  const Value mixed = attended(c, query, key, c.cast(value, query->dtype), mask, op);
  Values results = {c.at(0)->rank() == 3 ? merge_heads(c, mixed) : mixed, key, value};
  const int64_t stage = c["qk_matmul_output_mode"].integer(0);
  if (!c.wants(3)) return results;
  XG_REQUIRE(stage >= 0 && stage <= 3, "its qk_matmul_output_mode is unknown");
  if (stage == 0) op.soft_cap = 0;
  if (stage < 2) op.causal = false;
  const Value scores = attention_scores(c, query, key, stage < 2 ? nullptr : mask, op);
  results.push_back(stage == 3 ? safe_softmax(c, scores, 3) : scores);
  return results;
}

Value rotary_embedding(Call& c) {
  const Value heads = with_heads(c, c.at(0), "num_heads");
  const int64_t turned = c["rotary_embedding_dim"].integer(0);
  const auto table = [&](size_t input) {
    const Value rows = c.has(3) ? c.take(c.at(input, 2), 0, c.at(3, 2)) : c.at(input, 3);
    c.graph().unify(rows->shape[2] * 2, turned != 0 ? Size(turned) : heads->shape[3],
                    "the sizes of a rotation and its table");
    return c.unsqueeze(rows, 1);
  };
  const Value result = rotated(c, heads, table(1), table(2), c["interleaved"].flag());
  return c.at(0)->rank() == 3 ? merge_heads(c, result) : result;
}

// Each head keeps a matrix, which decays, and gains the outer product of each key and value.
Data linear_attention(Call& c) {
  c.ignore({"chunk_size"});
  const std::string_view rule = c["update_rule"].choice({"gated_delta", "gated", "delta", "linear"});
  const int64_t key_heads = c["kv_num_heads"].count();
  const Size heads = c["v_num_heads"].integer(0) != 0 ? c["v_num_heads"].count() : key_heads;
  const Value key = repeat_heads(c, split_heads(c, c.at(1, 3), key_heads), heads);
  const Value value = split_heads(c, c.at(2, 3), heads);
  Value query = split_heads(c, c.at(0, 3), c["q_num_heads"].count());
  query = repeat_heads(c, query, maximum(heads, query->shape[1]));
  const Value decay = rule.starts_with("gated") ? c.unary(Fn::kExp, split_heads(c, c.at(4, 3), heads)) : nullptr;
  const Value rate = rule.ends_with("delta") ? split_heads(c, c.at(5, 3), c.at(5)->shape[2]) : nullptr;
  const Shape state_shape = {key->shape[0], heads, key->shape[3], value->shape[3]};
  const Value initial = c.has(3) ? c.broadcast(c.at(3, 4), state_shape) : c.full(state_shape, 0, query->dtype);
  const Values results = scan(c, query->shape[2], {initial}, [&](Value index, const Values& carried) {
    const auto row = [&](Value x) { return c.unsqueeze(row_at(c, x, 2, index), 2); };
    const auto column = [&](Value x) { return c.unsqueeze(row_at(c, x, 2, index), 3); };
    Value state = decay != nullptr ? c.mul(carried[0], column(decay)) : carried[0];
    const Value news = rate != nullptr ? c.mul(row(rate), c.sub(row(value), c.matmul(row(key), state))) : row(value);
    state = c.add(state, c.mul(column(key), news));
    Iteration next = {{state}, {c.squeeze(c.matmul(row(query), repeat_heads(c, state, query->shape[1])), {2})}};
    if (c.wants(2)) next.rows.push_back(state);
    return next;
  });
  const double scale = c["scale"].real(0) != 0 ? c["scale"].real(0) : default_scale(query);
  const Type state_type = c.datum(c.has(3) ? 3 : 0).type;
  Data outputs = {c.like_inputs(times(c, merge_heads(c, c.move_axis(results[1], 0, 2)), scale)),
                  typed(results[0], state_type)};
  if (c.wants(2)) outputs.push_back(typed(c.transpose(results[2], 0, 1), state_type));
  return outputs;
}

constexpr Row kAttentionRows[] = {
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {"LinearAttention", linear_attention},
};

}  // namespace

Family attention_family() { return {"Attention", kAttentionRows}; }

}  // namespace xg::importers::onnx
