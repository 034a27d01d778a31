#include "runtime/session/size_check.h"

#include <algorithm>

#include "runtime/delegate/delegate_step.h"
#include "runtime/kernels/kernels.h"
#include "runtime/model/operands.h"
#include "runtime/session/held_results.h"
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
Sizes largest_symbols(const Method& method, Sizes symbols) {
  for (uint32_t i = 0; i < symbols.size(); ++i) {
    const fb::Symbol& symbol = *method.table().symbols()->Get(i);
    const int64_t bound = symbol.max();
    if (bound > kLargestStatedBound || symbol.source() != fb::SymbolSource::Input) continue;
    Sizes tried = symbols;
    for (tried[i] = bound; tried[i] > std::max(symbols[i], bound - kMostTries); --tried[i]) {
      if (input_shapes_for(method.table(), method.late(), tried)) symbols = tried;
      if (symbols[i] == tried[i]) break;
    }
  }
  return symbols;
}

// For the steps that need a session.
class Unchecked final : public Step {
 public:
  Result<size_t> resize(const StepContext& /*context*/) override { return size_t{0}; }
  Status run(const StepContext& /*context*/) override { return {}; }
};

Result<std::unique_ptr<Step>> make_sizer(const Method& method, uint32_t index) {
  if (const Delegate* delegate = method.delegates()[index].get()) return make_delegate_sizer(*delegate);
  const fb::Step& step = *method.table().steps()->Get(index);
  if (!holds_results(step) && step.work_type() != fb::Work::ResultOf) return make_kernel(step);
  return std::unique_ptr<Step>(std::make_unique<Unchecked>());
}

// Goes on for as long as the measured symbols' examples meet the guards.
Status check_late_steps(const fb::Method& method, SizedMethod& sized) {
  for (uint32_t i = 0; i < method.steps()->size(); ++i) {
    if (sized.slots()[i].is_late) XG_TRY(sized.resize_late_step(i).within(describe_step(method, i)));
    if (!sized.slots()[i].measures) continue;
    Sizes examples;
    for (const uint32_t symbol : *method.steps()->Get(i)->work_as_Measure()->symbols())
      examples.push_back(method.symbols()->Get(symbol)->example());
    if (!sized.measure(i, examples.data(), 1).ok()) break;
  }
  return {};
}

Status check_method(const Method& method, bool is_body) {
  SizedMethod sized(method);
  XG_TRY(sized.make_steps([&](uint32_t index) { return make_sizer(method, index); }, nullptr));
  const auto check_at = [&](const Sizes& symbols, std::string_view which) -> Status {
    const std::optional<std::vector<Sizes>> shapes = input_shapes_for(method.table(), method.late(), symbols);
    if (!shapes) return {};
    Sizes given;
    for (uint32_t i = 0; i < symbols.size(); ++i) {
      if (method.table().symbols()->Get(i)->source() == fb::SymbolSource::Caller) given.push_back(symbols[i]);
    }
    Status status = sized.resize(*shapes, given);
    if (status.ok()) status = check_late_steps(method.table(), sized);
    return status.within(
        cat("the model could not run at ", which, " shapes (", list_shapes(method.inputs(), *shapes), ")"));
  };
  const Sizes example = example_symbols(method.table());
  XG_TRY(check_at(example, "its example's"));
  // What a body's inputs may reach is a bound on data, which no call need come near.
  const Sizes largest = is_body ? example : largest_symbols(method, example);
  const Status status = largest == example ? Status() : check_at(largest, "its largest");
  return status.ok() ? status : failure(status.code(), status.message(), "; export it with smaller maxima");
}

}  // namespace

Result<uint64_t> example_arena_bytes(const Method& method) {
  SizedMethod sized(method);
  XG_TRY(sized.make_steps([&](uint32_t index) { return make_sizer(method, index); }, nullptr));
  const auto shapes = input_shapes_for(method.table(), method.late(), example_symbols(method.table()));
  if (shapes) XG_TRY(sized.resize(*shapes));
  return sized.arena_bytes();
}

Status check_sizes(const Model& model) {
  XG_TRY(SharedState::lay_out(model.methods()).status());
  for (const Method& method : model.methods()) XG_TRY(check_method(method, false));
  for (const Method& body : model.bodies()) XG_TRY(check_method(body, true));
  return {};
}

}  // namespace xg::runtime
