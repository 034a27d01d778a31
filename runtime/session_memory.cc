#include "runtime/session_memory.h"

#include <algorithm>
#include <utility>

#include "runtime/memory_plan.h"
#include "schema/file_header.h"
#include "schema/program_generated.h"

#ifdef XG_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace xg::runtime {
namespace {

using fb::BufferKind;

constexpr uint32_t kNever = UINT32_MAX;

Status check_limit(std::string_view what, uint64_t bytes) {
  if (bytes <= kMaxTensorBytes) return {};
  return failure(Code::kOutOfMemory, what, " would take ", format_bytes(bytes), ", past the limit of ",
                 format_bytes(kMaxTensorBytes));
}

}  // namespace

SessionMemory::SessionMemory(const LoadedModel& model)
    : model_(model),
      addresses_(model.method().buffers()->size()),
      offsets_(addresses_.size()),
      scratch_offsets_(model.method().steps()->size()),
      inputs_(model.inputs().size()) {
  const fb::Method& method = model.method();
  std::vector<uint32_t> first(addresses_.size(), kNever);
  std::vector<uint32_t> last(addresses_.size(), kNever);
  for (uint32_t step = 0; step < method.steps()->size(); ++step) {
    for (const auto* operands : {method.steps()->Get(step)->inputs(), method.steps()->Get(step)->outputs()}) {
      for (const fb::Operand* operand : *operands) {
        first[operand->buffer()] = std::min(first[operand->buffer()], step);
        last[operand->buffer()] = step;
      }
    }
  }
  for (uint32_t i = 0; i < addresses_.size(); ++i) {
    const BufferKind kind = method.buffers()->Get(i)->kind();
    if (kind == BufferKind::Constant)
      addresses_[i] = const_cast<std::byte*>(model.contents(i).data());  // Never written.
    if (kind == BufferKind::Output) births_.push_back({std::min(first[i], method.steps()->size()), i});
    if (kind != BufferKind::Scratch || first[i] == kNever) continue;
    births_.push_back({first[i], i});
    deaths_.push_back({last[i], i});
  }
  const auto by_step = [](Event a, Event b) { return std::pair(a.step, a.buffer) < std::pair(b.step, b.buffer); };
  std::sort(births_.begin(), births_.end(), by_step);
  std::sort(deaths_.begin(), deaths_.end(), by_step);
}

Status SessionMemory::reset_state() {
  const fb::Method& method = model_.method();
  MemoryPlan layout;
  std::vector<uint32_t> buffers;
  for (uint32_t i = 0; i < addresses_.size(); ++i) {
    const fb::Buffer& buffer = *method.buffers()->Get(i);
    if (buffer.kind() != BufferKind::State) continue;
    offsets_[i] =
        layout.place(method.sizes()->Get(buffer.elements())->a() * size_of(static_cast<DType>(buffer.dtype())));
    XG_TRY(check_limit("the state", layout.size()));
    buffers.push_back(i);
  }
  if (buffers.empty()) return {};
  XG_ASSIGN(state_, Pages::allocate(layout.size(), PageSize::kSmall));
  for (const uint32_t i : buffers) {
    addresses_[i] = state_.data() + offsets_[i];
    std::copy(model_.contents(i).begin(), model_.contents(i).end(), addresses_[i]);
  }
  return {};
}

Result<std::byte*> SessionMemory::reserve_input(size_t index, uint64_t bytes, Pages& previous) {
  if (!inputs_[index].suits(bytes)) {
    XG_ASSIGN(Pages pages, Pages::allocate(bytes, PageSize::kHuge));
    previous = std::exchange(inputs_[index], std::move(pages));
    addresses_[model_.method().inputs()->Get(static_cast<uint32_t>(index))->buffer()] = inputs_[index].data();
  }
  return inputs_[index].data();
}

Status SessionMemory::plan(std::span<const uint64_t> buffer_bytes, std::span<const uint64_t> scratch_bytes) {
  MemoryPlan layout;
  auto birth = births_.begin();
  auto death = deaths_.begin();
  for (size_t step = 0; step <= scratch_bytes.size(); ++step) {
    for (; birth != births_.end() && birth->step == step; ++birth)
      offsets_[birth->buffer] = layout.place(buffer_bytes[birth->buffer]);
    if (step < scratch_bytes.size()) {
      XG_TRY(check_limit("a step's scratch memory", scratch_bytes[step]));
      scratch_offsets_[step] = layout.place(scratch_bytes[step]);
      layout.free(scratch_offsets_[step], scratch_bytes[step]);
    }
    for (; death != deaths_.end() && death->step == step; ++death)
      layout.free(offsets_[death->buffer], buffer_bytes[death->buffer]);
    XG_TRY(check_limit("the arena", layout.size()));
  }
  if (!arena_.suits(layout.size())) {
    // Small pages that are not touched cost nothing, so a small arena gets room to grow.
    constexpr uint64_t kSmallArena = uint64_t{1} << 20;
    arena_ = {};
    arena_bytes_ = 0;
    XG_ASSIGN(arena_, Pages::allocate(std::max(layout.size(), kSmallArena), PageSize::kHuge));
  }
  arena_bytes_ = static_cast<size_t>(layout.size());
  for (const Event& event : births_) addresses_[event.buffer] = arena_.data() + offsets_[event.buffer];
  return {};
}

#ifdef XG_ADDRESS_SANITIZER

void SessionMemory::fence(uint32_t step, std::span<const uint64_t> buffer_bytes, uint64_t scratch_bytes) const {
  for (const Pages& input : inputs_) __asan_poison_memory_region(input.data(), input.capacity());
  __asan_poison_memory_region(arena_.data(), arena_.capacity());
  __asan_unpoison_memory_region(scratch(step), scratch_bytes + schema::kSpareBytes);
  const fb::Step& table = *model_.method().steps()->Get(step);
  for (const auto* operands : {table.inputs(), table.outputs()}) {
    for (const fb::Operand* operand : *operands) {
      const uint64_t bytes = buffer_bytes[operand->buffer()];
      const bool is_ours = model_.method().buffers()->Get(operand->buffer())->kind() != BufferKind::Constant;
      if (is_ours && bytes > 0) __asan_unpoison_memory_region(buffer(operand->buffer()), bytes + schema::kSpareBytes);
    }
  }
}

void SessionMemory::remove_fence() const {
  for (const Pages& input : inputs_) __asan_unpoison_memory_region(input.data(), input.capacity());
  __asan_unpoison_memory_region(arena_.data(), arena_.capacity());
}

#else

void SessionMemory::fence(uint32_t /*step*/, std::span<const uint64_t> /*buffer_bytes*/,
                          uint64_t /*scratch_bytes*/) const {}
void SessionMemory::remove_fence() const {}

#endif

}  // namespace xg::runtime
