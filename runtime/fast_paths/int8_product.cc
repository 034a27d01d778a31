#include <cstring>

#include "runtime/fast_paths/byte_slab.h"
#include "runtime/fast_paths/int8_row_step.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// Rows are taken from their zero point, so that they are small. They are unsigned if that is the lowest value, as after
// a ReLU; otherwise the weights are made unsigned.
bool has_signed_rows(const Layer& layer) { return layer.takes_floats() || layer.input.zero_point != INT8_MIN; }

int64_t count_channels(const PanelPath& path) {
  int64_t channels = 0;
  for (const Layer& layer : path.layers()) channels += layer.out_channels;
  return channels;
}

class Int8Step final : public Int8RowStep {
 public:
  Int8Step(const PanelPath& path, const std::byte* packed, const Int8Loops& int8)
      : Int8RowStep(path, packed),
        signed_(has_signed_rows(layer())),
        origin_{1, layer().input.zero_point},
        range_(is_dynamic() ? Int8Range() : output_range(layer())),
        slab_(loops(), int8, layer().depth(), count_channels(path), signed_) {}

 private:
  std::pair<int64_t, int64_t> count_rows() const override {
    // Short rows come in taller slabs, to repay the choice of a method for each.
    return pixel_rows(slab_.row_bytes(), std::clamp<int64_t>((32 << 10) / slab_.row_bytes(), 48, 192));
  }

  void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) override {
    reserve_rows(plan, threads, slab_rows);
    sums_ = plan.add<int32_t>(threads, slab_rows, width());
    slab_.reserve(plan, threads, slab_rows);
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    slab_.prepare(context, slab.thread,
                  {gather_rows(context, slab), row_stride(), layer().depth(), slab.rows, signed_,
                   is_dynamic() ? quantization(context, slab) : &origin_, is_dynamic() ? 1 : 0});
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    int32_t* sums = sums_.in(context, slab.thread);
    const IntegerFinish how{
        slab_.multiply(context, slab.thread, panel.weights, {sums, width(), slab.rows, panel.channels}),
        columns<float>(panel, kScales)};
    if (is_dynamic()) {
      loops().dequantize(sums, how, quantization(context, slab),
                         {columns<float>(panel, kBias), panel.layer.min, panel.layer.max},
                         output<float>(context, slab, panel));
    } else {
      loops().requantize(sums, how, columns<int32_t>(panel, kBias), range_, output<int8_t>(context, slab, panel));
    }
  }

  bool signed_;
  RowQuantization origin_;
  Int8Range range_;
  ByteSlab slab_;
  ScratchPlan::Array<int32_t> sums_;
};

class Int8Product final : public PanelPath {
 public:
  explicit Int8Product(std::span<const Layer> layers) {
    for (const Layer& layer : layers) add_layer(layer, ByteSlab::panel_depth(layer.depth()) * 4, 2);
  }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    for (const PackedLayer& layer : layers()) {
      const auto* filter = reinterpret_cast<const int8_t*>(constants(layer.filter.constant).data());
      pack_weights(layer, filter, packed);
      auto* scales = column_array<float>(packed, layer, kScales);
      layer.read_bias(constants, column_array<int32_t>(packed, layer, kBias));
      if (layer.takes_floats()) {
        layer.read_filter_scales(constants, scales);
      } else {
        read_requantization_scales(layer, constants, scales);
      }
    }
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<Int8Step>(*this, packed, int8_);
  }

 private:
  void pack_weights(const PackedLayer& layer, const int8_t* filter, std::byte* packed) const {
    const int64_t depth = layer.depth();
    const int64_t words = layer.panel_bytes / width() / 4;
    const uint8_t flip = has_signed_rows(layer) ? 0x80 : 0;
    std::vector<uint8_t> rows(width() * words * 4, flip);
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      for (int64_t i = 0; i < channels; ++i)
        copy_flipped(filter + (first + i) * depth, depth, flip, rows.data() + i * words * 4);
      copy_plane(4, channels, words, rows.data(), {words, 1}, panel, {1, width()});
    });
  }

  static void copy_flipped(const int8_t* __restrict from, int64_t count, uint8_t flip, uint8_t* __restrict to) {
    int64_t done = 0;
    // A fixed length is what the compiler vectorizes.
    for (; done + 16 <= count; done += 16) {
      for (int64_t i = 0; i < 16; ++i) to[done + i] = static_cast<uint8_t>(from[done + i] ^ flip);
    }
    for (; done < count; ++done) to[done] = static_cast<uint8_t>(from[done] ^ flip);
  }

  const Int8Loops& int8_ = int8_loops();
};

}  // namespace

std::unique_ptr<FastPath> make_int8_product(std::span<const Layer> layers) {
  return std::make_unique<Int8Product>(layers);
}

}  // namespace xg::runtime
