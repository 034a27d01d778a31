#include <algorithm>
#include <cmath>

#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

// Turns scores into weights, in place. Hidden keys have -inf.
void softmax(std::vector<double>& scores, bool hidden_rows_are_nan) {
  double top = -HUGE_VAL;
  for (const double score : scores) top = apply(Fn::kMaximum, top, score);
  if (top == -HUGE_VAL && !hidden_rows_are_nan) return std::fill(scores.begin(), scores.end(), 0);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - top);
  for (double& score : scores) score /= sum;
}

// What the mask adds to each score.
std::vector<double> additive_mask(const Call& call, const Dims& scores) {
  if (call.operands.size() < 4) return {};
  std::vector<double> mask = broadcast_to(call[3], scores).floats();
  if (call[3].dtype == DType::kBool) {
    for (double& entry : mask) entry = entry != 0 ? 0 : -HUGE_VAL;
  }
  return mask;
}

}  // namespace

Tensor run(const Linear& /*op*/, const Call& call) {
  const int64_t outputs = call[1].sizes[0];
  const int64_t depth = call[1].sizes[1];
  const std::vector<double> x = call[0].floats();
  const std::vector<double> weight = call[1].floats();
  const std::vector<double> bias = call.vector_or(2, outputs, 0);
  std::vector<double> y(call.elements());
  const int64_t rows = outputs == 0 ? 0 : call.elements() / outputs;
  for (int64_t n = 0; n < outputs; ++n) {
    for (int64_t m = 0; m < rows; ++m)
      y[m * outputs + n] = bias[n] + dot(x.data() + m * depth, weight.data() + n * depth, depth);
  }
  return call.result(y);
}

Tensor run(const MatMul& /*op*/, const Call& call) {
  const int rank = call[0].rank();
  const int64_t rows = call.sizes[rank - 2];
  const int64_t columns = call.sizes[rank - 1];
  const int64_t depth = call[0].sizes[rank - 1];
  Dims left = call.sizes;
  Dims right = call.sizes;
  left[rank - 1] = right[rank - 2] = depth;
  const std::vector<double> a = broadcast_to(call[0], left).floats();
  const std::vector<double> b = permute(broadcast_to(call[1], right), axes_last(rank, {rank - 2})).floats();
  std::vector<double> y(call.elements());
  for (int64_t i = 0; i < call.elements(); ++i) {
    const int64_t row = i / columns;
    y[i] = dot(a.data() + row * depth, b.data() + (row / rows * columns + i % columns) * depth, depth);
  }
  return call.result(y);
}

Tensor run(const Attention& op, const Call& call) {
  if (call.elements() == 0) return call.result(std::vector<double>());
  const Dims& shape = call[0].sizes;
  const int64_t queries = shape[2];
  const int64_t depth = shape[3];
  const int64_t keys = call[1].sizes[2];
  const int64_t width = call.sizes[3];
  const int64_t heads_per_group = shape[1] / call[1].sizes[1];
  const std::vector<double> query = call[0].floats();
  const std::vector<double> key = call[1].floats();
  const std::vector<double> value = permute(call[2], {0, 1, 3, 2}).floats();
  const std::vector<double> mask = additive_mask(call, {shape[0], shape[1], queries, keys});
  std::vector<double> y(call.elements());
  std::vector<double> scores(keys + (op.sinks.empty() ? 0 : 1));
  const auto capped = [&](double score) {
    return op.soft_cap == 0 ? score : op.soft_cap * std::tanh(score / op.soft_cap);
  };
  for (int64_t row = 0; row < shape[0] * shape[1] * queries; ++row) {
    const int64_t group = row / queries / heads_per_group;
    for (int64_t t = 0; t < keys; ++t) {
      const double added = mask.empty() ? 0 : mask[row * keys + t];
      const bool is_future = op.causal && t > row % queries;
      const double score =
          is_future ? -HUGE_VAL
          : op.mask_replaces && added <= kSwallowsScores
              ? 0
              : capped(op.scale * dot(query.data() + row * depth, key.data() + (group * keys + t) * depth, depth));
      // In float32, as in PyTorch, a hugely negative mask swallows the score.
      scores[t] = static_cast<float>(score + added);
    }
    if (!op.sinks.empty()) scores.back() = op.sinks[row / queries % shape[1]];
    softmax(scores, op.hidden_rows_are_nan);
    for (int64_t e = 0; e < width; ++e)
      y[row * width + e] = dot(scores.data(), value.data() + (group * width + e) * keys, keys);
  }
  return call.result(y);
}

Tensor run(const Rope& op, const Call& call) {
  const std::vector<double> x = call[0].floats();
  const std::vector<double> cos = broadcast_to(call[1], call.sizes).floats();
  const std::vector<double> sin = broadcast_to(call[2], call.sizes).floats();
  const int64_t distance = op.interleaved ? 1 : call.sizes.back() / 2;
  std::vector<double> y(x.size());
  for (int64_t i = 0; i < call.elements(); ++i) {
    const double rotated = i / distance % 2 == 0 ? -x[i + distance] : x[i - distance];
    y[i] = x[i] * cos[i] + rotated * sin[i];
  }
  return call.result(y);
}

}  // namespace xg::graph::reference
