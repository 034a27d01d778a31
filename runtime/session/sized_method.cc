#include "runtime/session/sized_method.h"

#include <algorithm>

#include "runtime/kernels/kernels.h"
#include "runtime/memory_plan.h"
#include "runtime/model/operands.h"
#include "runtime/thread_pool.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

SizedMethod::SizedMethod(const Method& method) : method_(method), offsets_(method.table().buffers()->size()) {
  constexpr uint32_t kNever = UINT32_MAX;
  const fb::Method& table = method.table();
  std::vector<uint32_t> first(offsets_.size(), kNever);
  std::vector<uint32_t> last(offsets_.size(), kNever);
  size_t operand_count = 0;
  for (uint32_t step = 0; step < table.steps()->size(); ++step) {
    for (const auto* operands : {table.steps()->Get(step)->inputs(), table.steps()->Get(step)->outputs()}) {
      operand_count += operands->size();
      for (const fb::Operand* operand : *operands) {
        first[operand->buffer()] = std::min(first[operand->buffer()], step);
        last[operand->buffer()] = step;
      }
    }
  }
  views_.resize(operand_count);
  for (uint32_t i = 0; i < offsets_.size(); ++i) {
    const fb::BufferKind kind = table.buffers()->Get(i)->kind();
    if (kind == fb::BufferKind::Output && method.carried_in(i) == nullptr) {
      births_.push_back({std::min(first[i], table.steps()->size()), i});
    }
    if (kind != fb::BufferKind::Scratch || first[i] == kNever) continue;
    births_.push_back({first[i], i});
    deaths_.push_back({last[i], i});
  }
  const auto by_step = [](Event a, Event b) { return std::pair(a.step, a.buffer) < std::pair(b.step, b.buffer); };
  std::sort(births_.begin(), births_.end(), by_step);
  std::sort(deaths_.begin(), deaths_.end(), by_step);
}

Status SizedMethod::make_steps(const DelegateMaker& make_delegate, ThreadPool* pool) {
  const fb::Method& table = method_.table();
  slots_.clear();
  slots_.reserve(table.steps()->size());
  for (std::span<TensorView> rest = views_; const fb::Step* step : *table.steps()) {
    const auto index = static_cast<uint32_t>(slots_.size());
    const Delegate* delegate = method_.delegates()[index].get();
    Result<std::unique_ptr<Step>> made = delegate != nullptr ? make_delegate(*delegate) : make_kernel(*step);
    if (!made.ok()) return made.status().within(describe_step(table, index));
    const std::span<TensorView> views = rest.first(step->inputs()->size() + step->outputs()->size());
    rest = rest.subspan(views.size());
    const auto is_state = [&](const fb::Operand* output) {
      return table.buffers()->Get(output->buffer())->kind() == fb::BufferKind::State;
    };
    slots_.push_back({.step = std::move(*made),
                      .context = {.inputs = views.first(step->inputs()->size()),
                                  .outputs = views.last(step->outputs()->size()),
                                  .pool = pool,
                                  .threads = pool != nullptr ? pool->threads() : 1},
                      .views = views,
                      .writes_state = std::any_of(step->outputs()->begin(), step->outputs()->end(), is_state)});
  }
  return {};
}

Status SizedMethod::resize(std::span<const Sizes> shapes) {
  XG_TRY(bind_sizes(method_.table(), method_.inputs(), shapes, sizes_));
  XG_TRY(measure_buffers(method_.table(), sizes_, buffer_bytes_));
  for (uint32_t i = 0; i < slots_.size(); ++i) {
    if (const Status status = resize_step(i); !status.ok()) return status.within(describe_step(method_.table(), i));
  }
  return plan_arena();
}

Status SizedMethod::resize_step(uint32_t index) {
  Slot& slot = slots_[index];
  XG_TRY(resolve_operands(method_.table(), *method_.table().steps()->Get(index), sizes_, slot.views));
  const auto& inputs = *method_.table().steps()->Get(index)->inputs();
  for (uint32_t i = 0; i < inputs.size(); ++i)
    slot.views[i].is_state |= method_.carried_in(inputs[i]->buffer()) != nullptr;
  slot.context.sizes = sizes_;
  slot.context.scratch = nullptr;
  XG_ASSIGN(slot.scratch_bytes, slot.step->resize(slot.context));
  const std::span<const TensorView> outputs = slot.context.outputs;
  slot.is_idle = !outputs.empty() && std::all_of(outputs.begin(), outputs.end(),
                                                 [](const TensorView& view) { return view.elements() == 0; });
  return check_memory_limit("its scratch memory", slot.scratch_bytes);
}

// By liveness.
Status SizedMethod::plan_arena() {
  MemoryPlan layout;
  auto birth = births_.begin();
  auto death = deaths_.begin();
  for (uint32_t step = 0; step <= slots_.size(); ++step) {
    for (; birth != births_.end() && birth->step == step; ++birth) {
      offsets_[birth->buffer] = layout.place(buffer_bytes_[birth->buffer]);
    }
    if (step < slots_.size()) {
      slots_[step].scratch_offset = layout.place(slots_[step].scratch_bytes);
      layout.free(slots_[step].scratch_offset, slots_[step].scratch_bytes);
    }
    for (; death != deaths_.end() && death->step == step; ++death) {
      layout.free(offsets_[death->buffer], buffer_bytes_[death->buffer]);
    }
    if (const Status status = check_memory_limit("the arena", layout.size()); !status.ok()) {
      return step < slots_.size() ? status.within(describe_step(method_.table(), step)) : status;
    }
  }
  arena_bytes_ = layout.size();
  return {};
}

}  // namespace xg::runtime
