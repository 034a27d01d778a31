#include "runtime/session/size_check.h"

#include <algorithm>

#include "runtime/delegate/delegate_step.h"
#include "runtime/session/shared_state.h"
#include "runtime/session/sized_method.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {
namespace {

// PyTorch bounds some sizes by what its own indices can count. That says nothing of the inputs that are to come.
constexpr int64_t kLargestStatedBound = int64_t{1} << 30;
// How far below its bound a size is tried, for a guard such as `n % 32 == 0`.
constexpr int64_t kMostTries = 256;

// Each bounded symbol in turn grows as far as the guards allow.
Sizes largest_symbols(const fb::Method& method, Sizes symbols) {
  for (uint32_t i = 0; i < symbols.size(); ++i) {
    const int64_t bound = method.symbols()->Get(i)->max();
    if (bound > kLargestStatedBound) continue;
    Sizes tried = symbols;
    for (tried[i] = bound; tried[i] > std::max(symbols[i], bound - kMostTries); --tried[i]) {
      if (input_shapes_for(method, tried)) symbols = tried;
      if (symbols[i] == tried[i]) break;
    }
  }
  return symbols;
}

Status check_method(const Method& method) {
  SizedMethod sized(method);
  XG_TRY(sized.make_steps(make_delegate_sizer, nullptr));
  const auto check_at = [&](const Sizes& symbols, std::string_view which) -> Status {
    const std::optional<std::vector<Sizes>> shapes = input_shapes_for(method.table(), symbols);
    if (!shapes) return {};
    const std::string inputs = list_shapes(method.inputs(), *shapes);
    return sized.resize(*shapes).within(cat("the model could not run at ", which, " shapes (", inputs, ")"));
  };
  const Sizes example = example_symbols(method.table());
  XG_TRY(check_at(example, "its example's"));
  const Sizes largest = largest_symbols(method.table(), example);
  const Status status = largest == example ? Status() : check_at(largest, "its largest");
  return status.ok() ? status : failure(status.code(), status.message(), "; export it with smaller maxima");
}

}  // namespace

Status check_sizes(const Model& model) {
  XG_TRY(SharedState::lay_out(model.methods()).status());
  for (const Method& method : model.methods()) XG_TRY(check_method(method));
  return {};
}

}  // namespace xg::runtime
