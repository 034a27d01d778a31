#include "base/os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/checked.h"
#include "base/limits.h"

namespace xg {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kTolerableWaste = size_t{8} << 20;
constexpr uint64_t kSmallestChunk = uint64_t{1} << 20;
constexpr uint64_t kLargestBlock = std::min<uint64_t>(2 * kMaxTensorBytes, SIZE_MAX / 2);

size_t mapped_size(size_t size) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return round_up(size + kSpareBytes, page);
}

void unmap(std::span<std::byte> pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

}  // namespace

Status out_of_memory(uint64_t size) { return failure(Code::kOutOfMemory, "cannot allocate ", format_bytes(size)); }

Result<Pages> Pages::allocate(uint64_t size, PageSize page_size) {
  if (size > kLargestBlock) return out_of_memory(size);
  const size_t length = mapped_size(static_cast<size_t>(size));
  const size_t slack = page_size == PageSize::kHuge && length >= kHugePage ? kHugePage : 0;
  void* address = mmap(nullptr, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return out_of_memory(size);
  const std::span<std::byte> whole(static_cast<std::byte*>(address), length + slack);
  const size_t lead = slack == 0 ? 0 : -reinterpret_cast<uintptr_t>(address) % kHugePage;
  unmap(whole.first(lead));
  unmap(whole.subspan(lead + length));
  Pages pages;
  pages.mapping_ = whole.subspan(lead, length);
#ifdef MADV_HUGEPAGE
  if (length >= kHugePage)
    madvise(pages.data(), length, page_size == PageSize::kHuge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return pages;
}

Pages::Pages(Pages&& other) noexcept : mapping_(std::exchange(other.mapping_, {})) {}

Pages& Pages::operator=(Pages&& other) noexcept {
  unmap(std::exchange(mapping_, std::exchange(other.mapping_, {})));
  return *this;
}

Pages::~Pages() { unmap(mapping_); }

size_t Pages::capacity() const { return mapping_.empty() ? 0 : mapping_.size() - kSpareBytes; }

bool Pages::suits(uint64_t size) const {
  return !mapping_.empty() && size <= capacity() && (size >= capacity() / 4 || capacity() - size <= kTolerableWaste);
}

void Pages::trim(size_t size) {
  const size_t kept = std::min(mapped_size(size), mapping_.size());
  unmap(mapping_.subspan(kept));
  mapping_ = mapping_.first(kept);
}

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
