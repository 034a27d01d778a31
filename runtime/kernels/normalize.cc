#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

// Works on tiles of neighbouring lines. A tile is normalized where it lies if either of its axes is contiguous in both
// the input and the output, and by way of a copy otherwise.
class NormalizeKernel final : public Step {
 public:
  NormalizeKernel(fb::NormalizeOp op, float epsilon) : op_(op), epsilon_(epsilon) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect(context, op_ <= fb::NormalizeOp::MAX, "the normalization is unknown"));
    XG_TRY(expect_counts(context, 1, op_ >= fb::NormalizeOp::Layer ? 3 : 1));
    const TensorView& input = context.inputs[0];
    const TensorView& output = context.outputs[0];
    XG_TRY(expect(context, input.rank >= 1 && is_f32(input) && is_f32(output) && same(input.shape(), output.shape()),
                  "a normalization keeps the shape, needs an axis, and is float32"));
    length_ = last_size(input);
    for (const TensorView& parameter : context.inputs.subspan(1)) {
      XG_TRY(expect(context, is_f32(parameter) && has_shape(parameter, {length_}),
                    "a normalization's weight and bias are float32 vectors as long as the last axis"));
    }
    if (output.elements() == 0) return size_t{0};

    tiles_ = IndexSpace(leading_shape(input), {input.strides, output.strides}, kInput);
    lines_ = tiles_.inner_size();
    from_ = {tiles_.inner_stride(kInput), last_stride(input)};
    to_ = {tiles_.inner_stride(kOutput), last_stride(output)};
    across_ = from_.row == 1 && to_.row == 1 && lines_ >= 4;
    const bool contiguous_lines = from_.column == 1 && to_.column == 1;
    tile_lines_ = std::min(lines_, contiguous_lines && !across_ ? ceil_div<int64_t>(2048, length_) : kTileLines);
    tiles_.tile_inner(tile_lines_);

    ScratchPlan plan;
    parameters_ = plan.add<float>(1, static_cast<int64_t>(context.inputs.size()) - 1, length_);
    staging_ = plan.add<float>(context.threads, across_ || contiguous_lines ? 0 : tile_lines_, length_);
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const auto parameter = [&](size_t index) -> const float* {
      if (index >= context.inputs.size()) return nullptr;
      const TensorView& view = context.inputs[index];
      return contiguous(view.as<const float>(), last_stride(view), length_,
                        parameters_.in(context) + (index - 1) * length_);
    };
    const Normalization how{static_cast<Normalizer>(op_), epsilon_, length_, parameter(1), parameter(2)};
    const auto cycles = static_cast<double>(tile_lines_ * (length_ + 50));
    parallel_for(context, tiles_.count(), cycles, [&](int64_t begin, int64_t end, size_t thread) {
      tiles_.for_each(begin, end, [&](const Dims& position) {
        normalize_tile(how, std::min(tile_lines_, lines_ - position[tiles_.rank() - 1] * tile_lines_),
                       context.inputs[0].as<const float>() + tiles_.offset(kInput, position),
                       context.outputs[0].as<float>() + tiles_.offset(kOutput, position), staging_.in(context, thread));
      });
    });
    return {};
  }

 private:
  enum Operand : uint8_t { kInput, kOutput };
  static constexpr int64_t kTileLines = 16;

  void normalize_tile(const Normalization& how, int64_t lines, const float* from, float* to, float* staging) const {
    if (across_) {
      loops_.normalize_across(how, lines, from, from_.column, to, to_.column);
      return;
    }
    const PlaneStrides dense{length_, 1};
    if (from_.column != 1) copy_plane(sizeof(float), lines, length_, from, from_, staging, dense);
    for (int64_t line = 0; line < lines; ++line) {
      loops_.normalize_line(how, from_.column == 1 ? from + line * from_.row : staging + line * length_,
                            to_.column == 1 ? to + line * to_.row : staging + line * length_);
    }
    if (to_.column != 1) copy_plane(sizeof(float), lines, length_, staging, dense, to, to_);
  }

  const FloatLoops& loops_ = float_loops();
  fb::NormalizeOp op_;
  float epsilon_;
  IndexSpace tiles_;
  int64_t length_ = 0;
  int64_t lines_ = 0;
  int64_t tile_lines_ = 0;
  PlaneStrides from_{};
  PlaneStrides to_{};
  bool across_ = false;
  ScratchPlan::Array<float> parameters_;
  ScratchPlan::Array<float> staging_;
};

}  // namespace

std::unique_ptr<Step> make_normalize(const fb::Normalize& normalize) {
  return std::make_unique<NormalizeKernel>(normalize.op(), normalize.epsilon());
}

std::unique_ptr<Step> make_softmax() { return std::make_unique<NormalizeKernel>(fb::NormalizeOp::Softmax, 0); }

}  // namespace xg::runtime
