#include <cstring>

#include "runtime/fast_paths/byte_slab.h"
#include "runtime/fast_paths/panel_step.h"
#include "runtime/fast_paths/paths.h"
#include "runtime/kernels/strided_copy.h"

namespace xg::runtime {
namespace {

// Rows are taken from their zero point, so that they are small. They are unsigned if that is the lowest value, as after
// a ReLU; otherwise the weights are made unsigned. With VNNI size is no concern, and static rows count from -128.
bool has_signed_rows(const Layer& layer, const Int8Loops& loops) {
  return layer.takes_floats() || (layer.input.zero_point != INT8_MIN && !loops.has_vnni);
}

int64_t count_channels(const PanelPath& path) {
  int64_t channels = 0;
  for (const Layer& layer : path.layers()) channels += layer.out_channels;
  return channels;
}

class Int8Step final : public PanelStep {
 public:
  Int8Step(const PanelPath& path, const std::byte* packed, const Int8Loops& int8)
      : PanelStep(path, packed),
        dynamic_(layer().takes_floats()),
        by_image_(dynamic_ && layer().kind == Layer::Kind::kConvolution),
        signed_(has_signed_rows(layer(), int8)),
        in_place_(!dynamic_ && layer().is_pointwise()),
        stride_(in_place_ ? layer().depth()
                          : round_up<int64_t>(layer().depth() + (dynamic_ && !by_image_ ? 0 : 16), 64)),
        origin_{1, signed_ ? layer().input.zero_point : INT8_MIN},
        range_(dynamic_ ? Int8Range() : output_range(layer())),
        slab_(loops(), int8, layer().depth(), count_channels(path), signed_) {}

  std::string_view fast_path() const override { return "int8 product"; }

 private:
  std::pair<int64_t, int64_t> count_rows() const override {
    // Short rows come in taller slabs, to repay the choice of a method for each.
    return pixel_rows(slab_.row_bytes(), std::clamp<int64_t>((32 << 10) / slab_.row_bytes(), 48, 192));
  }

  void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) override {
    quantization_ = plan.add<RowQuantization>(threads, slab_rows);
    sums_ = plan.add<int32_t>(threads, slab_rows, width());
    source_ = plan.add<int8_t>(threads, in_place_ ? 0 : slab_rows, stride_);
    slab_.reserve(plan, threads, slab_rows);
    image_quantization_ = plan.add<RowQuantization>(1, by_image_ ? extents().batch : 0);
    images_ = plan.add<int8_t>(1, by_image_ ? extents().batch : 0, image_stride());
  }

  int64_t image_elements() const { return extents().in_height * extents().in_width * layer().in_channels; }
  int64_t image_stride() const { return round_up<int64_t>(image_elements(), 64); }

  void begin(const StepContext& context) const override {
    if (!by_image_) return;
    const auto quantize = [&](int64_t first, int64_t end, size_t) {
      for (int64_t i = first; i < end; ++i) {
        image_quantization_.in(context)[i] =
            loops().quantize_row(input(context).as<float>() + i * image_elements(), image_elements(),
                                 images_.in(context) + i * image_stride());
      }
    };
    parallel_for(context, extents().batch, static_cast<double>(image_elements()), quantize, Denormals::kFlush);
  }

  // Each image has its own zero point to pad with.
  void gather_from_images(const StepContext& context, const Slab& slab, int8_t* to,
                          RowQuantization* quantization) const {
    const int64_t pixels = extents().height * extents().width;
    for (int64_t done = 0, count = 0; done < slab.rows; done += count) {
      const int64_t image = (slab.first + done) / pixels;
      const int64_t pixel = (slab.first + done) % pixels;
      count = std::min(slab.rows - done, pixels - pixel);
      const RowQuantization chosen = image_quantization_.in(context)[image];
      TensorView bytes{.dtype = DType::kI8};
      bytes.data = reinterpret_cast<std::byte*>(images_.in(context) + image * image_stride());
      gather_windows(layer(), extents(), bytes, pixel, count, chosen.zero_point, to + done * stride_, stride_);
      std::fill_n(quantization + done, count, chosen);
    }
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    const int64_t depth = layer().depth();
    int8_t* source = in_place_ ? input(context).as<int8_t>() + slab.first * depth : source_.in(context, slab.thread);
    RowQuantization* quantization = quantization_.in(context, slab.thread);
    if (by_image_) {
      gather_from_images(context, slab, source, quantization);
    } else if (dynamic_) {
      for (int64_t i = 0; i < slab.rows; ++i) {
        quantization[i] =
            loops().quantize_row(input(context).as<float>() + (slab.first + i) * depth, depth, source + i * stride_);
      }
    } else if (!in_place_) {
      gather_windows(layer(), extents(), input(context), slab.first, slab.rows, layer().input.zero_point, source,
                     stride_);
    }
    slab_.prepare(context, slab.thread,
                  {source, stride_, depth, slab.rows, signed_, dynamic_ ? quantization : &origin_, dynamic_ ? 1 : 0});
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    int32_t* sums = sums_.in(context, slab.thread);
    const IntegerFinish how{
        slab_.multiply(context, slab.thread, panel.weights, {sums, width(), slab.rows, panel.channels}),
        columns<float>(panel, kScales)};
    if (dynamic_) {
      loops().dequantize(sums, how, quantization_.in(context, slab.thread),
                         {columns<float>(panel, kBias), panel.layer.min, panel.layer.max},
                         output<float>(context, slab, panel));
    } else {
      loops().requantize(sums, how, columns<int32_t>(panel, kBias), range_, output<int8_t>(context, slab, panel));
    }
  }

  bool dynamic_;
  bool by_image_;  // A dynamic convolution quantizes whole images, and not rows.
  bool signed_;
  bool in_place_;  // Whether the input already holds the rows.
  int64_t stride_;
  RowQuantization origin_;
  Int8Range range_;
  ByteSlab slab_;
  ScratchPlan::Array<RowQuantization> quantization_;
  ScratchPlan::Array<int32_t> sums_;
  ScratchPlan::Array<int8_t> source_;
  ScratchPlan::Array<RowQuantization> image_quantization_;
  ScratchPlan::Array<int8_t> images_;
};

class Int8Product final : public PanelPath {
 public:
  explicit Int8Product(const std::vector<Layer>& layers) {
    for (const Layer& layer : layers) add_layer(layer, ByteSlab::panel_depth(int8_, layer.depth()) * 4, 2);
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
        continue;
      }
      read_requantization_scales(layer, constants, scales);
      if (!has_signed_rows(layer, int8_)) offset_bias(layer, filter, INT8_MIN, bias);
    }
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<Int8Step>(*this, packed, int8_);
  }

 private:
  void pack_weights(const PackedLayer& layer, const int8_t* filter, std::byte* packed) const {
    const int64_t depth = layer.depth();
    const int64_t words = layer.panel_bytes / width() / 4;
    const uint8_t flip = has_signed_rows(layer, int8_) ? 0x80 : 0;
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

std::unique_ptr<FastPath> make_int8_product(const std::vector<Layer>& layers) {
  return std::make_unique<Int8Product>(layers);
}

}  // namespace xg::runtime
