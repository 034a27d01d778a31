#include "passes/quantizer/weights.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/half.h"
#include "graph/builder.h"
#include "graph/reference/streaming.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr QuantRange kSymmetricInt8 = {DType::kI8, -127, 127};
constexpr QuantRange kInt4 = {DType::kI8, -8, 7};

// XNNPACK takes only normal scales, and multiplies them by others.
constexpr float kLeastScale = 0x1p-60F;

// The weights that share one scale.
class Block {
 public:
  Block(std::span<const float> weights, const QuantRange& range, const float* importance = nullptr)
      : weights_(weights),
        importance_(importance),
        min_(static_cast<float>(range.min)),
        max_(static_cast<float>(range.max)) {}

  // Tries the scales that bfloat16 holds: every fourth near the one that cuts nothing off, then the best's neighbours.
  float best_scale(float least, bool must_be_bf16) const {
    const auto [low, high] = std::ranges::minmax(weights_);
    const float whole = std::max({low / min_, high / max_, least});
    float best = whole;
    float best_error = must_be_bf16 ? HUGE_VALF : error(whole);
    const auto consider = [&](int first, int last, int step) {
      for (int bits = first; bits <= last; bits += step) {
        const float scale = bf16_to_float(static_cast<uint16_t>(bits));
        const float scale_error = scale >= least ? error(scale) : HUGE_VALF;
        if (scale_error >= best_error) continue;
        best_error = scale_error;
        best = scale;
      }
    };
    consider(float_to_bf16(whole * (must_be_bf16 ? 0.75F : 0.9F)), float_to_bf16(whole * 1.1F), 4);
    consider(float_to_bf16(best) - 3, float_to_bf16(best) + 3, 1);
    return best;
  }

 private:
  float error(float scale) const { return importance_ != nullptr ? error<true>(scale) : error<false>(scale); }

  template <bool kIsWeighted>
  float error(float scale) const {
    // In lanes and with no library call, so that the compiler makes this SIMD.
    constexpr size_t kLanes = 8;
    constexpr float kRounder = 0x1.8p23F;
    const float inverse = 1 / scale;
    const auto error_at = [&, min = min_, max = max_](size_t i) {
      const float steps = weights_[i] * inverse;
      const float rounded = steps + kRounder - kRounder;
      const float raised = rounded > min ? rounded : min;
      const float missed = (raised < max ? raised : max) - steps;
      return missed * missed * (kIsWeighted ? importance_[i] : 1);
    };
    std::array<float, kLanes> sums{};
    size_t i = 0;
    for (; i + kLanes <= weights_.size(); i += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += error_at(i + lane);
    }
    float sum = 0;
    for (; i < weights_.size(); ++i) sum += error_at(i);
    for (const float part : sums) sum += part;
    return std::sqrt(sum) * scale;
  }

  std::span<const float> weights_;
  const float* importance_;
  float min_;
  float max_;
};

Value quantize_weight(const Builder& b, Value weight, int64_t group_size, const std::vector<double>& least_scales) {
  const bool has_groups = group_size != 0;
  const QuantRange& range = has_groups ? kInt4 : kSymmetricInt8;
  const int64_t channels = weight->shape[0].value();
  const int64_t length = element_count(weight->shape).value() / channels;
  const int64_t block_size = has_groups ? group_size : length;

  std::vector<double> scales;
  scales.reserve(channels * length / block_size);
  for_each_channel(weight, [&](int64_t channel, std::span<const float> row) {
    const auto asked = static_cast<float>(least_scales.empty() ? 0 : least_scales[channel]);
    for (int64_t start = 0; start < length; start += block_size) {
      const Block block(row.subspan(start, block_size), range);
      scales.push_back(block.best_scale(std::max(asked, kLeastScale), has_groups));
    }
  });

  Dims blocks(weight->rank(), 1);
  blocks.front() = channels;
  blocks.back() = length / block_size;
  const Tensor stored = Tensor::from_floats(has_groups ? DType::kBF16 : DType::kF32, blocks, scales);
  const Value scale = b.cast(b.constant(stored), DType::kF32);
  const Value zero_point = b.full(scale->shape, 0, DType::kI8);
  return b.make(Dequantize{range}, {b.make(Quantize{range}, {weight, scale, zero_point}), scale, zero_point});
}

}  // namespace

float best_group_scale(std::span<const float> weights, std::span<const float> importance) {
  return Block(weights, kInt4, importance.data()).best_scale(kLeastScale, true);
}

Value dequantized_groups(Graph& graph, Tensor integers, Tensor scales) {
  const Builder b(graph);
  const Value scale = b.cast(b.constant(std::move(scales)), DType::kF32);
  return b.make(Dequantize{kInt4}, {b.constant(std::move(integers)), scale, b.full(scale->shape, 0, DType::kI8)});
}

void for_each_channel(Value weight, const std::function<void(int64_t channel, std::span<const float> row)>& take) {
  const auto length = static_cast<size_t>(element_count(weight->shape).value() / weight->shape[0].value());
  std::vector<float> pending;  // A slab may be misaligned, or a part of the only channel.
  int64_t channel = 0;
  for_each_slab(weight, [&](const Tensor& slab) {
    const size_t kept = pending.size();
    pending.resize(kept + slab.elements());
    std::memcpy(pending.data() + kept, slab.data, slab.bytes().size());
    size_t done = 0;
    for (; done + length <= pending.size(); done += length) take(channel++, std::span(pending).subspan(done, length));
    pending.erase(pending.begin(), pending.begin() + static_cast<ptrdiff_t>(done));
  });
}

std::unordered_map<Value, Value> quantize_weights(Graph& graph, const std::vector<Layer>& layers,
                                                  LeastScales least_scales, const QuantizerOptions& options) {
  WeightPlan unshared;
  WeightPlan& plan = options.plan != nullptr ? *options.plan : unshared;
  const Builder b(graph);
  std::unordered_map<Value, Value> by_layer;
  for (size_t done = 0; done < layers.size(); ++done) {
    const Layer& layer = layers[done];
    if (layer.weight != nullptr) {
      graph.set_origin(layer.node->origin);
      const auto rounded = [&] {
        Value& known = plan.rounded[{layer.weight, layer.group_size}];
        return known ? known : known = quantize_weight(b, layer.weight, layer.group_size, least_scales[layer.weight]);
      };
      by_layer[layer.node] =
          layer.format == WeightFormat::kFloat16 ? b.cast(b.cast(layer.weight, DType::kF16), DType::kF32) : rounded();
    }
    if (options.progress) options.progress("choosing scales", done + 1, layers.size());
  }
  return by_layer;
}

}  // namespace xg::passes
