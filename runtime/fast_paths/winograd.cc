// A 3x3 convolution with a quarter of the multiplications. Transformed weights would be four times as large (eight for
// int8), so they are made as they are needed and never leave the cache: that costs no more than fetching them would.
//
// In float32 every pixel of a tile adds its rounding error to all of the tile's outputs, whether or not their windows
// hold it. So what winograd_guard.h does not find safe is computed directly.

#include <cstring>

#include "base/compiler.h"
#include "runtime/fast_paths/panel_step.h"
#include "runtime/fast_paths/simd/winograd_loops.h"
#include "runtime/fast_paths/winograd_guard.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kTilePixels = kWinogradOutputs * kWinogradOutputs;

constexpr ColumnArray kNeedsExactSums = kScales;  // Of a float layer: whether any filter of the column's panel does.

// How many words hold the weights of one tap for this many input channels.
int64_t packed_words(const Layer& layer, int64_t channels) {
  return layer.takes_floats() ? channels : ceil_div<int64_t>(channels, 4);
}

// Its rows are tiles. Input channels are taken a part at a time.
class WinogradStep final : public PanelStep {
 public:
  WinogradStep(const PanelPath& path, const std::byte* packed, const WinogradLoops& winograd,
               const float* channel_weights)
      : PanelStep(path, packed),
        winograd_(winograd),
        channel_weights_(channel_weights),
        floats_(layer().takes_floats()),
        transforms_(floats_ ? winograd.floats : winograd.integers),
        range_(floats_ ? Int8Range() : output_range(layer())),
        parts_(ceil_div(layer().in_channels, kWinogradChannels)),
        tile_stride_(round_up<int64_t>(depth_of(0), 16)),
        filter_stride_(spread_stride(depth_of(0) * width())) {}

 private:
  struct TilePlace {
    int64_t image;
    int64_t top;
    int64_t left;
  };

  int64_t channels_of(int64_t part) const {
    return std::min(kWinogradChannels, layer().in_channels - part * kWinogradChannels);
  }
  int64_t depth_of(int64_t part) const { return packed_words(layer(), channels_of(part)) * (floats_ ? 1 : 2); }
  int64_t tiles_across() const { return ceil_div(extents().width, kWinogradOutputs); }
  int64_t tiles_down() const { return ceil_div(extents().height, kWinogradOutputs); }

  TilePlace place(int64_t tile) const {
    const int64_t line = tile / tiles_across();
    return {line / tiles_down(), line % tiles_down() * kWinogradOutputs, tile % tiles_across() * kWinogradOutputs};
  }

  std::pair<int64_t, int64_t> count_rows() const override {
    return {extents().batch * tiles_down() * tiles_across(), 54};
  }

  void reserve(ScratchPlan& plan, size_t threads, int64_t tiles) override {
    input_stride_ = spread_stride(tiles * tile_stride_);
    product_stride_ = spread_stride(tiles * width());
    padding_ = plan.add<int32_t>(threads, layer().in_channels);
    inputs_ = plan.add<int32_t>(threads, parts_ * kWinogradPoints, input_stride_);
    filters_ = plan.add<int32_t>(threads, kWinogradInputs, filter_stride_);
    products_ = plan.add<int32_t>(threads, kWinogradPoints, product_stride_);
    sums_ = plan.add<int32_t>(threads, tiles * kTilePixels, width());
    is_safe_ = plan.add<bool>(threads, tiles);
    magnitudes_ = plan.add<float>(1, floats_ ? extents().batch * extents().in_height : 0, extents().in_width);
  }

  void begin(const StepContext& context) const override {
    if (!floats_) return;
    const int64_t channels = layer().in_channels;
    parallel_for(context, input(context).elements() / channels, static_cast<double>(channels) / 8 + 4,
                 [&](int64_t first, int64_t end, size_t) {
                   winograd_.weigh_pixels(input(context).as<float>() + first * channels, end - first, channels,
                                          channel_weights_, magnitudes_.in(context) + first);
                 });
  }

  TilePlace after(TilePlace at) const {
    if (at.left + kWinogradOutputs < extents().width) return {at.image, at.top, at.left + kWinogradOutputs};
    if (at.top + kWinogradOutputs < extents().height) return {at.image, at.top + kWinogradOutputs, 0};
    return {at.image + 1, 0, 0};
  }

