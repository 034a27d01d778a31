#include "runtime/session/sized_method.h"

#include <algorithm>

#include "runtime/kernels/support/operands.h"
#include "runtime/memory_plan.h"
#include "runtime/model/operands.h"
#include "runtime/session/held_results.h"
#include "runtime/thread_pool.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {
namespace {

std::vector<uint32_t> extent_of(const fb::Step& step) {
  const auto* operands = step.work_type() == fb::Work::Check ? step.inputs() : step.outputs();
  // A scatter into nothing must fail if it has an index.
  if (operands->size() != 1 || step.work_type() == fb::Work::Scatter || holds_results(step)) return {};
  return {operands->Get(0)->shape()->begin(), operands->Get(0)->shape()->end()};
}

}  // namespace

SizedMethod::SizedMethod(const Method& method, int64_t most_elements)
    : method_(method),
      most_elements_(most_elements),
      table_(method.table(), method.late()),
      offsets_(method.table().buffers()->size()) {
  constexpr uint32_t kNever = UINT32_MAX;
  const fb::Method& table = method.table();
  std::vector<uint32_t> first(offsets_.size(), kNever);
  std::vector<uint32_t> last(offsets_.size(), kNever);
  for (uint32_t step = 0; step < table.steps()->size(); ++step) {
    for (const auto* operands : {table.steps()->Get(step)->inputs(), table.steps()->Get(step)->outputs()}) {
      for (const fb::Operand* operand : *operands) {
        first[operand->buffer()] = std::min(first[operand->buffer()], step);
        last[operand->buffer()] = step;
        places_.push_back({operand->buffer(), operand->offset()});
      }
    }
  }
  views_.resize(places_.size());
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
  if (!method.late().empty()) assign_blocks();
}

// The block that was freed last is the likeliest to be in the cache.
void SizedMethod::assign_blocks() {
  late_steps_.resize(method_.table().steps()->size() + 1);
  for (uint32_t i = 0; i + 1 < late_steps_.size(); ++i) {
    if (method_.late().is_late_step(i)) late_steps_[i].extent = extent_of(*method_.table().steps()->Get(i));
  }
  block_count_ = kScratchBlock + 1;
  const auto is_late = [&](Event event) { return method_.is_late_buffer(event.buffer); };
  std::vector<uint64_t> free;
  auto death = deaths_.begin();
  for (const Event birth : births_) {
    for (; death != deaths_.end() && death->step < birth.step; ++death) {
      if (is_late(*death)) free.push_back(offsets_[death->buffer]);
    }
    if (!is_late(birth)) continue;
    if (free.empty()) free.push_back(block_count_++);
    offsets_[birth.buffer] = free.back();
    free.pop_back();
    late_steps_[birth.step].births.push_back(birth.buffer);
  }
  std::erase_if(births_, is_late);
  std::erase_if(deaths_, is_late);
}

Status SizedMethod::make_steps(const StepMaker& make_step, ThreadPool* pool) {
  const fb::Method& table = method_.table();
  slots_.clear();
  slots_.reserve(table.steps()->size());
  for (std::span<TensorView> rest = views_; const fb::Step* step : *table.steps()) {
    const auto index = static_cast<uint32_t>(slots_.size());
    Result<std::unique_ptr<Step>> made = make_step(index);
    if (!made.ok()) return made.status().within(describe_step(table, index));
    const std::span<TensorView> views = rest.first(step->inputs()->size() + step->outputs()->size());
    rest = rest.subspan(views.size());
    const auto is_state = [&](const fb::Operand* output) {
      return table.buffers()->Get(output->buffer())->kind() == fb::BufferKind::State;
    };
    slots_.push_back(
        {.step = std::move(*made),
         .context = {.inputs = views.first(step->inputs()->size()),
                     .outputs = views.last(step->outputs()->size()),
                     .pool = pool,
                     .threads = pool != nullptr ? pool->threads() : 1},
         .views = views,
         .places = std::span(places_).subspan(static_cast<size_t>(views.data() - views_.data()), views.size()),
         .writes_state = std::any_of(step->outputs()->begin(), step->outputs()->end(), is_state),
         .is_late = method_.late().is_late_step(index),
         .measures = step->work_type() == fb::Work::Measure});
  }
  return {};
}

Status SizedMethod::resize(std::span<const Sizes> shapes, std::span<const int64_t> given) {
  XG_TRY(table_.bind(method_.inputs(), shapes, given));
  XG_TRY(measure_buffers(method_.table(), method_.late(), sizes(), buffer_bytes_));
  for (LateStep& step : late_steps_) step.sized_for.clear();
  for (uint32_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].is_late) continue;
    if (const Status status = resize_step(i); !status.ok()) return status.within(describe_step(method_.table(), i));
  }
  return plan_arena();
}

