#include "runtime/memory_plan.h"

#include <algorithm>

#include "base/checked.h"
#include "base/limits.h"
#include "schema/program/file_header.h"

namespace xg::runtime {
namespace {

// Keeps planning linear in the number of blocks. Real models have a handful of holes.
constexpr size_t kMaxHoles = 256;

uint64_t aligned(uint64_t size) { return round_up<uint64_t>(size, schema::kDataAlignment); }

}  // namespace

uint64_t MemoryPlan::place(uint64_t size) {
  size = aligned(size);
  if (size == 0) return 0;
  auto best = holes_.end();
  for (auto hole = holes_.begin(); hole != holes_.end(); ++hole) {
    if (hole->size >= size && (best == holes_.end() || hole->size < best->size)) best = hole;
  }
  if (best == holes_.end()) {
    if (!holes_.empty() && holes_.back().offset + holes_.back().size == size_) {
      size_ = holes_.back().offset;
      holes_.pop_back();
    }
    size_ += size;
    return size_ - size;
  }
  const uint64_t offset = best->offset;
  *best = {offset + size, best->size - size};
  if (best->size == 0) holes_.erase(best);
  return offset;
}

void MemoryPlan::free(uint64_t offset, uint64_t size) {
  size = aligned(size);
  if (size == 0) return;
  auto next =
      std::partition_point(holes_.begin(), holes_.end(), [&](const Hole& hole) { return hole.offset < offset; });
  if (next != holes_.end() && next->offset == offset + size) {
    size += next->size;
    next = holes_.erase(next);
  }
  if (next != holes_.begin() && next[-1].offset + next[-1].size == offset) {
    next[-1].size += size;
    return;
  }
  holes_.insert(next, {offset, size});
  if (holes_.size() > kMaxHoles) {
    holes_.erase(
        std::min_element(holes_.begin(), holes_.end(), [](const Hole& a, const Hole& b) { return a.size < b.size; }));
  }
}

Status check_memory_limit(std::string_view what, uint64_t bytes) {
  constexpr uint64_t kLimit = std::min<uint64_t>(kMaxTensorBytes, SIZE_MAX / 2);
  if (bytes <= kLimit) return {};
  return failure(Code::kOutOfMemory, what, " would take ", format_bytes(bytes), ", past the limit of ",
                 format_bytes(kLimit));
}

}  // namespace xg::runtime
