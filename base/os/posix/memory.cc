#include <sys/mman.h>
#include <unistd.h>

#include "base/os/system.h"

namespace xg::os {
namespace {

#ifdef __EMSCRIPTEN__
constexpr bool kHasRealPages = false;  // Its mappings are blocks of the heap, which can only be freed whole.
#else
constexpr bool kHasRealPages = true;
#endif

Region map(size_t length, int protection, int flags, int descriptor, uint64_t offset) {
  void* address = mmap(nullptr, length, protection, MAP_PRIVATE | flags, descriptor, static_cast<off_t>(offset));
  return address == MAP_FAILED ? Region() : Region(static_cast<std::byte*>(address), length);
}

}  // namespace

size_t page_size() {
  static const size_t size = kHasRealPages ? static_cast<size_t>(sysconf(_SC_PAGESIZE)) : 64;
  return size;
}

size_t mapping_granularity() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }
Region map_file(int descriptor, uint64_t offset, size_t length) {
  return map(length, PROT_READ, 0, descriptor, offset);
}
void unmap_file(Region mapping) { free_pages(mapping); }

void forget_pages(Region pages) {
  if constexpr (kHasRealPages) madvise(pages.data(), pages.size(), MADV_DONTNEED);
}

Region allocate_pages(size_t length, bool huge) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool has_choice = kHasRealPages && length >= kHugePage;
  const size_t slack = huge && has_choice ? kHugePage : 0;
  const Region whole = map(length + slack, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, -1, 0);
  if (whole.empty()) return {};
  const size_t lead = slack == 0 ? 0 : -reinterpret_cast<uintptr_t>(whole.data()) % kHugePage;
  free_pages(whole.first(lead));
  free_pages(whole.subspan(lead + length));
#ifdef MADV_HUGEPAGE
  if (has_choice) madvise(whole.data() + lead, length, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return whole.subspan(lead, length);
}

Region shrink_pages(Region pages, size_t length) {
  if (!kHasRealPages) return pages;
  free_pages(pages.subspan(length));
  return pages.first(length);
}

void free_pages(Region pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

}  // namespace xg::os
