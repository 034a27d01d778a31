#include "runtime/kernels/kernels.h"
#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/parallel.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {
namespace {

class RopeKernel final : public Step {
 public:
  explicit RopeKernel(bool interleaved) : interleaved_(interleaved) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 3, 3));
    const TensorView& output = context.outputs[0];
    const auto inputs = context.inputs;
    const auto matches = [&](const TensorView& input) { return is_f32(input) && same(input.shape(), output.shape()); };
    XG_TRY(expect(context,
                  is_f32(output) && output.rank >= 1 && last_size(output) % 2 == 0 &&
                      std::all_of(inputs.begin(), inputs.end(), matches),
                  "a rotary embedding's operands are float32 of one shape, whose last axis is even"));
    if (output.elements() == 0) return size_t{0};
    lines_ = IndexSpace(leading_shape(output),
                        {inputs[0].strides, inputs[1].strides, inputs[2].strides, output.strides}, kOutput);
    strides_ = {last_stride(inputs[0]), last_stride(inputs[1]), last_stride(inputs[2]), last_stride(output)};
    ScratchPlan plan;
    staging_ = plan.add<float>(context.threads, kOutput + 1, last_size(output));
    return plan.bytes();
  }

  Status run(const StepContext& context) override {
    const int64_t length = last_size(context.outputs[0]);
    parallel_for(context, lines_.count(), static_cast<double>(length) / 2 + 20,
                 [&](int64_t begin, int64_t end, size_t thread) {
                   float* staging = staging_.in(context, thread);
                   lines_.for_each(begin, end, [&](const Dims& position) {
                     const auto line = [&](size_t input) {
                       return contiguous(context.inputs[input].as<const float>() + lines_.offset(input, position),
                                         strides_[input], length, staging + input * length);
                     };
                     float* target = context.outputs[0].as<float>() + lines_.offset(kOutput, position);
                     float* result = strides_[kOutput] == 1 ? target : staging + kOutput * length;
                     loops_.rotate(line(0), line(1), line(2), length, interleaved_, result);
                     if (result != target) copy_line(sizeof(float), length, result, 1, target, strides_[kOutput]);
                   });
                 });
    return {};
  }

 private:
  static constexpr int kOutput = 3;

  const FloatLoops& loops_ = float_loops();
  bool interleaved_;
  IndexSpace lines_;
  std::array<int64_t, 4> strides_{};
  ScratchPlan::Array<float> staging_;
};

}  // namespace

std::unique_ptr<Step> make_rope(const fb::Rope& rope) { return std::make_unique<RopeKernel>(rope.interleaved()); }

}  // namespace xg::runtime
