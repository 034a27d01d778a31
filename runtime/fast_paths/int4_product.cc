#include <cstring>

#include "runtime/fast_paths/panel_step.h"
#include "runtime/fast_paths/simd/int4_loops.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// For up to this many rows, unpacking the nibbles for each costs less than widening a panel once.
constexpr int64_t kFewRows = 3;

bool has_groups(const Layer& layer) { return layer.filter.group_size != 0; }
int64_t count_blocks(const Layer& layer) { return ceil_div(layer.in_channels, kInt4Block); }

// Without groups, the whole row is one group of scale 1.
Int4Panel describe_panel(const Layer& layer, const std::byte* bytes) {
  if (!has_groups(layer)) return {bytes, 1, count_blocks(layer)};
  return {bytes, layer.in_channels / layer.filter.group_size, layer.filter.group_size / kInt4Block};
}

class Int4Step final : public PanelStep {
 public:
  Int4Step(const PanelPath& path, const std::byte* packed, const Int4Loops& int4)
      : PanelStep(path, packed),
        int4_(int4),
        blocks_(count_blocks(layer())),
        stride_(spread_stride(blocks_ * kInt4Block / 4) * 4) {}

 private:
  std::pair<int64_t, int64_t> count_rows() const override { return pixel_rows(stride_); }
  bool has_few_rows() const { return extents().rows() <= kFewRows; }

  void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) override {
    quantization_ = plan.add<RowQuantization>(threads, slab_rows);
    sums_ = plan.add<float>(threads, slab_rows, width());
    rows_ = plan.add<int8_t>(threads, slab_rows, stride_);
    corrections_ = plan.add<int32_t>(threads, has_few_rows() ? slab_rows : 0, blocks_);
    wide_words_ = plan.add<int32_t>(threads, has_few_rows() ? 0 : blocks_, width() * kInt4Block / 4);
    wide_offsets_ = plan.add<int32_t>(threads, has_few_rows() ? 0 : blocks_, width());
    wide_scales_ = plan.add<float>(threads, has_few_rows() ? 0 : blocks_, width());
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    const int64_t depth = layer().in_channels;
    for (int64_t i = 0; i < slab.rows; ++i) {
      int8_t* row = rows_.in(context, slab.thread) + i * stride_;
      quantization_.in(context, slab.thread)[i] =
          loops().quantize_row(input(context).as<float>() + (slab.first + i) * depth, depth, row);
      int4_.arrange_row(row, blocks_, has_few_rows() ? corrections_.in(context, slab.thread) + i * blocks_ : nullptr);
    }
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    const Int4Panel packed = describe_panel(panel.layer, panel.weights);
    const int8_t* rows = rows_.in(context, slab.thread);
    float* sums = sums_.in(context, slab.thread);
    if (has_few_rows()) {
      for (int64_t i = 0; i < slab.rows; ++i) {
        int4_.multiply_row(rows + i * stride_, corrections_.in(context, slab.thread) + i * blocks_, packed,
                           sums + i * width());
      }
    } else {
      const WideInt4Panel wide{wide_words_.in(context, slab.thread), wide_scales_.in(context, slab.thread),
                               wide_offsets_.in(context, slab.thread), blocks_};
      int4_.widen(packed, wide);
      int4_.multiply_rows(rows, stride_, slab.rows, wide, panel.upcoming(), sums);
    }
    int4_.finish(sums, quantization_.in(context, slab.thread), columns<float>(panel, kWeightSums),
                 has_groups(panel.layer) ? nullptr : columns<float>(panel, kScales),
                 {columns<float>(panel, kBias), panel.layer.min, panel.layer.max}, output<float>(context, slab, panel));
  }

  const Int4Loops& int4_;
  int64_t blocks_;
  int64_t stride_;
  ScratchPlan::Array<RowQuantization> quantization_;
  ScratchPlan::Array<float> sums_;
  ScratchPlan::Array<int8_t> rows_;
  ScratchPlan::Array<int32_t> corrections_;
  ScratchPlan::Array<int32_t> wide_words_;
  ScratchPlan::Array<int32_t> wide_offsets_;
  ScratchPlan::Array<float> wide_scales_;
};

class Int4Product final : public PanelPath {
 public:
  explicit Int4Product(std::span<const Layer> layers) {
    for (const Layer& layer : layers) {
      add_layer(layer, count_blocks(layer) * kInt4Block / 2 + describe_panel(layer, nullptr).groups * 2, 3);
    }
  }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    for (const PackedLayer& layer : layers()) {
      pack_layer(layer, constants, packed);
      layer.read_bias(constants, column_array<float>(packed, layer, kBias));
      if (!has_groups(layer)) layer.read_filter_scales(constants, column_array<float>(packed, layer, kScales));
    }
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<Int4Step>(*this, packed, int4_);
  }

 private:
  void pack_layer(const PackedLayer& layer, const ConstantLookup& constants, std::byte* packed) const {
    const int64_t blocks = count_blocks(layer);
    const int64_t words = blocks * kInt4Block / 8;
    const int64_t groups = describe_panel(layer, nullptr).groups;
    const int64_t row_bytes = ceil_div<int64_t>(layer.in_channels, 2);
    const int64_t group_bytes = words / groups * 4 * width();
    const std::byte* filter = constants(layer.filter.constant).data();
    const std::byte* scales = has_groups(layer) ? constants(layer.filter.scales).data() : nullptr;
    // The product with a row of ones sums each channel's weights.
    const std::vector<int8_t> ones(blocks * kInt4Block, 1);
    const std::vector<int32_t> corrections(blocks, -8 * kInt4Block);
    std::vector<std::byte> padded(layer.in_channels % kInt4Block != 0 ? width() * words * 4 : 0, std::byte{0x88});
    std::vector<uint32_t> transposed(words * width());

    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      const std::byte* rows = filter + first * row_bytes;
      for (int64_t i = 0; i < channels && !padded.empty(); ++i) {
        std::byte* row = padded.data() + i * words * 4;
        std::memcpy(row, rows + i * row_bytes, row_bytes);
        if (layer.in_channels % 2 != 0) row[row_bytes - 1] = (row[row_bytes - 1] & std::byte{0x0F}) | std::byte{0x80};
      }
      copy_plane(4, channels, words, padded.empty() ? rows : padded.data(), {words, 1}, transposed.data(),
                 {1, width()});
      std::byte* to = panel;
      for (int64_t group = 0; group < groups; ++group, to += group_bytes + width() * 2) {
        std::memcpy(to, transposed.data() + group * group_bytes / 4, group_bytes);
        for (int64_t i = 0; i < channels; ++i) {
          constexpr uint16_t kOne = 0x3F80;
          const int64_t place = i < width() / 2 ? 2 * i : 2 * i - width() + 1;
          std::memcpy(to + group_bytes + place * 2,
                      scales != nullptr ? scales + ((first + i) * groups + group) * 2 : static_cast<const void*>(&kOne),
                      2);
        }
      }
      int4_.multiply_row(ones.data(), corrections.data(), describe_panel(layer, panel),
                         column_array<float>(packed, layer, kWeightSums) + first);
    });
  }

  const Int4Loops& int4_ = int4_loops();
};

}  // namespace

std::unique_ptr<FastPath> make_int4_product(std::span<const Layer> layers) {
  return std::make_unique<Int4Product>(layers);
}

}  // namespace xg::runtime
