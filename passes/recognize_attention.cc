// Finds softmax(query x key * scale + mask) x value, and simplifies the masks and heads of any attention.

#include <cmath>

#include "graph/reference/interpreter.h"
#include "graph/rewriter.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr int64_t kLargestMaskToRead = 1 << 24;

// Whether `condition` says that a row of scores is all -inf, or with `negated` that it is not.
bool tests_hidden_row(Value condition, Value scores, bool negated) {
  const auto is_lowest = [](Value test, Value x) {
    return test->is(Fn::kEqual) && test->input(0) == x && uniform_value(test->input(1)) == -INFINITY;
  };
  const int last = scores->rank() - 1;
  if (!negated) {
    return condition->is(Fn::kEqual) && reduced_along(condition->input(0), ReduceOp::kMaximum, last) == scores &&
           is_lowest(condition, condition->input(0));
  }
  const Value any = reduced_along(condition, ReduceOp::kMaximum, last);
  return any != nullptr && any->is(Fn::kNot) && is_lowest(any->input(0), scores);
}

struct Scores {
  Value product = nullptr;
  double scale = 1;
  Value mask = nullptr;  // Bool or added, as for Attention.
  bool mask_replaces = false;
  double soft_cap = 0;
};

Value as_added(Rewriter& r, Value mask) {
  return mask->dtype == DType::kBool ? r.where(mask, r.scalar(0), r.scalar(-INFINITY)) : mask;
}

Value combined(Rewriter& r, Value first, Value second) {
  if (first == nullptr) return second;
  if (first->dtype == DType::kBool && second->dtype == DType::kBool) return r.binary(Fn::kAnd, first, second);
  return r.add(as_added(r, first), as_added(r, second));
}

std::optional<Scores> find_scores(Rewriter& r, Value value, int masks_left = 3) {
  const auto [x, factor] = without_factors(value);
  if (x->is<MatMul>()) return r.has_one_user(x) ? std::optional(Scores{x, factor}) : std::nullopt;
  if (x->is(Fn::kTanh) && r.has_one_user(x) && std::isnormal(static_cast<float>(factor))) {
    std::optional<Scores> capped = find_scores(r, x->input(0), 0);
    if (!capped || capped->soft_cap != 0) return std::nullopt;
    return Scores{.product = capped->product, .scale = capped->scale * factor, .soft_cap = factor};
  }
  if (x != value || masks_left == 0) return std::nullopt;
  const auto masked = [&](Value inner, const auto& make_mask) -> std::optional<Scores> {
    std::optional<Scores> scores = inner->shape == value->shape ? find_scores(r, inner, masks_left - 1) : std::nullopt;
    if (scores) scores->mask = make_mask(scores->mask);
    return scores;
  };
  if (value->is(Fn::kAdd)) {
    return either_way(value, [&](Value inner, Value mask) {
      return masked(inner, [&](Value earlier) { return combined(r, earlier, mask); });
    });
  }
  for (size_t kept = 1; value->is<Where>() && kept <= 2; ++kept) {
    const double fill = uniform_value(value->input(3 - kept)).value_or(0);
    if (fill > kSwallowsScores || std::isnan(fill)) continue;
    std::optional<Scores> scores = masked(value->input(kept), [&](Value earlier) {
      const Value attends = kept == 1 ? value->input(0) : r.unary(Fn::kNot, value->input(0));
      if (fill == -INFINITY) return combined(r, earlier, attends);
      return r.where(attends, earlier != nullptr ? as_added(r, earlier) : r.scalar(0), r.scalar(fill));
    });
    if (scores) scores->mask_replaces = true;
    return scores;
  }
  return std::nullopt;
}

