#include <array>
#include <bit>
#include <cstring>

#include "runtime/fast_paths/float_depthwise.h"
#include "runtime/fast_paths/simd/depthwise_loops.h"

namespace xg::runtime {
namespace {

class SlidingStep final : public Step {
 public:
  SlidingStep(const PanelPath& path, const std::byte* packed, const DepthwiseLoops& loops)
      : layer_(path.layers()[0]),
        packed_(packed),
        loops_(loops),
        floats_(layer_.takes_floats()),
        pixel_bytes_(layer_.in_channels * (floats_ ? 4 : 1)),
        range_(floats_ ? Int8Range() : output_range(layer_)) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_ASSIGN(extents_, measure(layer_, context));
    ScratchPlan plan;
    padding_ = plan.add<std::byte>(1, extents_.in_width, pixel_bytes_);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    std::memset(padding_.in(context), floats_ ? 0 : layer_.input.zero_point, extents_.in_width * pixel_bytes_);
    const auto work = [&](int64_t begin, int64_t end, size_t) {
      for (int64_t line = begin; line < end; ++line) convolve(context, line);
    };
    parallel_for(context, extents_.batch * extents_.height, static_cast<double>(extents_.width * layer_.depth()) / 16,
                 work);
    return {};
  }

 private:
  void convolve(const StepContext& context, int64_t index) const {
    DepthwiseLine line{.in_width = extents_.in_width,
                       .before = layer_.horizontal.before,
                       .stride = layer_.horizontal.stride,
                       .width = extents_.width,
                       .channels = layer_.in_channels,
                       .panels = packed_ + layer_.weights,
                       .out = layer_.output_in(context).data + index * extents_.width * pixel_bytes_};
    const std::byte* input = context.inputs[0].data;
    const int64_t top = index / extents_.height * extents_.in_height;
    for (int64_t tap = 0; tap < 3; ++tap) {
      const int64_t y = layer_.vertical.source(index % extents_.height, tap);
      const bool inside = y >= 0 && y < extents_.in_height;
      line.inputs[tap] = inside ? input + (top + y) * extents_.in_width * pixel_bytes_ : padding_.in(context);
    }
    const int64_t next = layer_.vertical.source(index % extents_.height, 2) + 1;
    line.upcoming = input + (top + std::clamp<int64_t>(next, 0, extents_.in_height)) * extents_.in_width * pixel_bytes_;
    if (floats_) {
      loops_.slide_floats(line, layer_.min, layer_.max);
    } else {
      loops_.slide_bytes(line, layer_.input.zero_point, range_);
    }
  }

  const PackedLayer& layer_;
  const std::byte* packed_;
  const DepthwiseLoops& loops_;
  bool floats_;
  int64_t pixel_bytes_;
  Int8Range range_;
  Extents extents_;
  ScratchPlan::Array<std::byte> padding_;  // A line of zero points.
};

class SlidingFloats final : public FloatDepthwise {
 public:
  using FloatDepthwise::FloatDepthwise;

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<SlidingStep>(*this, packed, depthwise_loops());
  }
};

class SlidingBytes final : public PanelPath {
 public:
  explicit SlidingBytes(const Layer& layer) { add_layer(layer, kInt8DepthwiseWords * 4, 0); }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<SlidingStep>(*this, packed, depthwise_loops());
  }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    const PackedLayer& layer = layers()[0];
    std::vector<int32_t> bias(layer.out_channels);
    layer.read_bias(constants, bias.data());
    const auto* filter = reinterpret_cast<const int8_t*>(constants(layer.filter.constant).data());
    std::vector<float> scales(layer.out_channels);
    read_requantization_scales(layer, constants, scales.data());
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      for (int64_t i = 0; i < channels; ++i) {
        uint32_t* words = reinterpret_cast<uint32_t*>(panel) + interleaved_lane(i, width());
        int64_t sum = 0;
        for (int64_t x = 0; x < 3; ++x) {
          std::array<int8_t, 4> column{};
          for (int64_t y = 0; y < 3; ++y) sum += column[y] = filter[(y * 3 + x) * layer.out_channels + first + i];
          words[(2 + x) * width()] = std::bit_cast<uint32_t>(column);
        }
        words[0] = static_cast<uint32_t>(bias[first + i] + (INT8_MIN - layer.input.zero_point) * sum);
        words[width()] = std::bit_cast<uint32_t>(scales[first + i]);
      }
    });
  }
};

}  // namespace

std::unique_ptr<FastPath> make_sliding_depthwise(std::span<const Layer> layers) {
  if (layers[0].takes_floats()) return std::make_unique<SlidingFloats>(layers[0]);
  return std::make_unique<SlidingBytes>(layers[0]);
}

}  // namespace xg::runtime
