#include "runtime/session/method_runner.h"

#include <algorithm>
#include <utility>

#include "runtime/kernels/kernels.h"
#include "runtime/model/operands.h"
#include "runtime/parts.h"
#include "runtime/session/control_steps.h"
#include "runtime/session/held_results.h"
#include "schema/program/file_header.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

#ifdef XG_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace xg::runtime {
namespace {

double seconds(std::chrono::steady_clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

// Counts what is broadcast once.
double distinct_elements(const TensorView& view) {
  double count = view.elements() == 0 ? 0 : 1;
  for (int axis = 0; axis < view.rank; ++axis)
    count *= view.strides[axis] == 0 ? 1 : static_cast<double>(view.sizes[axis]);
  return count;
}

}  // namespace

MethodRunner::MethodRunner(const Method& method, size_t index, const SessionParts& session)
    : method_(method),
      index_(index),
      session_(session),
      sized_(method, session.most_elements),
      blocks_(sized_.block_count()),
      locations_(method.table().buffers()->size()),
      inputs_(method.inputs().size()),
      input_addresses_(inputs_.size()),
      carried_(inputs_.size()),
      is_skipped_(method.table().steps()->size()),
      input_of_buffer_(method.table().buffers()->size()),
      shapes_(inputs_.size()),
      is_given_(inputs_.size()) {
  for (uint32_t i = 0; i < inputs_.size(); ++i) input_of_buffer_[method.table().inputs()->Get(i)->buffer()] = i;
}

Status MethodRunner::make_steps() {
  is_sized_ = false;
  return sized_.make_steps([&](uint32_t index) { return make_step(index); }, session_.pool.get());
}

Result<std::unique_ptr<Step>> MethodRunner::make_step(uint32_t index) {
  const auto& steps = *method_.table().steps();
  const fb::Step& step = *steps[index];
  if (const Delegate* delegate = method_.delegates()[index].get()) return session_.make_delegate(*delegate);
  if constexpr (is_built("Branch") || is_built("Loop") || is_built("Custom")) {
    if (const fb::Branch* branch = step.work_as_Branch()) return make_branch(*branch, session_);
    if (const fb::Loop* loop = step.work_as_Loop()) return make_loop(*loop, session_);
    if (const fb::Custom* custom = step.work_as_Custom()) return make_custom(*custom, *session_.model);
  }
  const fb::ResultOf* result = step.work_as_ResultOf();
  if (result == nullptr) return make_kernel(step);
  XG_TRY(invalid_unless(result->step() < index && holds_results(*steps[result->step()]), "no earlier step holds it"));
  return make_result_of(static_cast<const ResultHolder&>(*sized_.slots()[result->step()].step), result->index());
}

Status MethodRunner::resize() {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!is_given_[i])
      return failure(Code::kInvalidArgument, "input \"", printable(method_.inputs()[i].name), "\" has not been set");
  }
  ++resize_count_;
  XG_TRY(sized_.resize(shapes_, caller_sizes_));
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
  is_sized_ = has_moved_inputs_ = true;
  return {};
}

std::byte* MethodRunner::address(uint32_t buffer) const {
  switch (method_.table().buffers()->Get(buffer)->kind()) {
    case fb::BufferKind::Constant:
      return const_cast<std::byte*>(method_.contents(buffer).data());  // Never written.
    case fb::BufferKind::State:
      return session_.state.address(index_, buffer);
    case fb::BufferKind::Input:
      return input_addresses_[input_of_buffer_[buffer]];
    default:
      if (const CarriedInput* carried = method_.carried_in(buffer)) return carried_[carried->input].data();
      if (method_.is_late_buffer(buffer)) return blocks_[sized_.arena_offset(buffer)].data();
      return arena_.data() + sized_.arena_offset(buffer);
  }
}

void MethodRunner::locate_operands() {
  if (!is_sized_) return;
  for (uint32_t i = 0; i < locations_.size(); ++i) locations_[i] = {address(i), method_.paged(i)};
  for (uint32_t i = 0; i < sized_.slots().size(); ++i) {
    if (!sized_.slots()[i].is_late) locate_operands(i);
  }
  has_moved_inputs_ = false;
}