// The sinks, if `joined` is scores with a constant for each head after them.
std::vector<float> sinks_in(Value joined, const Size& keys) {
  if (!joined->is<Concat>() || joined->rank() != 4 || joined->as<Concat>()->axis != 3 || joined->inputs.size() != 2 ||
      joined->input(0)->shape[3] != keys || joined->input(1)->shape[3] != 1) {
    return {};
  }
  Value sinks = joined->input(1);
  while (sinks->is<Broadcast>()) sinks = sinks->input(0);
  if (!sinks->is_constant || sinks->shape != Shape{1, joined->shape[1], 1, 1}) return {};
  if (!all_elements(sinks, [](double sink) { return std::isfinite(sink); })) return {};
  const std::vector<double> numbers = evaluate_constant(sinks).floats();
  return {numbers.begin(), numbers.end()};
}

// Taking each row's largest away changes no softmax.
Value unshifted(Value scores) {
  const bool is_shifted = scores->is(Fn::kSubtract) &&
                          reduced_along(scores->input(1), ReduceOp::kMaximum, scores->rank() - 1) == scores->input(0);
  return is_shifted ? scores->input(0) : scores;
}

// ONNX's exporter finds the hidden rows by the NaN that the softmax gives for them.
bool tests_for_nan(Value condition, Value weights) {
  return condition->is(Fn::kNotEqual) && condition->inputs == Values{weights, weights};
}

Value find_attention(Rewriter& r, Value node) {
  if (!node->is<MatMul>() || node->rank() > 4 || node->is_constant || !r.has_one_user(node->input(0))) return nullptr;
  Value weights = node->input(0);
  const Value guard = weights->is<Where>() ? weights : nullptr;
  const bool zeros_last = guard != nullptr && uniform_value(guard->input(2)) == 0;
  if (guard != nullptr) weights = guard->input(zeros_last ? 1 : 2);
  const auto* cut = guard == nullptr ? weights->as<Slice>() : nullptr;
  if (cut != nullptr && (cut->axis != 3 || cut->start != 0 || cut->step != 1)) return nullptr;
  if (cut != nullptr) weights = weights->input(0);
  const auto* softmax = weights->as<Normalize>();
  if (softmax == nullptr || softmax->op != NormalizeOp::kSoftmax || softmax->axis != node->rank() - 1) return nullptr;
  const bool drops_nan = guard != nullptr && !zeros_last && tests_for_nan(guard->input(0), weights);
  if (!drops_nan && !r.has_one_user(weights)) return nullptr;
  if (guard != nullptr && (uniform_value(guard->input(zeros_last ? 2 : 1)) != 0 ||
                           !(drops_nan || tests_hidden_row(guard->input(0), weights->input(0), zeros_last)))) {
    return nullptr;
  }
  const Value all_scores = guard == nullptr ? unshifted(weights->input(0)) : weights->input(0);
  const std::vector<float> sinks = cut != nullptr ? sinks_in(all_scores, cut->length) : std::vector<float>();
  if (cut != nullptr && sinks.empty()) return nullptr;
  const std::optional<Scores> scores = find_scores(r, cut != nullptr ? all_scores->input(0) : all_scores);
  if (!scores) return nullptr;
  const Scaled query = without_factors(scores->product->input(0));
  const Scaled key = without_factors(scores->product->input(1));
  const auto scale = static_cast<float>(scores->scale * query.factor * key.factor);
  const Value q = r.with_rank(query.x, 4);
  const Value k = r.with_rank(r.transpose(key.x, node->rank() - 2, node->rank() - 1), 4);
  const Value v = r.with_rank(node->input(1), 4);
  const bool heads_fit = k->shape[1] == v->shape[1] && (k->shape[1] == q->shape[1] || k->shape[1] == 1);
  if (!std::isnormal(scale) || !heads_fit || q->shape[0] != k->shape[0] || q->shape[0] != v->shape[0]) return nullptr;
  Values operands = {q, k, v};
  if (scores->mask != nullptr) operands.push_back(r.with_rank(scores->mask, 4));
  const Attention op{.scale = scale,
                     .hidden_rows_are_nan = guard == nullptr,
                     .mask_replaces = scores->mask_replaces,
                     .soft_cap = static_cast<float>(scores->soft_cap),
                     .sinks = sinks};
  if (drops_nan) r.graph().note("attention gives NaN, and not 0, where a query or key is NaN");
  return r.reshape(r.visit(op, operands), node->shape);
}

