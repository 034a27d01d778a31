// One pass of an antialiased resize.

#include <algorithm>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/resize_loops.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// A band of lines is turned on its side, so that each lane of a vector works on a line of its own.
class ResampleKernel final : public Step {
 public:
  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 3, 3));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, fit(input, context.inputs[1], context.inputs[2], output),
                  "a resampling takes [..., L], dense ranges [N, 2] and dense weights [N, T], and gives [..., N]"));
    if (output.elements() == 0) return size_t{0};
    bands_ = IndexSpace(leading_shape(output), {input.strides, output.strides}, 0);
    int longest = 0;
    for (int axis = 1; axis < bands_.rank(); ++axis) {
      if (bands_.size(axis) > bands_.size(longest)) longest = axis;
    }
    bands_.move_inside(longest);
    lines_ = bands_.inner_size();
    from_ = {last_stride(input), lines_ > 1 ? bands_.inner_stride(0) : 1};
    to_ = {last_stride(output), lines_ > 1 ? bands_.inner_stride(1) : 1};
    bands_.tile_inner(kResampleBand);
    ScratchPlan plan;
    const auto row_bytes = static_cast<int64_t>(kResampleBand * size_of(input.dtype));
    turned_ = plan.add<std::byte>(context.threads, last_size(input), row_bytes);
    sums_ = plan.add<std::byte>(context.threads, last_size(output), row_bytes);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const double cycles = 16 * static_cast<double>(last_size(context.inputs[0]) + context.inputs[2].elements());
    parallel_for(context, bands_.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      bands_.for_each(begin, end, [&](const Dims& band) { resample(context, band, thread); });
    });
    return {};
  }

 private:
  static bool fit(const TensorView& input, const TensorView& ranges, const TensorView& weights,
                  const TensorView& output) {
    const auto is_table = [&](const TensorView& view, DType dtype) {
      return view.dtype == dtype && view.rank == 2 && view.sizes[0] == last_size(output) && last_stride(view) == 1 &&
             (view.sizes[0] <= 1 || view.strides[0] == view.sizes[1]);
    };
    return (is_f32(input) || input.dtype == DType::kU8) && output.dtype == input.dtype && input.rank >= 1 &&
           output.rank == input.rank && same(leading_shape(input), leading_shape(output)) &&
           is_table(ranges, DType::kI64) && last_size(ranges) == 2 &&
           is_table(weights, is_f32(input) ? DType::kF32 : DType::kI32);
  }

  void resample(const StepContext& context, const Dims& band, size_t thread) const {
    const TensorView& input = context.inputs[0];
    const TensorView& weights = context.inputs[2];
    const TensorView& output = context.outputs[0];
    const size_t width = size_of(input.dtype);
    const int64_t length = last_size(input);
    const int64_t lines = std::min(kResampleBand, lines_ - band[bands_.rank() - 1] * kResampleBand);
    std::byte* turned = turned_.in(context, thread);
    std::byte* sums = sums_.in(context, thread);
    if (length > 0) {
      copy_plane(width, length, lines, element(input, bands_.offset(0, band)), from_, turned, {kResampleBand, 1});
    }
    const ResampleLoop loop = is_f32(input) ? loops_.floats : loops_.bytes;
    const int64_t* range = context.inputs[1].as<const int64_t>();
    for (int64_t result = 0; result < last_size(output); ++result, range += 2) {
      const int64_t first = std::clamp<int64_t>(range[0], 0, length);
      loop(turned + first * kResampleBand * width, element(weights, result * last_size(weights)),
           std::min({range[1], last_size(weights), length - first}), sums + result * kResampleBand * width);
    }
    copy_plane(width, last_size(output), lines, sums, {kResampleBand, 1}, element(output, bands_.offset(1, band)), to_);
  }

  ResampleLoops loops_ = resample_loops();
  IndexSpace bands_;
  int64_t lines_ = 0;  // Along the axis that is cut into bands.
  PlaneStrides from_{};
  PlaneStrides to_{};
  ScratchPlan::Array<std::byte> turned_;
  ScratchPlan::Array<std::byte> sums_;
};

}  // namespace

std::unique_ptr<Step> make_resample() { return std::make_unique<ResampleKernel>(); }

}  // namespace xg::runtime