void MethodRunner::locate_operands(uint32_t index) {
  SizedMethod::Slot& slot = sized_.slots()[index];
  slot.context.scratch =
      slot.is_late ? blocks_[SizedMethod::kScratchBlock].data() : arena_.data() + slot.scratch_offset;
  for (size_t i = 0; i < slot.views.size(); ++i) {
    TensorView& view = slot.views[i];
    const auto [data, paged] = locations_[slot.places[i].buffer];
    view.data = data + (view.elements() == 0 ? 0 : sized_.sizes()[slot.places[i].offset]) * size_of(view.dtype);
    view.paged = paged;
  }
}

MethodRunner::Outcome MethodRunner::run(bool profiles, const StepObserver& observer) {
  const Clock::time_point call_start = profiles ? Clock::now() : Clock::time_point();
  if (!is_sized_) {
    if (Status status = resize(); !status.ok()) return {std::move(status)};
  }
  if (has_moved_inputs_) locate_operands();
  for (GrowingBlock& block : blocks_) block.begin_call();
  const std::span<const SizedMethod::Slot> slots = sized_.slots();
  if (profiles) profile_.resize(slots.size());
  bool changed_state = false;
  // The flag is also read where there is no step, so that any loop can be cancelled.
  for (uint32_t i = 0; i < std::max<size_t>(slots.size(), 1); ++i) {
    if (session_.is_cancelled.load(std::memory_order_relaxed))
      return {failure(Code::kCancelled, "the run was cancelled"), changed_state};
    if (slots.empty()) break;
    const Clock::time_point start = profiles ? Clock::now() : Clock::time_point();
    const Status status =
        slots[i].is_late || slots[i].measures ? run_dynamic_step(i, observer != nullptr) : run_step(i);
    if (profiles && status.ok()) record(i, call_start, start);
    if (!status.ok()) {
      // A scatter checks its indices before it writes.
      const bool is_scatter = method_.table().steps()->Get(i)->work_type() == fb::Work::Scatter;
      return {status.within(describe_step(method_.table(), i)),
              changed_state || (slots[i].writes_state && !is_scatter)};
    }
    changed_state = changed_state || (slots[i].writes_state && !slots[i].is_idle && !slots[i].is_vacant);
    if (observer) observer(i, slots[i].context);
  }
  Status status = blocks_.empty() ? Status() : finish_late_outputs();
  has_outputs_ = status.ok();
  return {std::move(status), changed_state};
}

Status MethodRunner::reserve_late_buffers(uint32_t index) {
  for (const uint32_t buffer : sized_.late_births(index)) {
    XG_ASSIGN(const uint64_t bytes, sized_.measure_late_buffer(buffer));
    GrowingBlock& block = blocks_[sized_.arena_offset(buffer)];
    XG_TRY(block.reserve(bytes));
    locations_[buffer].data = block.data();
  }
  return {};
}

Status MethodRunner::run_dynamic_step(uint32_t index, bool is_observed) {
  SizedMethod::Slot& slot = sized_.slots()[index];
  if (slot.is_late) {
    XG_TRY(reserve_late_buffers(index));
    slot.is_vacant = !is_observed && sized_.is_vacant(index);
    if (slot.is_vacant) return {};
    XG_TRY(sized_.resize_late_step(index));
    XG_TRY(blocks_[SizedMethod::kScratchBlock].reserve(slot.scratch_bytes));
    locate_operands(index);
  }
  if (!slot.measures) return run_step(index);
  return sized_.measure(index, slot.views[0].as<const int64_t>(), slot.views[0].strides[0]);
}

Status MethodRunner::finish_late_outputs() {
  for (const fb::Port* output : *method_.table().outputs())
    XG_TRY(check_port_fills_buffer(method_.table(), *output, sized_.sizes()));
  return reserve_late_buffers(method_.table().steps()->size());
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

void MethodRunner::record(uint32_t index, Clock::time_point call_start, Clock::time_point start) {
  StepProfile& entry = profile_[index] = {seconds(start - call_start), seconds(Clock::now() - start)};
  const SizedMethod::Slot& slot = sized_.slots()[index];
  entry.fast_path = slot.step->fast_path();
  if (slot.is_idle || slot.is_vacant) return;
  entry.operations = slot.step->operations();
  entry.bytes = entry.weight_bytes = static_cast<double>(slot.step->weight_bytes());
  for (size_t i = 0; i < slot.views.size(); ++i) {
    const double elements =
        std::min(distinct_elements(slot.views[i]), static_cast<double>(slot.step->most_touched(slot.context, i)));
    entry.bytes += elements * static_cast<double>(size_of(slot.views[i].dtype));
  }
}

}  // namespace xg::runtime
