#include "runtime/session/control_steps.h"

#include <algorithm>
#include <cstring>

#include "runtime/kernels/support/operands.h"
#include "runtime/session/held_results.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

bool is_single(const TensorView& view, DType dtype) { return view.rank == 0 && view.dtype == dtype; }
bool is_true(const TensorView& view) { return *view.as<const uint8_t>() != 0; }
bool is_alike(const PortInfo& a, const PortInfo& b) { return a.dtype == b.dtype && a.axes.size() == b.axes.size(); }

class BodyRunner : public MethodRunner {
 public:
  BodyRunner(const fb::BodyCall& call, const SessionParts& session)
      : MethodRunner(session.model->bodies()[call.body()], 0, session), call_(call), given_(call.sizes()->size()) {}

  // Gives it the caller's sizes, and the inputs from `first` on where they lie.
  Status enter(const StepContext& context, size_t first) {
    for (uint32_t i = 0; i < given_.size(); ++i) given_[i] = context.sizes[call_.sizes()->Get(i)];
    set_caller_sizes(given_);
    const std::span<const TensorView> lent = context.inputs.last(method().inputs().size() - first);
    for (size_t i = 0; i < lent.size(); ++i) XG_TRY(lend_input(first + i, lent[i]));
    return {};
  }

  Status run_once() { return run(false, {}).status; }

 private:
  const fb::BodyCall& call_;
  Sizes given_;
};

class BranchStep final : public ResultHolder {
 public:
  BranchStep(const fb::Branch& branch, const SessionParts& session)
      : bodies_{{*branch.if_true(), session}, {*branch.if_false(), session}} {}

  Status start() {
    const Method& first = bodies_[0].method();
    const Method& second = bodies_[1].method();
    XG_TRY(invalid_unless(first.inputs().size() == second.inputs().size() &&
                              std::ranges::equal(first.outputs(), second.outputs(), is_alike),
                          "its bodies do not take and give the same"));
    for (const PortInfo& output : first.outputs()) add_result(output.dtype, output.axes.size());
    XG_TRY(bodies_[0].make_steps());
    return bodies_[1].make_steps();
  }

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(check_operands(context));
    XG_TRY(expect(
        context,
        context.inputs.size() == 1 + bodies_[0].method().inputs().size() && is_single(context.inputs[0], DType::kBool),
        "a branch takes a bool, and the inputs of its bodies"));
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    const int taken = is_true(context.inputs[0]) ? 0 : 1;
    BodyRunner& body = bodies_[taken];
    XG_TRY(body.enter(context, 0));
    XG_TRY(body.run_once());
    for (size_t i = 0; i < results().size(); ++i) {
      XG_ASSIGN(result(i), body.output(i));
    }
    write_shapes(context, taken);
    return {};
  }

 private:
  BodyRunner bodies_[2];
};

class LoopStep final : public ResultHolder {
 public:
  LoopStep(const fb::Loop& loop, const SessionParts& session)
      : body_(*loop.body(), session), carried_(loop.carried()) {}

  Status start() {
    const std::span<const PortInfo> inputs = body_.method().inputs();
    const std::span<const PortInfo> outputs = body_.method().outputs();
    XG_TRY(invalid_unless(carried_ < inputs.size() && carried_ < outputs.size() &&
                              is_alike(outputs[0], {.dtype = DType::kBool}) &&
                              std::ranges::equal(inputs.subspan(1, carried_), outputs.subspan(1, carried_), is_alike),
                          "its body does not give a bool, and what it carries"));
    for (size_t i = 1; i < outputs.size(); ++i) {
      const size_t rank = outputs[i].axes.size() + (i > carried_ ? 1 : 0);
      XG_TRY(unsupported_unless(rank <= kMaxRank, "its rows have too many axes"));
      add_result(outputs[i].dtype, rank);
    }
    rows_.resize(results().size() - carried_);
    return body_.make_steps();
  }

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(check_operands(context));
    XG_TRY(expect(context,
                  context.inputs.size() == 1 + body_.method().inputs().size() &&
                      is_single(context.inputs[0], DType::kI64) && is_single(context.inputs[1], DType::kBool),
                  "a loop takes an int64, a bool, and the other inputs of its body"));
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    XG_TRY(body_.enter(context, 1 + carried_));
    for (size_t i = 0; i < carried_; ++i) XG_TRY(carry(i, context.inputs[2 + i]));
    for (size_t i = 0; i < rows_.size(); ++i) {
      rows_[i].begin_call();
      result(carried_ + i).sizes = {};
    }
    int64_t count = 0;
    for (bool goes_on = is_true(context.inputs[1]); goes_on && count < *context.inputs[0].as<const int64_t>();
         ++count) {
      XG_ASSIGN(goes_on, iterate(count));
    }
    write_shapes(context, count);
    return {};
  }

 private:
  // The value is kept as the body's input.
  Status carry(size_t index, const TensorView& value) {
    XG_TRY(body_.set_input(1 + index, value.dtype, value.shape(), dense_bytes(value)));
    result(index) = value;
    result(index).data = body_.input_address(1 + index);
    return {};
  }

  Status append(size_t index, const TensorView& row) {
    TensorView& stack = result(carried_ + index);
    const int64_t count = stack.sizes[0]++;
    if (count == 0) std::copy_n(row.sizes.begin(), row.rank, stack.sizes.begin() + 1);
    if (!same(stack.shape().subspan(1), row.shape())) {
      return failure(Code::kInvalidArgument, "iteration ", count, " gives a row of shape ", row.shape(),
                     ", and the first one of shape ", stack.shape().subspan(1));
    }
    const Bytes bytes = dense_bytes(row);
    const uint64_t held = static_cast<uint64_t>(count) * bytes.size();
    XG_TRY(rows_[index].reserve(held + bytes.size(), held));
    stack.data = rows_[index].data();
    if (!bytes.empty()) std::memcpy(stack.data + held, bytes.data(), bytes.size());
    return {};
  }

  Result<bool> iterate(int64_t count) {
    XG_TRY(body_.set_input(0, DType::kI64, {}, std::as_bytes(std::span(&count, 1))));
    XG_TRY(body_.run_once());
    for (size_t i = 0; i < results().size(); ++i) {
      XG_ASSIGN(const TensorView output, body_.output(1 + i));
      XG_TRY(i < carried_ ? carry(i, output) : append(i - carried_, output));
    }
    XG_ASSIGN(const TensorView goes_on, body_.output(0));
    return is_true(goes_on);
  }

  BodyRunner body_;
  size_t carried_;
  std::vector<GrowingBlock> rows_;
};

template <typename Kind, typename Table>
Result<std::unique_ptr<Step>> started(const Table& table, const SessionParts& session) {
  auto step = std::make_unique<Kind>(table, session);
  XG_TRY(step->start());
  return std::unique_ptr<Step>(std::move(step));
}

}  // namespace

Result<std::unique_ptr<Step>> make_branch(const fb::Branch& branch, const SessionParts& session) {
  return started<BranchStep>(branch, session);
}

Result<std::unique_ptr<Step>> make_loop(const fb::Loop& loop, const SessionParts& session) {
  return started<LoopStep>(loop, session);
}

}  // namespace xg::runtime
