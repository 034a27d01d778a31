#include "runtime/kernels/kernels.h"
#include "runtime/kernels/support/index_space.h"
#include "runtime/kernels/support/operands.h"

namespace xg::runtime {
namespace {

class CheckKernel final : public Step {
 public:
  explicit CheckKernel(const fb::Check& check) : check_(check) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1, 0));
    const TensorView& input = context.inputs[0];
    XG_TRY(expect(context, input.dtype == DType::kBool, "a check takes bool"));
    space_ = IndexSpace::distinct(input.shape(), input.strides);
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    const auto* values = context.inputs[0].as<const uint8_t>();
    bool holds = true;
    space_.for_each(0, space_.count(), [&](const Dims& position) { holds &= values[space_.offset(0, position)] != 0; });
    return holds ? Status() : Status(Code::kInvalidArgument, check_.message()->str());
  }

 private:
  const fb::Check& check_;
  IndexSpace space_;
};

// Only checks its operand. The session binds the symbols.
class MeasureKernel final : public Step {
 public:
  explicit MeasureKernel(int64_t count) : count_(count) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 1, 1, 0));
    XG_TRY(expect(context, context.inputs[0].dtype == DType::kI64 && has_shape(context.inputs[0], {count_}),
                  "a measure takes an int64 for each symbol"));
    return size_t{0};
  }
  Status run(const StepContext& /*context*/) override { return {}; }

 private:
  int64_t count_;
};

}  // namespace

std::unique_ptr<Step> make_measure(const fb::Measure& measure) {
  return std::make_unique<MeasureKernel>(measure.symbols()->size());
}
std::unique_ptr<Step> make_check(const fb::Check& check) { return std::make_unique<CheckKernel>(check); }

}  // namespace xg::runtime
