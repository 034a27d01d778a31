#include "runtime/kernels/support/operands.h"

#include <string>

namespace xg::runtime {
namespace {

std::string describe(std::span<const TensorView> views) {
  std::string text;
  for (const TensorView& view : views) text += cat(text.empty() ? "" : ", ", name_of(view.dtype), " ", view.shape());
  return text.empty() ? "none" : text;
}

}  // namespace

Status expect(const StepContext& context, bool holds, const char* rule) {
  if (holds) return {};
  return failure(Code::kInvalidModel, rule, " (inputs: ", describe(context.inputs),
                 "; outputs: ", describe(context.outputs), ")");
}

Status expect_counts(const StepContext& context, size_t least_inputs, size_t most_inputs, size_t outputs) {
  const size_t inputs = context.inputs.size();
  return expect(context, inputs >= least_inputs && inputs <= most_inputs && context.outputs.size() == outputs,
                "the kernel has the wrong number of operands");
}

}  // namespace xg::runtime
