// A depthwise window of any shape. One panel of channels of a patch of the input is copied with its padding, so that
// it lies close together in the first-level cache, and the loop over it has no edges.

#include "runtime/fast_paths/float_depthwise.h"

#include <algorithm>
#include <cstring>

#include "runtime/fast_paths/simd/depthwise_loops.h"

namespace xg::runtime {
namespace {

int64_t input_length(const Window& window, int64_t outputs) { return (outputs - 1) * window.stride + window.span(); }

class PatchStep final : public Step {
 public:
  PatchStep(const PanelPath& path, const std::byte* packed)
      : layer_(path.layers()[0]), packed_(packed), width_(path.width()) {}

  Result<size_t> resize(const StepContext& context) override {
    constexpr int64_t kMostColumns = 5 * kProductRows;
    constexpr int64_t kMostLines = 16;
    XG_ASSIGN(extents_, measure(layer_, context));
    across_ = std::max<int64_t>(ceil_div(extents_.width, kMostColumns), 1);
    down_ = std::max<int64_t>(ceil_div(extents_.height, kMostLines), 1);
    columns_ = std::max<int64_t>(ceil_div(extents_.width, across_), 1);
    lines_ = std::max<int64_t>(ceil_div(extents_.height, down_), 1);
    ScratchPlan plan;
    patch_ = plan.add<float>(context.threads, input_length(layer_.vertical, lines_),
                             input_length(layer_.horizontal, columns_) * width_);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const auto work = [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t task = begin; task < end; ++task) convolve(context, task, patch_.in(context, thread));
    };
    const auto cycles = static_cast<double>(lines_ * columns_ * (layer_.taps() + 4));
    parallel_for(context, extents_.batch * down_ * across_ * layer_.panels, cycles, work);
    return {};
  }

 private:
  void convolve(const StepContext& context, int64_t task, float* patch) const {
    const Window& vertical = layer_.vertical;
    const Window& horizontal = layer_.horizontal;
    const int64_t channels = layer_.in_channels;
    const int64_t panel = task % layer_.panels;
    const int64_t place = task / layer_.panels;
    const int64_t image = place / across_ / down_;
    const int64_t top = place / across_ % down_ * lines_;
    const int64_t left = place % across_ * columns_;
    const int64_t lines = std::min(lines_, extents_.height - top);
    const int64_t columns = std::min(columns_, extents_.width - left);
    const int64_t pitch = input_length(horizontal, columns);
    const int64_t used = std::min(width_, channels - panel * width_);

    const int64_t first = horizontal.source(left, 0);
    const int64_t begin = std::clamp<int64_t>(-first, 0, pitch);
    const int64_t end = std::clamp(extents_.in_width - first, begin, pitch);
    for (int64_t line = 0; line < input_length(vertical, lines); ++line) {
      const int64_t y = vertical.source(top, 0) + line;
      const bool is_inside = y >= 0 && y < extents_.in_height && begin < end;
      const int64_t pixel = is_inside ? (image * extents_.in_height + y) * extents_.in_width + first + begin : 0;
      loops_.fill_patch_line(context.inputs[0].as<const float>() + pixel * channels + panel * width_, channels, used,
                             begin, is_inside ? end : begin, pitch, patch + line * pitch * width_);
    }

    float* out = layer_.output_in(context).as<float>() +
                 ((image * extents_.height + top) * extents_.width + left) * channels + panel * width_;
    const auto* words = reinterpret_cast<const float*>(packed_ + layer_.weights + panel * layer_.panel_bytes);
    for (int64_t line = 0; line < lines; ++line) {
      loops_.convolve_patch_line({patch + line * vertical.stride * pitch * width_, words + width_, vertical.size,
                                  horizontal.size, vertical.dilation * pitch, horizontal.dilation, horizontal.stride},
                                 {words, layer_.min, layer_.max},
                                 {out + line * extents_.width * channels, channels, columns, used});
    }
  }

  const PackedLayer& layer_;
  const std::byte* packed_;
  int64_t width_;
  const DepthwiseLoops& loops_ = depthwise_loops();
  Extents extents_;
  int64_t across_ = 0;  // Patches.
  int64_t down_ = 0;
  int64_t columns_ = 0;  // Of a patch's outputs.
  int64_t lines_ = 0;
  ScratchPlan::Array<float> patch_;
};

}  // namespace

void FloatDepthwise::pack(const ConstantLookup& constants, std::byte* packed) const {
  const PackedLayer& layer = layers()[0];
  const std::byte* filter = constants(layer.filter.constant).data();
  std::vector<float> bias(layer.out_channels);
  layer.read_bias(constants, bias.data());
  pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
    std::memcpy(panel, &bias[first], channels * 4);
    for (int64_t tap = 0; tap < layer.taps(); ++tap) {
      std::memcpy(panel + (1 + tap) * width() * 4, filter + (tap * layer.out_channels + first) * 4, channels * 4);
    }
  });
}

std::unique_ptr<Step> FloatDepthwise::make_step(const std::byte* packed) const {
  return std::make_unique<PatchStep>(*this, packed);
}

std::unique_ptr<FastPath> make_float_depthwise(std::span<const Layer> layers) {
  return std::make_unique<FloatDepthwise>(layers[0]);
}

}  // namespace xg::runtime