  // For each of a tile's pixels, read(its index in the input), or `padding`.
  template <typename T>
  std::array<T, kWinogradPoints> gather(TilePlace at, T padding, const auto& read) const {
    const int64_t height = extents().in_height;
    const int64_t width = extents().in_width;
    const int64_t top = at.top - layer().vertical.before;
    const int64_t left = at.left - layer().horizontal.before;
    const bool is_inner = left >= 0 && left + kWinogradInputs <= width;
    std::array<T, kWinogradPoints> values;
    T* to = values.data();
    for (int64_t y = top; y < top + kWinogradInputs; ++y, to += kWinogradInputs) {
      const bool has_line = y >= 0 && y < height;
      const int64_t first = (at.image * height + y) * width + left;
      if (has_line && is_inner) {
        XG_UNROLL_BY(6) for (int64_t x = 0; x < kWinogradInputs; ++x) to[x] = read(first + x);
        continue;
      }
      for (int64_t x = 0; x < kWinogradInputs; ++x) {
        to[x] = has_line && left + x >= 0 && left + x < width ? read(first + x) : padding;
      }
    }
    return values;
  }

  int64_t pixel_bytes() const { return layer().in_channels * (floats_ ? 4 : 1); }

  std::array<const void*, kWinogradPoints> pixels_of(const StepContext& context, TilePlace at, size_t thread) const {
    const std::byte* data = input(context).data;
    const int64_t bytes = pixel_bytes();
    return gather<const void*>(at, padding_.in(context, thread), [=](int64_t index) { return data + index * bytes; });
  }

  bool is_safe(const StepContext& context, TilePlace at) const {
    const float* all = magnitudes_.in(context);
    return is_even_tile(gather(at, 0.0F, [=](int64_t index) { return all[index]; }), extents().height - at.top,
                        extents().width - at.left);
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    std::memset(padding_.in(context, slab.thread), layer().input.zero_point, pixel_bytes());
    TilePlace at = place(slab.first);
    for (int64_t tile = 0; tile < slab.rows; ++tile, at = after(at)) {
      const std::array<const void*, kWinogradPoints> pixels = pixels_of(context, at, slab.thread);
      is_safe_.in(context, slab.thread)[tile] = !floats_ || is_safe(context, at);
      for (int64_t part = 0; part < parts_; ++part) {
        transforms_.input(
            pixels.data(), part * kWinogradChannels, channels_of(part),
            inputs_.in(context, slab.thread) + part * kWinogradPoints * input_stride_ + tile * tile_stride_,
            input_stride_);
      }
    }
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    const bool transforms = !floats_ || *columns<int32_t>(panel, kNeedsExactSums) == 0;
    if (transforms) multiply_transformed(context, slab, panel);
    TilePlace at = place(slab.first);
    for (int64_t tile = 0; tile < slab.rows; ++tile, at = after(at)) {
      int32_t* sums = sums_.in(context, slab.thread) + tile * kTilePixels * width();
      if (!transforms || !is_safe_.in(context, slab.thread)[tile]) {
        winograd_.convolve_directly(pixels_of(context, at, slab.thread).data(), layer().in_channels,
                                    reinterpret_cast<const float*>(panel.weights), reinterpret_cast<float*>(sums));
      }
      finish(context, at, sums, panel);
    }
  }

  void multiply_transformed(const StepContext& context, const Slab& slab, const Panel& panel) const {
    int32_t* filters = filters_.in(context, slab.thread);
    int32_t* products = products_.in(context, slab.thread);
    const auto* weights = reinterpret_cast<const int32_t*>(panel.weights);
    for (int64_t part = 0; part < parts_; ++part) {
      const int64_t words = packed_words(layer(), channels_of(part));
      const int32_t* next = weights + words * kTaps * width();
      const int64_t share = (next - weights) / kWinogradPoints;
      for (int64_t point = 0; point < kWinogradPoints; ++point) {
        if (point % kWinogradInputs == 0)
          transforms_.filter(weights, words, point / kWinogradInputs, filters, filter_stride_);
        const Factors factors{inputs_.in(context, slab.thread) + (part * kWinogradPoints + point) * input_stride_,
                              tile_stride_,
                              filters + point % kWinogradInputs * filter_stride_,
                              depth_of(part),
                              {next + point * share, share * 4}};
        int32_t* out = products + point * product_stride_;
        if (floats_) {
          loops().multiply_floats(factors, nullptr,
                                  {reinterpret_cast<float*>(out), width(), slab.rows, panel.channels});
        } else {
          loops().multiply_pairs(factors, {out, width(), slab.rows, panel.channels});
        }
      }
      transforms_.output(products, product_stride_, slab.rows, panel.channels, part > 0,
                         sums_.in(context, slab.thread));
      weights = next;
    }
  }

