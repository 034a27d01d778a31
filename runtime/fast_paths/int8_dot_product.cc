#include <cstring>

#include "runtime/fast_paths/int8_row_step.h"
#include "runtime/fast_paths/simd/dot_loops.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

int64_t dot_words(const Layer& layer) { return ceil_div<int64_t>(layer.depth(), 4); }

class DotStep final : public Int8RowStep {
 public:
  DotStep(const PanelPath& path, const std::byte* packed, const DotLoops& dot)
      : Int8RowStep(path, packed), dot_(dot), range_(is_dynamic() ? Int8Range() : output_range(layer())) {}

 private:
  std::pair<int64_t, int64_t> count_rows() const override { return pixel_rows(row_stride(), 96); }
  int64_t panels_at_once() const override { return loops().panels_at_once; }

  void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) override {
    reserve_rows(plan, threads, slab_rows);
  }

  uint8_t* unsigned_rows(const StepContext& context, const Slab& slab) const {
    return reinterpret_cast<uint8_t*>(row_buffer(context, slab));
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    dot_.make_unsigned(gather_rows(context, slab), slab.rows * row_stride(), unsigned_rows(context, slab));
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    const ByteFactors factors{unsigned_rows(context, slab), row_stride(), panel.weights, dot_words(layer()),
                              panel.upcoming()};
    const auto* scales = columns<float>(panel, kScales);
    if (is_dynamic()) {
      dot_.multiply_dynamic(factors,
                            {quantization(context, slab),
                             columns<int32_t>(panel, kWeightSums),
                             scales,
                             {columns<float>(panel, kBias), panel.layer.min, panel.layer.max}},
                            output<float>(context, slab, panel));
    } else {
      dot_.multiply_static(factors, {columns<int32_t>(panel, kBias), scales, range_},
                           output<int8_t>(context, slab, panel));
    }
  }

  const DotLoops& dot_;
  Int8Range range_;
};

class DotProduct final : public PanelPath {
 public:
  explicit DotProduct(std::span<const Layer> layers) {
    for (const Layer& layer : layers) add_layer(layer, dot_words(layer) * 4, layer.takes_floats() ? 3 : 2);
  }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    for (const PackedLayer& layer : layers()) {
      const auto* filter = reinterpret_cast<const int8_t*>(constants(layer.filter.constant).data());
      pack_weights(layer, filter, packed);
      auto* bias = column_array<int32_t>(packed, layer, kBias);
      auto* scales = column_array<float>(packed, layer, kScales);
      layer.read_bias(constants, bias);
      if (layer.takes_floats()) {
        layer.read_filter_scales(constants, scales);
        auto* sums = column_array<int32_t>(packed, layer, kWeightSums);
        for (int64_t i = 0; i < layer.out_channels; ++i)
          sums[i] = loops().sum_bytes(filter + i * layer.depth(), layer.depth());
      } else {
        read_requantization_scales(layer, constants, scales);
        offset_bias(layer, filter, INT8_MIN, bias);
      }
    }
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<DotStep>(*this, packed, dot_);
  }

 private:
  void pack_weights(const PackedLayer& layer, const int8_t* filter, std::byte* packed) const {
    const int64_t depth = layer.depth();
    const int64_t words = dot_words(layer);
    std::vector<int8_t> padded(depth % 4 != 0 ? width() * words * 4 : 0);
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      const int8_t* rows = filter + first * depth;
      for (int64_t i = 0; i < channels && !padded.empty(); ++i)
        std::memcpy(padded.data() + i * words * 4, rows + i * depth, depth);
      copy_plane(4, channels, words, padded.empty() ? rows : padded.data(), {words, 1}, panel, {1, width()});
    });
  }

  const DotLoops& dot_ = dot_loops();
};

}  // namespace

std::unique_ptr<FastPath> make_int8_dot_product(std::span<const Layer> layers) {
  return std::make_unique<DotProduct>(layers);
}

}  // namespace xg::runtime
