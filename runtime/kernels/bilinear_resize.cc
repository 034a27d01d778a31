// Resizes images [N, H, W, C]. It weighs both neighbours, as PyTorch does, and so keeps an infinite pixel.

#include <algorithm>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/resize_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {
namespace {

// The delegate has checked the shapes, and that the image is not empty.
class ResizeStep final : public Step {
 public:
  explicit ResizeStep(bool aligns_corners) : aligns_corners_(aligns_corners) {}

  Result<size_t> resize(const StepContext& context) override {
    ScratchPlan plan;
    columns_ = plan.add<Blend>(1, context.outputs[0].sizes[2]);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    const int64_t height = output.sizes[1];
    const int64_t width = output.sizes[2];
    const int64_t channels = output.sizes[3];
    const int64_t input_line = input.sizes[2] * channels;
    Blend* columns = columns_.in(context);
    for (int64_t x = 0; x < width; ++x) columns[x] = blend_at(x, input.sizes[2], width, channels);
    const double cycles = static_cast<double>(width * (channels + 8)) / 3;
    parallel_for(context, output.sizes[0] * height, cycles, [&](int64_t begin, int64_t end, size_t /*thread*/) {
      for (int64_t line = begin; line < end; ++line) {
        blend_(input.as<float>() + line / height * input.sizes[1] * input_line,
               blend_at(line % height, input.sizes[1], height, input_line), columns, width, channels,
               output.as<float>() + line * width * channels);
      }
    });
    return {};
  }

 private:
  // Positions are worked out in float32, as in PyTorch.
  Blend blend_at(int64_t index, int64_t from, int64_t to, int64_t stride) const {
    if (from == to) return {index * stride, index * stride, 0};
    const auto at = static_cast<float>(index);
    const float position = aligns_corners_ && to > 1
                               ? static_cast<float>(from - 1) / static_cast<float>(to - 1) * at
                               : std::max(static_cast<float>(from) / static_cast<float>(to) * (at + 0.5F) - 0.5F, 0.0F);
    const int64_t first = std::min(static_cast<int64_t>(position), from - 1);
    return {first * stride, std::min(first + 1, from - 1) * stride, position - static_cast<float>(first)};
  }

  BlendLoop blend_ = blend_loop();
  bool aligns_corners_;
  ScratchPlan::Array<Blend> columns_;
};

}  // namespace

std::unique_ptr<Step> make_bilinear_resize(bool aligns_corners) { return std::make_unique<ResizeStep>(aligns_corners); }

}  // namespace xg::runtime
