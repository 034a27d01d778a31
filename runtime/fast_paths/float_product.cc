#include "runtime/fast_paths/panel_step.h"
#include "runtime/kernels/long_product.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

int64_t weight_size(const Layer& layer) { return static_cast<int64_t>(size_of(layer.stored_as)); }

class FloatStep final : public PanelStep {
 public:
  FloatStep(const PanelPath& path, const std::byte* packed)
      : PanelStep(path, packed),
        stride_(layer().is_pointwise() ? layer().depth() : round_up<int64_t>(layer().depth() + 4, 16)) {}

 private:
  std::pair<int64_t, int64_t> count_rows() const override { return pixel_rows(stride_ * 4); }
  bool is_long() const { return layer().depth() > kLongestPlainProduct; }
  int64_t panels_at_once() const override {
    return is_long() || is_half(layer().stored_as) ? 1 : loops().panels_at_once;
  }

  void reserve(ScratchPlan& plan, size_t threads, int64_t slab_rows) override {
    windows_ = plan.add<float>(threads, layer().is_pointwise() ? 0 : slab_rows, stride_);
    part_ = plan.add<float>(threads, is_long() ? slab_rows : 0, width());
    totals_ = plan.add<double>(threads, is_long() ? slab_rows : 0, width());
    const bool widens = is_half(layer().stored_as) && slab_rows > kFewHalfRows;
    wide_panel_ = plan.add<float>(threads, widens ? std::min(layer().depth(), kLongestPlainProduct) : 0, width());
  }

  void prepare(const StepContext& context, const Slab& slab) const override {
    if (layer().is_pointwise()) return;
    gather_windows(layer(), extents(), input(context), slab.first, slab.rows, 0, windows_.in(context, slab.thread),
                   stride_ * 4);
  }

  void multiply(const StepContext& context, const Slab& slab, const Panel& panel) const override {
    const float* rows =
        layer().is_pointwise() ? input(context).as<float>() + slab.first * stride_ : windows_.in(context, slab.thread);
    const FloatFinish finish{columns<float>(panel, kBias), layer().min, layer().max};
    const Block<float> out = output<float>(context, slab, panel);
    if (is_long()) {
      loops().finish_floats(sum_in_parts(context, slab, rows, panel), finish, out);
    } else {
      multiply_stored(context, slab, {rows, stride_, panel.weights, layer().depth(), upcoming(context, slab, panel)},
                      &finish, out);
    }
  }

  // Small weights stay in the cache, so each panel fetches its share of the next slab's rows instead.
  Upcoming upcoming(const StepContext& context, const Slab& slab, const Panel& panel) const {
    constexpr int64_t kSmallWeights = 128 << 10;
    if (!layer().is_pointwise() || slab.first == 0 || layer().panels * layer().panel_bytes > kSmallWeights) {
      return panel.upcoming();
    }
    const int64_t row_bytes = stride_ * 4;
    const int64_t per_channel = ceil_div(slab.rows * row_bytes, layer().out_channels);
    return {input(context).data + (slab.first + slab.rows) * row_bytes + panel.first * per_channel,
            panel.channels * per_channel};
  }

  // 16-bit weights are widened in registers for a few rows, and for more once into the cache. The bits are the same.
  void multiply_stored(const StepContext& context, const Slab& slab, Factors factors, const FloatFinish* finish,
                       const Block<float>& out) const {
    if (!is_half(layer().stored_as)) return loops().multiply_floats(factors, finish, out);
    const HalfLoops& halves = layer().stored_as == DType::kF16 ? loops().float16 : loops().bfloat16;
    if (slab.rows <= kFewHalfRows) return halves.multiply(factors, finish, out);
    float* wide = wide_panel_.in(context, slab.thread);
    halves.widen(std::exchange(factors.panel, wide), factors.depth, wide);
    loops().multiply_floats(factors, finish, out);
  }

  const float* sum_in_parts(const StepContext& context, const Slab& slab, const float* rows, const Panel& panel) const {
    const std::span part(part_.in(context, slab.thread), slab.rows * width());
    double* totals = totals_.in(context, slab.thread);
    std::fill_n(totals, part.size(), 0.0);
    const int64_t part_bytes = kProductPart * (layer().panel_bytes / layer().depth());
    const std::byte* weights = panel.weights;
    for (int64_t done = 0; done < layer().depth(); done += kProductPart, weights += part_bytes) {
      const int64_t terms = std::min(kProductPart, layer().depth() - done);
      multiply_stored(context, slab, {rows + done, stride_, weights, terms, {weights + part_bytes, part_bytes}},
                      nullptr, {part.data(), width(), slab.rows, width()});
      for (size_t i = 0; i < part.size(); ++i) totals[i] += part[i];
    }
    std::transform(totals, totals + part.size(), part.begin(), [](double total) { return static_cast<float>(total); });
    return part.data();
  }

  int64_t stride_;
  ScratchPlan::Array<float> windows_;
  ScratchPlan::Array<float> part_;
  ScratchPlan::Array<double> totals_;
  ScratchPlan::Array<float> wide_panel_;
};

class FloatProduct final : public PanelPath {
 public:
  explicit FloatProduct(const Layer& layer) { add_layer(layer, layer.depth() * weight_size(layer), 1); }

  bool reads_as_stored(uint32_t constant) const override { return constant == layers()[0].filter.constant; }

  void pack(const ConstantLookup& constants, std::byte* packed) const override {
    const PackedLayer& layer = layers()[0];
    const std::byte* filter = constants(layer.filter.constant).data();
    const int64_t depth = layer.depth();
    pack_panels(layer, packed, [&](int64_t first, int64_t channels, std::byte* panel) {
      copy_plane(weight_size(layer), channels, depth, filter + first * depth * weight_size(layer), {depth, 1}, panel,
                 {1, width()});
    });
    layer.read_bias(constants, column_array<float>(packed, layer, kBias));
  }

  std::unique_ptr<Step> make_step(const std::byte* packed) const override {
    return std::make_unique<FloatStep>(*this, packed);
  }
};

}  // namespace

std::unique_ptr<FastPath> make_float_product(std::span<const Layer> layers) {
  return std::make_unique<FloatProduct>(layers[0]);
}

}  // namespace xg::runtime
