#include "runtime/session/method_runner.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "runtime/model/operands.h"
#include "schema/program/file_header.h"
#include "schema/program/program_generated.h"

#ifdef XG_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace xg::runtime {
namespace {

double seconds(std::chrono::steady_clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

// The bytes that an operand covers, counting what is broadcast once.
double distinct_bytes(const TensorView& view) {
  auto bytes = static_cast<double>(view.elements() == 0 ? 0 : size_of(view.dtype));
  for (int axis = 0; axis < view.rank; ++axis)
    bytes *= view.strides[axis] == 0 ? 1 : static_cast<double>(view.sizes[axis]);
  return bytes;
}

Status check_index(std::string_view noun, size_t index, size_t count) {
  if (index < count) return {};
  return failure(Code::kInvalidArgument, "there is no ", noun, " ", index, ": the model has ", count);
}

}  // namespace

MethodRunner::MethodRunner(const Method& method, size_t index, const SharedState& state)
    : method_(method),
      index_(index),
      state_(state),
      sized_(method),
      inputs_(method.inputs().size()),
      carried_(inputs_.size()),
      is_skipped_(method.table().steps()->size()),
      input_of_buffer_(method.table().buffers()->size()),
      shapes_(inputs_.size()),
      is_given_(inputs_.size()) {
  for (uint32_t i = 0; i < inputs_.size(); ++i) input_of_buffer_[method.table().inputs()->Get(i)->buffer()] = i;
}

Status MethodRunner::make_steps(const SizedMethod::DelegateMaker& make_delegate, ThreadPool& pool) {
  is_sized_ = false;
  return sized_.make_steps(make_delegate, &pool);
}

Result<std::span<std::byte>> MethodRunner::input_buffer(size_t index, std::span<const int64_t> shape) {
  XG_ASSIGN(const uint64_t bytes, input_bytes(index, shape));
  Pages previous;
  XG_ASSIGN(std::byte * data, shape_input(index, shape, bytes, previous));
  return std::span(data, static_cast<size_t>(bytes));
}

Status MethodRunner::set_input(size_t index, DType dtype, std::span<const int64_t> shape, Bytes data) {
  XG_TRY(check_index("input", index, inputs_.size()));
  const PortInfo& input = method_.inputs()[index];
  if (dtype != input.dtype) {
    return failure(Code::kInvalidArgument, "input \"", printable(input.name), "\" is ", name_of(dtype),
                   ", but must be ", name_of(input.dtype));
  }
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
  if (!is_given_[index] || !std::equal(shape.begin(), shape.end(), shapes_[index].begin())) {
    shapes_[index].assign(shape.begin(), shape.end());
    is_given_[index] = true;
    is_sized_ = false;
  }
  skip_copy(index, false);
  return inputs_[index].data();
}

void MethodRunner::skip_copy(size_t input, bool skips) {
  for (const CarriedInput& carried : method_.carried_inputs()) {
    if (carried.input == input) is_skipped_[carried.step] = skips;
  }
}

Status MethodRunner::resize() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!is_given_[i])
      return failure(Code::kInvalidArgument, "input \"", printable(method_.inputs()[i].name), "\" has not been set");
  }
  ++resize_count_;
  XG_TRY(sized_.resize(shapes_));
  for (const CarriedInput& carried : method_.carried_inputs()) {
    const uint64_t bytes = sized_.buffer_bytes(carried.output_buffer);
    if (carried_[carried.input].suits(bytes)) continue;
    XG_ASSIGN(carried_[carried.input], Pages::allocate(bytes, PageSize::kHuge));
  }
  if (!arena_.suits(sized_.arena_bytes())) {
    // Small pages that are not touched cost nothing, so a small arena gets room to grow.
    constexpr uint64_t kSmallArena = uint64_t{1} << 20;
    arena_ = {};
    XG_ASSIGN(arena_, Pages::allocate(std::max(sized_.arena_bytes(), kSmallArena), PageSize::kHuge));
  }
  is_sized_ = true;
  locate_operands();
  return {};
}

