#include "runtime/session/shared_state.h"

#include <algorithm>
#include <map>

#include "runtime/memory_plan.h"
#include "schema/program/program_generated.h"
#include "schema/require.h"

namespace xg::runtime {
namespace {

uint64_t bytes_of_state(const fb::Method& method, const fb::Buffer& buffer) {
  return method.sizes()->Get(buffer.elements())->a() * size_of(static_cast<DType>(buffer.dtype()));
}

}  // namespace

Result<SharedState> SharedState::lay_out(std::span<const Method> methods) {
  SharedState state;
  MemoryPlan layout;
  std::map<std::string_view, Start> by_name;
  for (const Method& method : methods) {
    const fb::Method& table = method.table();
    std::vector<uint64_t>& offsets = state.offsets_.emplace_back(table.buffers()->size());
    for (uint32_t i = 0; i < offsets.size(); ++i) {
      const fb::Buffer& buffer = *table.buffers()->Get(i);
      if (buffer.kind() != fb::BufferKind::State) continue;
      const std::string_view name = flatbuffers::GetStringView(buffer.name());
      const auto found = by_name.find(name);
      if (found != by_name.end() && found->second.method != &method) {
        const fb::Method& owner = found->second.method->table();
        const fb::Buffer& first = *owner.buffers()->Get(found->second.buffer);
        XG_TRY(invalid_unless(
            first.dtype() == buffer.dtype() && bytes_of_state(owner, first) == bytes_of_state(table, buffer),
            "the methods disagree on the size or dtype of the state \"", printable(name), "\""));
        offsets[i] = found->second.offset;
        continue;
      }
      offsets[i] = layout.place(bytes_of_state(table, buffer));
      XG_TRY(check_memory_limit("the state", layout.size()));
      state.starts_.push_back({&method, i, offsets[i]});
      if (!name.empty()) by_name.emplace(name, state.starts_.back());
    }
  }
  state.bytes_ = layout.size();
  return state;
}

std::vector<std::span<std::byte>> SharedState::buffers() const {
  std::vector<std::span<std::byte>> buffers;
  for (const Start& start : starts_) {
    const fb::Method& table = start.method->table();
    buffers.emplace_back(memory_.data() + start.offset, bytes_of_state(table, *table.buffers()->Get(start.buffer)));
  }
  return buffers;
}

Status SharedState::clear() {
  if (starts_.empty()) return {};
  XG_ASSIGN(memory_, Pages::allocate(bytes_, PageSize::kSmall));
  return {};
}

Status SharedState::reset(uint64_t seed) {
  XG_TRY(clear());
  for (const Start& start : starts_) {
    const bool is_seed = start.method->table().buffers()->Get(start.buffer)->is_seed();
    const Bytes contents = is_seed ? std::as_bytes(std::span(&seed, 1)) : start.method->contents(start.buffer);
    std::copy(contents.begin(), contents.end(), memory_.data() + start.offset);
  }
  return {};
}

}  // namespace xg::runtime