// [B, G, T, D], if `heads` is that with each head repeated.
Value without_repeats(Rewriter& r, Value heads) {
  if (heads->is<Broadcast>() && heads->input(0)->rank() == 4) {
    Shape shape = heads->shape;
    shape[1] = 1;
    return heads->input(0)->shape == shape ? heads->input(0) : heads;
  }
  if (!heads->is<Reshape>() || !heads->input(0)->is<Broadcast>()) return heads;
  const Value small = heads->input(0)->input(0);
  const Shape& to = heads->shape;
  if (small->rank() != 5 || small->shape != Shape{to[0], small->shape[1], 1, to[2], to[3]}) return heads;
  Shape repeated = small->shape;
  repeated[2] = heads->input(0)->shape[2];
  return repeated == heads->input(0)->shape ? r.squeeze(small, {2}) : heads;
}

// The plainest mask of the same effect, or null if it has none.
Value plain_mask(Value mask) {
  while (mask->is<Broadcast>()) mask = mask->input(0);
  if (uniform_value(mask) == (mask->dtype == DType::kBool ? 1 : 0)) return nullptr;
  const bool is_choice =
      mask->is<Where>() && uniform_value(mask->input(1)) == 0 && uniform_value(mask->input(2)) == -INFINITY;
  return is_choice ? plain_mask(mask->input(0)) : mask;
}

struct MaskShape {
  bool hides_nothing = false;
  bool is_causal = false;
};

MaskShape read_mask(Value mask, const Size& queries, const Size& keys) {
  if (!mask->is_constant || mask->rank() != 4 || example_bytes(mask) > kLargestMaskToRead) return {};
  const std::vector<double> values = evaluate_constant(mask).floats();
  const bool is_bool = mask->dtype == DType::kBool;
  MaskShape shape = {true, mask->shape[2] == queries && mask->shape[3] == keys};
  const auto rows = static_cast<size_t>(mask->shape[2].value());
  const auto columns = static_cast<size_t>(mask->shape[3].value());
  for (size_t i = 0; i < values.size(); ++i) {
    const bool attends = values[i] == (is_bool ? 1 : 0);
    const bool hides = is_bool ? !attends : values[i] <= kSwallowsScores;
    shape.hides_nothing = shape.hides_nothing && attends;
    shape.is_causal = shape.is_causal && (i % columns <= i / columns % rows ? attends : hides);
  }
  return shape;
}

Value simplify_attention(Rewriter& r, Value node) {
  Attention op = *node->as<Attention>();
  Values operands = node->inputs;
  const Value key = without_repeats(r, operands[1]);
  const Value value = without_repeats(r, operands[2]);
  if (key->shape[1] == value->shape[1]) {
    operands[1] = key;
    operands[2] = value;
  }
  if (operands.size() == 4) operands[3] = plain_mask(operands[3]);
  if (operands.size() == 4 && operands[3] != nullptr) {
    const MaskShape shape = read_mask(operands[3], operands[0]->shape[2], key->shape[2]);
    op.causal = op.causal || (shape.is_causal && !shape.hides_nothing);
    if (shape.hides_nothing || shape.is_causal) operands.pop_back();
  }
  op.mask_replaces = op.mask_replaces && operands.size() == 4 && operands[3] != nullptr;
  return r.make(op, operands);
}

}  // namespace

size_t recognize_attention(Graph& graph) {
  return Rewriter::run(graph, [](Rewriter& r, Value node) {
    return node->is<Attention>() ? simplify_attention(r, node) : find_attention(r, node);
  });
}

}  // namespace xg::passes
