#include "base/os/pages.h"

#include <algorithm>
#include <utility>

#include "base/checked.h"
#include "base/limits.h"
#include "base/os/system.h"

namespace xg {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr size_t kTolerableWaste = size_t{8} << 20;
constexpr uint64_t kSmallestChunk = uint64_t{1} << 20;
constexpr uint64_t kLargestBlock = std::min<uint64_t>(2 * kMaxTensorBytes, SIZE_MAX / 2);

size_t mapped_size(size_t size) { return round_up(size + kSpareBytes, os::page_size()); }

}  // namespace

Status out_of_memory(uint64_t size) { return failure(Code::kOutOfMemory, "cannot allocate ", format_bytes(size)); }

Result<Pages> Pages::allocate(uint64_t size, PageSize page_size) {
  if (size > kLargestBlock) return out_of_memory(size);
  Pages pages;
  pages.mapping_ = os::allocate_pages(mapped_size(static_cast<size_t>(size)), page_size == PageSize::kHuge);
  if (pages.mapping_.empty()) return out_of_memory(size);
  return pages;
}

Pages::Pages(Pages&& other) noexcept : mapping_(std::exchange(other.mapping_, {})) {}

Pages& Pages::operator=(Pages&& other) noexcept {
  os::free_pages(std::exchange(mapping_, std::exchange(other.mapping_, {})));
  return *this;
}

Pages::~Pages() { os::free_pages(mapping_); }

size_t Pages::capacity() const { return mapping_.empty() ? 0 : mapping_.size() - kSpareBytes; }

bool Pages::suits(uint64_t size) const {
  return !mapping_.empty() && size <= capacity() && (size >= capacity() / 4 || capacity() - size <= kTolerableWaste);
}

void Pages::trim(size_t size) { mapping_ = os::shrink_pages(mapping_, std::min(mapped_size(size), mapping_.size())); }

std::byte* PagePool::allocate(uint64_t size) {
  if (size > kLargestBlock) return nullptr;
  size = round_up<uint64_t>(size, kCacheLine);
  const std::lock_guard lock(mutex_);
  if (chunks_.empty() || !fits(used_, size, chunks_.back().capacity())) {
    // Packing pads, so the first chunk leaves some room. What is not touched costs nothing.
    const uint64_t planned = expected_ / 8 + (chunks_.empty() ? expected_ : 0);
    Result<Pages> chunk = Pages::allocate(std::max({size, planned, kSmallestChunk}), PageSize::kHuge);
    if (!chunk.ok()) return nullptr;
    trim();
    chunks_.push_back(std::move(*chunk));
    used_ = 0;
  }
  return chunks_.back().data() + std::exchange(used_, used_ + static_cast<size_t>(size));
}

void PagePool::trim() {
  if (!chunks_.empty()) chunks_.back().trim(used_);
}

}  // namespace xg