std::byte* MethodRunner::address(uint32_t buffer) const {
  switch (method_.table().buffers()->Get(buffer)->kind()) {
    case fb::BufferKind::Constant:
      return const_cast<std::byte*>(method_.contents(buffer).data());  // Never written.
    case fb::BufferKind::State:
      return state_.address(index_, buffer);
    case fb::BufferKind::Input:
      return inputs_[input_of_buffer_[buffer]].data();
    default:
      if (const CarriedInput* carried = method_.carried_in(buffer)) return carried_[carried->input].data();
      return arena_.data() + sized_.arena_offset(buffer);
  }
}

void MethodRunner::locate_operands() {
  if (!is_sized_) return;
  auto step = method_.table().steps()->begin();
  for (SizedMethod::Slot& slot : sized_.slots()) {
    slot.context.scratch = arena_.data() + slot.scratch_offset;
    auto view = slot.views.begin();
    for (const auto* operands : {step->inputs(), step->outputs()}) {
      for (const fb::Operand* operand : *operands) {
        const int64_t offset = view->elements() == 0 ? 0 : sized_.sizes()[operand->offset()];
        view->data = address(operand->buffer()) + offset * size_of(view->dtype);
        view->paged = method_.paged(operand->buffer());
        ++view;
      }
    }
    ++step;
  }
}

MethodRunner::Outcome MethodRunner::run(bool profiles, const StepObserver& observer,
                                        const std::atomic<bool>& is_cancelled) {
  const Clock::time_point start = profiles ? Clock::now() : Clock::time_point();
  if (!is_sized_) {
    if (Status status = resize(); !status.ok()) return {std::move(status)};
  }
  const std::span<const SizedMethod::Slot> slots = sized_.slots();
  if (profiles) profile_.resize(slots.size());
  bool changed_state = false;
  for (uint32_t i = 0; i < slots.size(); ++i) {
    if (is_cancelled.load(std::memory_order_relaxed))
      return {failure(Code::kCancelled, "the run was cancelled"), changed_state};
    const Status status = profiles ? run_timed(i, start) : run_step(i);
    if (!status.ok()) {
      // A scatter checks its indices before it writes.
      const bool is_scatter = method_.table().steps()->Get(i)->work_type() == fb::Work::Scatter;
      return {status.within(describe_step(method_.table(), i)),
              changed_state || (slots[i].writes_state && !is_scatter)};
    }
    changed_state = changed_state || (slots[i].writes_state && !slots[i].is_idle);
    if (observer) observer(i, slots[i].context);
  }
  has_outputs_ = true;
  return {{}, changed_state};
}

Status MethodRunner::run_step(uint32_t index) {
  const SizedMethod::Slot& slot = sized_.slots()[index];
  if (slot.is_idle || is_skipped_[index]) return {};
#ifdef XG_ADDRESS_SANITIZER
  // To the sanitizer the arena is one block, so it would not see a step run into a neighbour.
  const auto mark_all = [&](auto mark) {
    for (const Pages& input : inputs_) mark(input.data(), input.capacity());
    mark(arena_.data(), arena_.capacity());
  };
  mark_all(__asan_poison_memory_region);
  __asan_unpoison_memory_region(slot.context.scratch, slot.scratch_bytes + kSpareBytes);
  const fb::Step& step = *method_.table().steps()->Get(index);
  for (const auto* operands : {step.inputs(), step.outputs()}) {
    for (const fb::Operand* operand : *operands) {
      const uint64_t bytes = sized_.buffer_bytes(operand->buffer());
      const bool is_ours = method_.table().buffers()->Get(operand->buffer())->kind() != fb::BufferKind::Constant;
      if (is_ours && bytes > 0) __asan_unpoison_memory_region(address(operand->buffer()), bytes + kSpareBytes);
    }
  }
  Status status = slot.step->run(slot.context);
  mark_all(__asan_unpoison_memory_region);
  return status;
#else
  return slot.step->run(slot.context);
#endif
}

Status MethodRunner::run_timed(uint32_t index, Clock::time_point call_start) {
  const SizedMethod::Slot& slot = sized_.slots()[index];
  const Clock::time_point start = Clock::now();
  Status status = run_step(index);
  const Clock::time_point end = Clock::now();
  auto bytes = static_cast<double>(slot.step->weight_bytes());
  for (const TensorView& view : slot.views) bytes += distinct_bytes(view);
  profile_[index] = {seconds(start - call_start), seconds(end - start), slot.step->operations(), bytes,
                     slot.step->fast_path()};
  return status;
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
