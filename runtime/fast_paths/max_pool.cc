// On x86, XNNPACK's float max pool has only 128-bit vectors.

#include "runtime/fast_paths/layer.h"
#include "runtime/fast_paths/simd/product_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

// The delegate has checked the shapes, and that every window meets the image.
class MaxPoolStep final : public Step {
 public:
  explicit MaxPoolStep(const Layer& pool) : pool_(pool) {}

  Result<size_t> resize(const StepContext& context) override {
    ScratchPlan plan;
    taps_ = plan.add<const float*>(context.threads, pool_.vertical.size, pool_.horizontal.size);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const Dims& sizes = context.outputs[0].sizes;
    const double cycles = static_cast<double>(sizes[2] * sizes[3]) * static_cast<double>(pool_.vertical.size);
    parallel_for(context, sizes[0] * sizes[1], cycles, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t line = begin; line < end; ++line) pool_line(context, line, taps_.in(context, thread));
    });
    return {};
  }

 private:
  using Dims = decltype(TensorView::sizes);

  void pool_line(const StepContext& context, int64_t line, const float** taps) const {
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    const Window& down = pool_.vertical;
    const Window& across = pool_.horizontal;
    const int64_t channels = output.sizes[3];
    const float* image = input.as<float>() + line / output.sizes[1] * input.sizes[1] * input.sizes[2] * channels;
    const int64_t top = line % output.sizes[1] * down.stride - down.before;
    for (int64_t column = 0; column < output.sizes[2]; ++column) {
      const int64_t left = column * across.stride - across.before;
      int64_t count = 0;
      for (int64_t y = top; y < std::min(top + down.size * down.dilation, input.sizes[1]); y += down.dilation) {
        for (int64_t x = left; y >= 0 && x < std::min(left + across.size * across.dilation, input.sizes[2]);
             x += across.dilation) {
          if (x >= 0) taps[count++] = image + (y * input.sizes[2] + x) * channels;
        }
      }
      loops_.largest_of(taps, count, channels, pool_.min, pool_.max,
                        output.as<float>() + (line * output.sizes[2] + column) * channels);
    }
  }

  const ProductLoops& loops_ = product_loops();
  Layer pool_;
  ScratchPlan::Array<const float*> taps_;
};

class MaxPool final : public FastPath {
 public:
  explicit MaxPool(const Layer& pool) : pool_(pool) {}

  size_t packed_size() const override { return 0; }
  void pack(const ConstantLookup& /*constants*/, std::byte* /*packed*/) const override {}
  std::unique_ptr<Step> make_step(const std::byte* /*packed*/) const override {
    return std::make_unique<MaxPoolStep>(pool_);
  }

 private:
  Layer pool_;
};

}  // namespace

std::unique_ptr<FastPath> make_max_pool(std::span<const Layer> layers) { return std::make_unique<MaxPool>(layers[0]); }

}  // namespace xg::runtime
