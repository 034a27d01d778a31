#include "runtime/session/held_results.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/support/operands.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

class ResultStep final : public Step {
 public:
  explicit ResultStep(const TensorView& held) : held_(held) {}

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(expect_counts(context, 0, 0));
    XG_TRY(expect(context, context.outputs[0].is_dense() && context.outputs[0].dtype == held_.dtype,
                  "a result is copied to a dense output of its dtype"));
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    const TensorView& output = context.outputs[0];
    if (!same(held_.shape(), output.shape())) {
      return failure(Code::kInvalidArgument, "the result has shape ", held_.shape(), ", but the model expects ",
                     output.shape());
    }
    std::memcpy(output.data, held_.data, dense_bytes(output).size());
    return {};
  }

 private:
  const TensorView& held_;
};

}  // namespace

Status ResultHolder::check_operands(const StepContext& context) const {
  int64_t length = 1;
  for (const TensorView& result : results_) length += result.rank;
  const auto is_dense = [](const TensorView& view) { return view.is_dense(); };
  return expect(context,
                std::all_of(context.inputs.begin(), context.inputs.end(), is_dense) && context.outputs.size() == 1 &&
                    context.outputs[0].dtype == DType::kI64 && has_shape(context.outputs[0], {length}) &&
                    context.outputs[0].is_dense(),
                "its operands are dense, and its output is an int64 vector for the shapes of its results");
}

void ResultHolder::write_shapes(const StepContext& context, int64_t count) const {
  auto* to = context.outputs[0].as<int64_t>();
  *to++ = count;
  for (const TensorView& result : results_) to = std::copy_n(result.sizes.begin(), result.rank, to);
}

Result<std::unique_ptr<Step>> make_result_of(const ResultHolder& holder, size_t index) {
  XG_TRY(invalid_unless(index < holder.results().size(), "there is no result ", index));
  return std::unique_ptr<Step>(std::make_unique<ResultStep>(holder.results()[index]));
}

}  // namespace xg::runtime
