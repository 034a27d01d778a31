// On x86, XNNPACK's float max pool drops a NaN or keeps it, depending on its place in the window. PyTorch keeps it.

#include "runtime/fast_paths/paths.h"
#include "runtime/fast_paths/simd/product_loops.h"
#include "runtime/kernels/parallel.h"

namespace xg::runtime {
namespace {

struct Pool {
  std::array<xnn::Window, 2> windows;
  uint32_t input;  // Among the step's.
  float min;
  float max;
};

// The delegate has checked the shapes, and that every window meets the image.
class MaxPoolStep final : public Step {
 public:
  explicit MaxPoolStep(const Pool& pool) : pool_(pool) {}

  Result<size_t> resize(const StepContext& context) override {
    ScratchPlan plan;
    taps_ = plan.add<const float*>(context.threads, pool_.windows[0].size, pool_.windows[1].size);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const Dims& sizes = context.outputs[0].sizes;
    const double cycles = static_cast<double>(sizes[2] * sizes[3]) * static_cast<double>(pool_.windows[0].size);
    parallel_for(context, sizes[0] * sizes[1], cycles, [&](int64_t begin, int64_t end, size_t thread) {
      for (int64_t line = begin; line < end; ++line) pool_line(context, line, taps_.in(context, thread));
    });
    return {};
  }

  std::string_view fast_path() const override { return "max pool"; }

 private:
  using Dims = decltype(TensorView::sizes);

  void pool_line(const StepContext& context, int64_t line, const float** taps) const {
    const TensorView& input = context.inputs[pool_.input];
    const TensorView& output = context.outputs[0];
    const auto& [down, across] = pool_.windows;
    const int64_t channels = output.sizes[3];
    const float* image = input.as<float>() + line / output.sizes[1] * input.sizes[1] * input.sizes[2] * channels;
    const int64_t top = line % output.sizes[1] * down.stride - down.before;
    for (int64_t column = 0; column < output.sizes[2]; ++column) {
      const int64_t left = column * across.stride - across.before;
      int64_t count = 0;
      for (int64_t y = top; y < std::min(top + down.reach(), input.sizes[1]); y += down.dilation) {
        for (int64_t x = left; y >= 0 && x < std::min(left + across.reach(), input.sizes[2]); x += across.dilation) {
          if (x >= 0) taps[count++] = image + (y * input.sizes[2] + x) * channels;
        }
      }
      loops_.largest_of(taps, count, channels, pool_.min, pool_.max,
                        output.as<float>() + (line * output.sizes[2] + column) * channels);
    }
  }

  const ProductLoops& loops_ = product_loops();
  Pool pool_;
  ScratchPlan::Array<const float*> taps_;
};

class MaxPool final : public FastPath {
 public:
  explicit MaxPool(const Pool& pool) : pool_(pool) {}

  size_t packed_size() const override { return 0; }
  void pack(const ConstantLookup& /*constants*/, std::byte* /*packed*/) const override {}
  std::unique_ptr<Step> make_step(const std::byte* /*packed*/) const override {
    return std::make_unique<MaxPoolStep>(pool_);
  }

 private:
  Pool pool_;
};

}  // namespace

std::unique_ptr<FastPath> make_max_pool(const xnn::CheckedGraph& graph) {
  const xnn::Node& node = graph.nodes[0];
  return std::make_unique<MaxPool>(Pool{xnn::windows_of(node), graph.input(node, 0).external_id, node.min, node.max});
}

}  // namespace xg::runtime
