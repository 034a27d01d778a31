#include <bit>
#include <cstring>
#include <tuple>

#include "runtime/fast_paths/panel_step.h"
#include "runtime/fast_paths/simd/int8_loops.h"

namespace xg::runtime {
namespace {

class DepthwiseStep final : public Step {
 public:
  DepthwiseStep(const PanelPath& path, const std::byte* packed, const Int8Loops& loops)
      : layer_(path.layers()[0]), packed_(packed), loops_(loops), range_(output_range(layer_)) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_ASSIGN(extents_, measure(layer_, context));
    std::tie(inner_begin_, inner_end_) = layer_.horizontal.inner_outputs(extents_.in_width, extents_.width);
    ScratchPlan plan;
    padding_ = plan.add<int8_t>(1, extents_.in_width + 1, layer_.in_channels);
    taps_ = plan.add<const int8_t*>(context.threads, layer_.taps() + 1);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    std::memset(padding_.in(context), layer_.input.zero_point, (extents_.in_width + 1) * layer_.in_channels);
    const auto cycles = static_cast<double>(extents_.width * layer_.depth()) / 8;
    parallel_for(context, extents_.batch * extents_.height, cycles, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t line = begin; line < end; ++line) {
        for (int64_t x = 0; x < extents_.width;) {
          const int64_t pixels = x >= inner_begin_ && x < inner_end_ ? inner_end_ - x : 1;
          convolve(context, line, x, pixels, taps_.in(context, thread));
          x += pixels;
        }
      }
    });
    return {};
  }

 private:
  void convolve(const StepContext& context, int64_t line, int64_t first, int64_t pixels, const int8_t** taps) const {
    const int64_t channels = layer_.in_channels;
    const auto* input = context.inputs[0].as<const int8_t>();
    const int64_t top = line / extents_.height * extents_.in_height;
    const int8_t** tap = taps;
    for (int64_t i = 0; i < layer_.vertical.size; ++i) {
      const int64_t y = layer_.vertical.source(line % extents_.height, i);
      for (int64_t j = 0; j < layer_.horizontal.size; ++j) {
        const int64_t x = layer_.horizontal.source(first, j);
        const bool inside = y >= 0 && y < extents_.in_height && x >= 0 && x < extents_.in_width;
        *tap++ = inside ? input + ((top + y) * extents_.in_width + x) * channels : padding_.in(context);
      }
    }
    *tap = taps[0];
    loops_.convolve_depthwise({taps, layer_.taps(), layer_.horizontal.stride * channels, pixels, channels,
                               packed_ + layer_.weights, range_,
                               layer_.output_in(context).as<int8_t>() + (line * extents_.width + first) * channels});
  }

  const PackedLayer& layer_;
  const std::byte* packed_;
  const Int8Loops& loops_;
  Int8Range range_;
  Extents extents_;
  int64_t inner_begin_ = 0;  // The output columns whose windows need no padding at the sides.
  int64_t inner_end_ = 0;
  ScratchPlan::Array<int8_t> padding_;  // A row of zero points.
  ScratchPlan::Array<const int8_t*> taps_;
};

class Int8Depthwise final : public PanelPath {
 public:
  explicit Int8Depthwise(const Layer& layer) { add_layer(layer, (2 + ceil_div<int64_t>(layer.taps(), 2)) * 4, 0); }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    const PackedLayer& layer = layers()[0];
    const auto* filter = reinterpret_cast<const int8_t*>(constants(layer.filter.constant).data());
    std::vector<int32_t> bias(layer.out_channels);
    std::vector<float> scales(layer.out_channels);
    layer.read_bias(constants, bias.data());
    read_requantization_scales(layer, constants, scales.data());
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      for (int64_t i = 0; i < channels; ++i) {
        uint32_t* words = reinterpret_cast<uint32_t*>(panel) + interleaved_lane(i, width());
        int64_t sum = 0;
        for (int64_t tap = 0; tap < layer.taps(); ++tap) {
          const int16_t weight = filter[tap * layer.out_channels + first + i];
          uint32_t& pair = words[(2 + tap / 2) * width()];
          pair = tap % 2 == 0 ? static_cast<uint16_t>(weight) : pair | static_cast<uint32_t>(weight) << 16;
          sum += weight;
        }
        words[0] = static_cast<uint32_t>(bias[first + i] - layer.input.zero_point * sum);
        words[width()] = std::bit_cast<uint32_t>(scales[first + i]);
      }
    });
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<DepthwiseStep>(*this, packed, int8_);
  }

 private:
  const Int8Loops& int8_ = int8_loops();
};

}  // namespace

std::unique_ptr<FastPath> make_int8_depthwise(std::span<const Layer> layers) {
  return std::make_unique<Int8Depthwise>(layers[0]);
}

}  // namespace xg::runtime