  void finish(const StepContext& context, TilePlace at, const int32_t* sums, const Panel& panel) const {
    const Extents& size = extents();
    const Slab pixels{(at.image * size.height + at.top) * size.width + at.left,
                      std::min(kWinogradOutputs, size.width - at.left), 0};
    const auto for_each_line = [&](auto out, const auto& finish_line) {
      for (int64_t y = 0; y < std::min(kWinogradOutputs, size.height - at.top); ++y) {
        finish_line(sums + y * kWinogradOutputs * width(), out);
        out.data += size.width * out.stride;
      }
    };
    if (floats_) {
      const FloatFinish how{columns<float>(panel, kBias), layer().min, layer().max};
      for_each_line(output<float>(context, pixels, panel), [&](const int32_t* line, const Block<float>& out) {
        loops().finish_floats(reinterpret_cast<const float*>(line), how, out);
      });
    } else {
      const IntegerFinish how{nullptr, columns<float>(panel, kScales)};
      for_each_line(output<int8_t>(context, pixels, panel), [&](const int32_t* line, const Block<int8_t>& out) {
        loops().requantize(line, how, columns<int32_t>(panel, kBias), range_, out);
      });
    }
  }

  const WinogradLoops& winograd_;
  const float* channel_weights_;
  bool floats_;
  const WinogradTransforms& transforms_;
  Int8Range range_;
  int64_t parts_;
  int64_t tile_stride_;
  int64_t filter_stride_;  // This and the next two are from one point to the next.
  int64_t input_stride_ = 0;
  int64_t product_stride_ = 0;
  ScratchPlan::Array<int32_t> padding_;
  ScratchPlan::Array<int32_t> inputs_;
  ScratchPlan::Array<int32_t> filters_;
  ScratchPlan::Array<int32_t> products_;
  ScratchPlan::Array<int32_t> sums_;
  ScratchPlan::Array<bool> is_safe_;
  ScratchPlan::Array<float> magnitudes_;  // Of each pixel of the input.
};

class Winograd final : public PanelPath {
 public:
  explicit Winograd(const Layer& layer) {
    add_layer(layer, packed_words(layer, layer.in_channels) * kTaps * 4, 2);
    channel_weights_ = add_bytes(layer.takes_floats() ? layer.in_channels * sizeof(float) : 0);
  }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    const PackedLayer& layer = layers()[0];
    const auto* filter = reinterpret_cast<const int8_t*>(constants(layer.filter.constant).data());
    const int64_t words = packed_words(layer, layer.in_channels);
    std::vector<uint32_t> reordered(layer.takes_floats() ? 0 : width() * kTaps * words);
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      const int8_t* rows = filter + first * layer.depth() * (layer.takes_floats() ? 4 : 1);
      if (!layer.takes_floats()) {
        for (int64_t line = 0; line < channels * kTaps; ++line) {
          std::memcpy(reordered.data() + line * words, rows + line * layer.in_channels, layer.in_channels);
          if (layer.in_channels % 4 != 0) reordered[(line + 1) * words - 1] &= (1U << (layer.in_channels % 4 * 8)) - 1;
        }
        for (uint32_t& word : reordered) word = (word & 0xFF0000FFU) | (word & 0xFF00U) << 8 | (word >> 8 & 0xFF00U);
        rows = reinterpret_cast<const int8_t*>(reordered.data());
      }
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        copy_plane(4, channels, words, rows + tap * words * 4, {kTaps * words, 1}, panel + tap * width() * 4,
                   {1, kTaps * width()});
      }
    });
    auto* bias = column_array<int32_t>(packed, layer, kBias);
    layer.read_bias(constants, bias);
    if (layer.takes_floats()) return describe_filters(reinterpret_cast<const float*>(filter), packed);
    offset_bias(layer, filter, 0, bias);
    read_requantization_scales(layer, constants, column_array<float>(packed, layer, kScales));
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<WinogradStep>(*this, packed, winograd_,
                                          reinterpret_cast<const float*>(packed + channel_weights_));
  }

 private:
  void describe_filters(const float* filters, std::byte* packed) const {
    const PackedLayer& layer = layers()[0];
    std::fill(packed + channel_weights_, packed + packed_size(), std::byte{0});
    auto* needs_exact_sums = column_array<int32_t>(packed, layer, kNeedsExactSums);
    for (int64_t i = 0; i < layer.out_channels; ++i) {
      const std::span filter(filters + i * layer.depth(), layer.depth());
      if (study_filter(filter,
                       {reinterpret_cast<float*>(packed + channel_weights_), static_cast<size_t>(layer.in_channels)})) {
        needs_exact_sums[i - i % width()] = 1;
      }
    }
  }

  const WinogradLoops& winograd_ = winograd_loops();
  size_t channel_weights_;  // Where the largest weight of each input channel lies.
};

}  // namespace

std::unique_ptr<FastPath> make_winograd(std::span<const Layer> layers) { return std::make_unique<Winograd>(layers[0]); }

}  // namespace xg::runtime
