#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "test/runtime/kernels/harness.h"

namespace xg::runtime::testing {
namespace {

Tensor floats(const Shape& shape, double size = 2) {
  return Tensor::random(DType::kF32, shape, -size, size, random_input_layout());
}

void softmax(std::span<double> line) {
  const double largest = line.empty() ? 0 : *std::max_element(line.begin(), line.end());
  for (double& value : line) value = std::exp(value - largest);
  const double total = std::accumulate(line.begin(), line.end(), 0.0);
  for (double& value : line) value /= total;
}

void normalize(const fb::NormalizeT& how, std::span<double> line, const std::vector<Tensor>& inputs) {
  if (how.op <= fb::NormalizeOp::LogSoftmax) {
    softmax(line);
    for (double& value : line) value = how.op == fb::NormalizeOp::Softmax ? value : std::log(value);
    return;
  }
  const auto length = static_cast<double>(line.size());
  const double mean = how.op == fb::NormalizeOp::Layer ? std::accumulate(line.begin(), line.end(), 0.0) / length : 0;
  for (double& value : line) value -= mean;
  const double deviation =
      std::sqrt(std::inner_product(line.begin(), line.end(), line.begin(), 0.0) / length + how.epsilon);
  for (int64_t i = 0; i < std::ssize(line); ++i) {
    line[i] = line[i] / deviation * (inputs.size() > 1 ? inputs[1][i] : 1) + (inputs.size() > 2 ? inputs[2][i] : 0);
  }
}

XG_ON_EVERY_TARGET(FloatKernels);

TEST_P(FloatKernels, Normalizes) {
  const std::vector<Shape> shapes{{1}, {1301}, {37, 3}, {3, 21, 67}, {18, 576}};
  for (int round = 0; round < 200; ++round) {
    fb::NormalizeT how;
    how.op = static_cast<fb::NormalizeOp>(round % 4);
    how.epsilon = 1e-2F;
    const Shape& shape = shapes[round % shapes.size()];
    std::vector inputs{floats(shape, 5)};
    if (round % 3 == 0 && shape.size() > 1) inputs[0].set(1, std::array{-kInf, kNan, kInf}[random_int(0, 2)]);
    for (int64_t extra = round % 4 < 2 ? 0 : random_int(0, 2); extra > 0; --extra)
      inputs.push_back(floats({shape.back()}));
    const Tensor output(DType::kF32, shape, random_output_layout());
    std::vector<double> expected = inputs[0].values();
    for (size_t i = 0; i < expected.size(); i += shape.back())
      normalize(how, std::span(expected).subspan(i, shape.back()), inputs);
    ASSERT_TRUE(succeeds(run(how, inputs, {output})));
    ASSERT_TRUE(matches(output, expected, 1e-5, round % 4 == 0 ? 0 : 1e-4)) << "round " << round;
  }
}

TEST_P(FloatKernels, Rotates) {
  for (int round = 0; round < 40; ++round) {
    fb::RopeT rope;
    rope.interleaved = round % 2 == 0;
    const int64_t length = std::array{2, 22, 64, 70, 128}[round % 5];
    const Shape shape{3, 5, length};
    const std::vector inputs{floats(shape), floats(shape), floats(shape)};
    const Tensor output(DType::kF32, shape, random_output_layout());
    std::vector<double> expected(output.count());
    const int64_t gap = rope.interleaved ? 1 : length / 2;
    for (int64_t i = 0; i < output.count(); ++i) {
      expected[i] =
          inputs[0][i] * inputs[1][i] + (i / gap % 2 == 0 ? -inputs[0][i + gap] : inputs[0][i - gap]) * inputs[2][i];
    }
    ASSERT_TRUE(succeeds(run(rope, inputs, {output})));
    ASSERT_TRUE(matches(output, expected, 0, 1e-6)) << "round " << round;
  }
}

TEST_P(FloatKernels, MultipliesByQuantizedWeights) {
  for (int round = 0; round < 84; ++round) {
    const int64_t rows = std::array{1, 2, 5, 17, 53, 3, 8}[round % 7];
    const auto [groups, group] = std::array<std::pair<int64_t, int64_t>, 3>{{{1, 301}, {5, 32}, {7, 3}}}[round % 3];
    const int64_t depth = groups * group;
    const int64_t channels = 37;
    const bool nibbles = round % 2 == 0;
    const int64_t width = nibbles ? (depth + 1) / 2 : depth;
    fb::QuantizedMatmulT matmul;
    matmul.has_zero_point = random_int(0, 1) == 0;
    const bool has_bias = random_int(0, 1) == 0;
    std::vector inputs{
        floats({rows, depth}),
        Tensor::random(nibbles ? DType::kU8 : DType::kI8, {channels, width}, 0, 255, random_input_layout()),
        Tensor::random(round % 4 < 2 ? DType::kF32 : DType::kBF16, {channels, groups}, -0.01, 0.01,
                       random_input_layout())};
    if (matmul.has_zero_point) inputs.push_back(floats({channels, groups}));
    if (has_bias) inputs.push_back(floats({channels}));
    const std::vector<double> x = inputs[0].values();
    std::vector<double> expected(rows * channels);
    for (int64_t n = 0; n < channels; ++n) {
      for (int64_t k = 0; k < depth; ++k) {
        const auto stored = static_cast<int>(inputs[1][n * width + (nibbles ? k / 2 : k)]);
        const int64_t g = n * groups + k / group;
        const double weight =
            ((nibbles ? (stored >> (k % 2 * 4) & 15) - 8 : stored) - (matmul.has_zero_point ? inputs[3][g] : 0)) *
            inputs[2][g];
        for (int64_t m = 0; m < rows; ++m) expected[m * channels + n] += x[m * depth + k] * weight;
      }
      for (int64_t m = 0; m < rows && has_bias; ++m) expected[m * channels + n] += inputs.back()[n];
    }
    const Tensor output(DType::kF32, {rows, channels}, random_output_layout());
    ASSERT_TRUE(succeeds(run(matmul, inputs, {output})));
    ASSERT_TRUE(matches(output, expected, 1e-5, 5e-5)) << "round " << round;
  }
}

std::vector<double> attend(const fb::AttentionT& how, const std::vector<Tensor>& inputs) {
  const auto& [batches, heads, tokens, depth] = std::tie(inputs[0].view().sizes[0], inputs[0].view().sizes[1],
                                                         inputs[0].view().sizes[2], inputs[0].view().sizes[3]);
  const auto& value_sizes = inputs[2].view().sizes;
  const int64_t keys = value_sizes[2];
  const int64_t channels = value_sizes[3];
  const std::vector<double> query = inputs[0].values();
  const std::vector<double> key = inputs[1].values();
  const std::vector<double> value = inputs[2].values();
  std::vector<double> result(batches * heads * tokens * channels);
  for (int64_t row = 0; row < batches * heads * tokens; ++row) {
    const int64_t first_key = row / tokens / (heads / value_sizes[1]) * keys;
    std::vector<double> scores(keys);
    for (int64_t t = 0; t < keys; ++t) {
      const double* q = query.data() + row * depth;
      scores[t] = std::inner_product(q, q + depth, key.data() + (first_key + t) * depth, 0.0) * how.scale;
      if (inputs.size() > 3) {
        const double mask = inputs[3][row * keys + t];
        const double added = inputs[3].view().dtype == DType::kF32 ? mask : std::log(mask);
        if (how.mask_replaces && added < -1e30) scores[t] = 0;
        // In float32, where a very negative mask swallows the score.
        scores[t] = static_cast<float>(scores[t] + added);
      }
      if (how.causal && t > row % tokens) scores[t] = -kInf;
    }
    if (!how.hidden_rows_are_nan && std::count(scores.begin(), scores.end(), -kInf) == keys) continue;
    softmax(scores);
    for (int64_t i = 0; i < keys * channels; ++i) {
      result[row * channels + i % channels] += scores[i / channels] * value[first_key * channels + i];
    }
  }
  return result;
}

// Rows that see a range of keys, in some rounds with holes or with addends.
Tensor random_mask(const Shape& shape, int kind) {
  const bool is_bool = kind < 2;
  const double hidden = is_bool ? 0 : kind == 4 ? std::numeric_limits<float>::lowest() : -kInf;
  const Tensor mask(is_bool ? DType::kBool : DType::kF32, shape, random_input_layout());
  const int64_t keys = shape[3];
  for (int64_t start = 0; start < mask.count(); start += keys) {
    const int64_t begin = random_int(0, keys / 2);
    const int64_t end = random_int(0, keys);
    for (int64_t t = 0; t < keys; ++t) {
      const bool seen = t >= begin && t < end && (kind % 2 == 0 || random_int(0, 3) != 0);
      mask.set(start + t, !seen ? hidden : is_bool ? 1 : kind == 3 ? random_real(-2, 2) : 0);
    }
  }
  return mask;
}

TEST_P(FloatKernels, Attends) {
  // Batches, heads, key heads, tokens, keys, depth and channels.
  const std::vector<std::array<int64_t, 7>> sizes{
      {1, 9, 3, 1, 150, 64, 64}, {2, 2, 2, 53, 131, 7, 5}, {1, 4, 1, 19, 70, 32, 33}, {2, 2, 1, 2, 67, 13, 41},
      {1, 1, 1, 1, 1, 1, 1},     {1, 5, 1, 1, 9, 16, 3},   {1, 1, 1, 110, 110, 8, 8}};
  for (int round = 0; round < 126; ++round) {
    const auto [batches, heads, groups, tokens, keys, depth, channels] = sizes[round % sizes.size()];
    fb::AttentionT how;
    how.scale = 0.3F;
    how.causal = random_int(0, 2) == 0;
    how.hidden_rows_are_nan = random_int(0, 1) == 0;
    std::vector inputs{floats({batches, heads, tokens, depth}), floats({batches, groups, keys, depth}),
                       floats({batches, groups, keys, channels})};
    if (round % 6 < 5) inputs.push_back(random_mask({batches, heads, tokens, keys}, round % 6));
    const Tensor output(DType::kF32, {batches, heads, tokens, channels}, random_output_layout());
    ASSERT_TRUE(succeeds(run(how, inputs, {output})));
    ASSERT_TRUE(matches(output, attend(how, inputs), 1e-5, 1e-5)) << "round " << round;
  }
}

TEST_P(FloatKernels, AttentionHidesGarbageOnlyWhereItsMaskReplaces) {
  for (int round = 0; round < 240; ++round) {
    const int64_t tokens = round % 2 == 0 ? 2 : 60;
    fb::AttentionT how;
    how.scale = 0.3F;
    how.causal = random_int(0, 3) == 0;
    how.hidden_rows_are_nan = true;
    how.mask_replaces = random_int(0, 1) == 0;
    std::vector inputs{floats({1, 2, tokens, 8}), floats({1, 2, 70, 8}), floats({1, 2, 70, 5})};
    inputs.push_back(random_mask({1, 2, tokens, 70}, round % 5));
    const Tensor& spoiled = inputs[random_int(0, 3) == 0 ? 2 : 1];
    spoiled.set(random_int(0, spoiled.count() - 1), kNan);
    const Tensor output(DType::kF32, {1, 2, tokens, 5});
    ASSERT_TRUE(succeeds(run(how, inputs, {output})));
    ASSERT_TRUE(matches(output, attend(how, inputs), 1e-5, 1e-5)) << "round " << round;
  }
}

TEST_P(FloatKernels, AttentionNeverReadsTheUnfilledCache) {
  for (const int64_t tokens : {1, 30}) {
    const Tensor cache = Tensor(DType::kF32, {1, 1, 200, 16}).as_state();  // NaN until it is set.
    const Tensor mask(DType::kBool, {200});
    for (int64_t i = 0; i < int64_t{70} * 16; ++i) cache.set(i, 0.5);
    for (int64_t t = 0; t < 200; ++t) mask.set(t, t < 70 ? 1 : 0);
    const Tensor output(DType::kF32, {1, 2, tokens, 16});
    ASSERT_TRUE(succeeds(
        run(fb::AttentionT(),
            {floats({1, 2, tokens, 16}), cache, cache, mask.restrided({1, 2, tokens, 200}, {0, 0, 0, 1})}, {output})));
    EXPECT_TRUE(matches(output, std::vector<double>(output.count(), 0.5), 1e-6));
  }
}

}  // namespace
}  // namespace xg::runtime::testing
