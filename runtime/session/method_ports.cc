// A MethodRunner's inputs and outputs.

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "runtime/model/operands.h"
#include "runtime/session/method_runner.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {
namespace {

Status check_index(std::string_view noun, size_t index, size_t count) {
  if (index < count) return {};
  return failure(Code::kInvalidArgument, "there is no ", noun, " ", index, ": the model has ", count);
}

}  // namespace

Result<std::span<std::byte>> MethodRunner::input_buffer(size_t index, std::span<const int64_t> shape) {
  XG_ASSIGN(const uint64_t bytes, input_bytes(index, shape));
  Pages previous;
  XG_ASSIGN(std::byte * data, shape_input(index, shape, bytes, previous));
  return std::span(data, static_cast<size_t>(bytes));
}

Status MethodRunner::check_input_dtype(size_t index, DType dtype) const {
  XG_TRY(check_index("input", index, inputs_.size()));
  const PortInfo& input = method_.inputs()[index];
  if (dtype == input.dtype) return {};
  return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" is ", name_of(dtype), ", but must be ",
                 name_of(input.dtype));
}

Status MethodRunner::lend_input(size_t index, const TensorView& view) {
  XG_TRY(check_input_dtype(index, view.dtype));
  XG_TRY(check_input_shape(method_.inputs()[index], view.shape()));
  place_input(index, view.shape(), view.data);
  return {};
}

void MethodRunner::set_caller_sizes(const Sizes& sizes) {
  is_sized_ = is_sized_ && sizes == caller_sizes_;
  caller_sizes_ = sizes;
}

Status MethodRunner::set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data) {
  XG_TRY(check_input_dtype(index, dtype));
  const PortInfo& input = method_.inputs()[index];
  XG_ASSIGN(const uint64_t bytes, input_bytes(index, shape));
  if (data.size() != bytes) {
    return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has ", data.size(),
                   " bytes, but shape ", shape, " needs ", bytes);
  }
  if (!data.empty() && data.data() == carried_[index].data() && std::ranges::equal(shape, shapes_[index])) {
    skip_copy(index, true);
    return {};
  }
  Pages previous;  // `data` may lie in it.
  XG_ASSIGN(std::byte * buffer, shape_input(index, shape, bytes, previous));
  if (!data.empty()) std::memmove(buffer, data.data(), data.size());
  return {};
}

Result<uint64_t> MethodRunner::input_bytes(size_t index, std::span<const int64_t> shape) const {
  XG_TRY(check_index("input", index, inputs_.size()));
  const PortInfo& input = method_.inputs()[index];
  XG_TRY(check_input_shape(input, shape));
  const auto width = static_cast<int64_t>(size_of(input.dtype));
  const int64_t elements = checked_product(shape).value_or(INT64_MAX);
  if (elements <= kMaxTensorBytes / width) return static_cast<uint64_t>(elements * width);
  return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" has shape ", shape,
                 ", past the limit of ", format_bytes(kMaxTensorBytes));
}

Result<std::byte*> MethodRunner::shape_input(size_t index, std::span<const int64_t> shape, uint64_t bytes,
                                             Pages& previous) {
  if (!inputs_[index].suits(bytes)) {
    XG_ASSIGN(Pages pages, Pages::allocate(bytes, PageSize::kHuge));
    previous = std::exchange(inputs_[index], std::move(pages));
  }
  place_input(index, shape, inputs_[index].data());
  skip_copy(index, false);
  return inputs_[index].data();
}

void MethodRunner::place_input(size_t index, std::span<const int64_t> shape, std::byte* address) {
  if (!is_given_[index] || !std::equal(shape.begin(), shape.end(), shapes_[index].begin())) {
    shapes_[index].assign(shape.begin(), shape.end());
    is_given_[index] = true;
    is_sized_ = false;
  }
  if (std::exchange(input_addresses_[index], address) != address) has_moved_inputs_ = true;
}

void MethodRunner::skip_copy(size_t input, bool skips) {
  for (const CarriedInput& carried : method_.carried_inputs()) {
    if (carried.input == input) is_skipped_[carried.step] = skips;
  }
}

Result<TensorView> MethodRunner::output(size_t index) const {
  XG_TRY(check_index("output", index, method_.outputs().size()));
  if (!has_outputs_)
    return failure(Code::kInvalidArgument, "there are no outputs: the last run failed, or there was none");
  const fb::Port& port = *method_.table().outputs()->Get(static_cast<uint32_t>(index));
  std::array<int64_t, kMaxRank> shape{};
  std::transform(port.shape()->begin(), port.shape()->end(), shape.begin(),
                 [&](uint32_t size) { return sized_.sizes()[size]; });
  TensorView view = dense_view(method_.outputs()[index].dtype, std::span(shape).first(port.shape()->size()));
  view.data = address(port.buffer());
  return view;
}

}  // namespace xg::runtime
