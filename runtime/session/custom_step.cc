#include "base/checked.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/session/control_steps.h"
#include "runtime/session/held_results.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

class CustomStep final : public ResultHolder {
 public:
  CustomStep(const fb::Custom& table, const xnng_custom_operator& functions)
      : name_(table.name()->string_view()),
        functions_(functions),
        inputs_(table.arguments()->size()),
        outputs_(table.dtypes()->size()),
        memory_(outputs_.size()) {
    for (const flatbuffers::String* argument : *table.arguments()) names_.push_back(argument->c_str());
    for (uint32_t i = 0; i < outputs_.size(); ++i)
      add_result(static_cast<DType>(table.dtypes()->Get(i)), table.ranks()->Get(i));
  }

  Result<size_t> resize(const StepContext& context) override {
    XG_TRY(check_operands(context));
    XG_TRY(expect_counts(context, inputs_.size(), inputs_.size()));
    return size_t{0};
  }

  Status run(const StepContext& context) override {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const TensorView& view = context.inputs[i];
      inputs_[i] = {static_cast<xnng_dtype>(view.dtype), view.shape().size(), view.sizes.data(), view.data,
                    dense_bytes(view).size()};
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      TensorView& view = result(i);
      view.sizes.fill(-1);
      outputs_[i] = {static_cast<xnng_dtype>(view.dtype), view.shape().size(), view.sizes.data(), nullptr, 0};
    }
    XG_TRY(call(functions_.shapes));
    for (size_t i = 0; i < outputs_.size(); ++i) XG_TRY(allocate(i));
    XG_TRY(call(functions_.run));
    write_shapes(context, 0);
    return {};
  }

 private:
  Status call(xnng_custom_function function) {
    const xnng_custom_call call = {inputs_.size(),  inputs_.data(),  names_.data(),
                                   outputs_.size(), outputs_.data(), functions_.user_data};
    const char* error = function(&call);
    return error == nullptr ? Status() : failure(Code::kInvalidArgument, printable(name_), ": ", error);
  }

  Status allocate(size_t index) {
    TensorView& view = result(index);
    if (checked_product(view.shape()).value_or(INT64_MAX) > kMaxTensorBytes) {
      return failure(Code::kInvalidArgument, "the shape rule of ", printable(name_), " leaves result ", index,
                     " with the shape ", view.shape());
    }
    memory_[index].begin_call();
    XG_TRY(memory_[index].reserve(dense_bytes(view).size()));
    outputs_[index].data = view.data = memory_[index].data();
    outputs_[index].bytes = dense_bytes(view).size();
    return {};
  }

  std::string_view name_;
  const xnng_custom_operator& functions_;
  std::vector<const char*> names_;
  std::vector<xnng_tensor> inputs_;
  std::vector<xnng_custom_result> outputs_;
  std::vector<GrowingBlock> memory_;
};

}  // namespace

Result<std::unique_ptr<Step>> make_custom(const fb::Custom& custom, const Model& model) {
  XG_TRY(invalid_unless(custom.dtypes()->size() == custom.ranks()->size(),
                        "its results' dtypes and ranks do not pair up"));
  for (uint32_t i = 0; i < custom.ranks()->size(); ++i) {
    XG_TRY(invalid_unless(
        custom.ranks()->Get(i) <= kMaxRank && static_cast<fb::DType>(custom.dtypes()->Get(i)) <= fb::DType::MAX,
        "a result's dtype or rank is unknown"));
  }
  XG_ASSIGN(const xnng_custom_operator* functions, model.find_custom_operator(custom.name()->string_view()));
  return std::unique_ptr<Step>(std::make_unique<CustomStep>(custom, *functions));
}

}  // namespace xg::runtime