Status SizedMethod::resize_late_step(uint32_t index) {
  Sizes& sized_for = late_steps_[index].sized_for;
  const std::vector<uint32_t>& read = method_.late().of_step(index).read;
  const auto is_same = [&](int64_t value, uint32_t size) { return value == sizes()[size]; };
  if (std::equal(sized_for.begin(), sized_for.end(), read.begin(), read.end(), is_same)) return {};
  sized_for.clear();
  XG_TRY(resize_step(index));
  for (const uint32_t size : read) sized_for.push_back(sizes()[size]);
  return {};
}

Result<uint64_t> SizedMethod::measure_late_buffer(uint32_t buffer) {
  XG_ASSIGN(buffer_bytes_[buffer], measure_buffer(method_.table(), buffer, sizes()));
  return buffer_bytes_[buffer];
}

Status SizedMethod::resize_step(uint32_t index) {
  Slot& slot = slots_[index];
  XG_TRY(resolve_operands(method_.table(), *method_.table().steps()->Get(index), sizes(), slot.views));
  for (const TensorView& view : slot.views) {
    if (view.elements() > most_elements_) return failure(Code::kUnsupported, "an operand has too many elements");
  }
  const auto& inputs = *method_.table().steps()->Get(index)->inputs();
  for (uint32_t i = 0; i < inputs.size(); ++i)
    slot.views[i].is_state |= method_.carried_in(inputs[i]->buffer()) != nullptr;
  slot.context.sizes = sizes();
  slot.context.scratch = nullptr;
  XG_ASSIGN(slot.scratch_bytes, slot.step->resize(slot.context));
  const std::span<const TensorView> outputs = slot.context.outputs;
  slot.is_idle = !outputs.empty() && std::all_of(outputs.begin(), outputs.end(),
                                                 [](const TensorView& view) { return view.elements() == 0; });
  return check_memory_limit("its scratch memory", slot.scratch_bytes);
}

// A buffer that dies at this step, and that the step's output can take over. That halves what passes through the cache.
std::optional<uint32_t> SizedMethod::find_place_to_reuse(uint32_t step, std::span<const Event> dying) const {
  const Slot& slot = slots_[step];
  if (slot.is_late || slot.context.outputs.size() != 1 || !slot.step->can_work_in_place()) return std::nullopt;
  const TensorView& output = slot.views.back();
  const uint32_t written = slot.places.back().buffer;
  const uint64_t bytes = buffer_bytes_[written];
  if (bytes != static_cast<uint64_t>(output.elements()) * size_of(output.dtype)) return std::nullopt;
  for (const Event death : dying) {
    bool fits = death.buffer != written && buffer_bytes_[death.buffer] == bytes;
    for (size_t i = 0; fits && i < slot.context.inputs.size(); ++i) {
      const TensorView& input = slot.views[i];
      fits = slot.places[i].buffer != death.buffer ||
             (input.dtype == output.dtype && same(input.shape(), output.shape()) && input.strides == output.strides &&
              sizes()[slot.places[i].offset] == sizes()[slot.places.back().offset]);
    }
    if (fits) return death.buffer;
  }
  return std::nullopt;
}

// By liveness.
Status SizedMethod::plan_arena() {
  MemoryPlan layout;
  auto birth = births_.begin();
  auto death = deaths_.begin();
  for (uint32_t step = 0; step <= slots_.size(); ++step) {
    const auto is_later = [&](Event event) { return event.step > step; };
    const std::span born(birth, std::find_if(birth, births_.end(), is_later));
    const std::span dying(death, std::find_if(death, deaths_.end(), is_later));
    birth = birth + std::ssize(born);
    death = death + std::ssize(dying);
    const bool bears_output = born.size() == 1 && !dying.empty() && born[0].buffer == slots_[step].places.back().buffer;
    const std::optional<uint32_t> reused = bears_output ? find_place_to_reuse(step, dying) : std::nullopt;
    for (const Event event : born) {
      offsets_[event.buffer] = reused ? offsets_[*reused] : layout.place(buffer_bytes_[event.buffer]);
    }
    if (step < slots_.size() && !slots_[step].is_late) {
      slots_[step].scratch_offset = layout.place(slots_[step].scratch_bytes);
      layout.free(slots_[step].scratch_offset, slots_[step].scratch_bytes);
    }
    for (const Event event : dying) {
      if (event.buffer != reused) layout.free(offsets_[event.buffer], buffer_bytes_[event.buffer]);
    }
    if (const Status status = check_memory_limit("the arena", layout.size()); !status.ok()) {
      return step < slots_.size() ? status.within(describe_step(method_.table(), step)) : status;
    }
  }
  arena_bytes_ = layout.size();
  return {};
}

}  // namespace xg::runtime
