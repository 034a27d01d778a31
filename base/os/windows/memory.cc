#include "base/os/system.h"
#include "base/os/windows/win32.h"

namespace xg::os {
namespace {

const SYSTEM_INFO& system_info() {
  static const SYSTEM_INFO kInfo = [] {
    SYSTEM_INFO info{};
    GetSystemInfo(&info);
    return info;
  }();
  return kInfo;
}

Region region_at(void* address, size_t length) {
  return {static_cast<std::byte*>(address), address == nullptr ? 0 : length};
}

}  // namespace

size_t page_size() { return system_info().dwPageSize; }
size_t mapping_granularity() { return system_info().dwAllocationGranularity; }

Region map_file(int descriptor, uint64_t offset, size_t length) {
  HANDLE section = CreateFileMappingW(handle_of(descriptor), nullptr, PAGE_READONLY, 0, 0, nullptr);
  if (section == nullptr) return {};
  void* view =
      MapViewOfFile(section, FILE_MAP_READ, static_cast<DWORD>(offset >> 32), static_cast<DWORD>(offset), length);
  CloseHandle(section);
  return region_at(view, length);
}

void unmap_file(Region mapping) {
  if (!mapping.empty()) UnmapViewOfFile(mapping.data());
}

// On pages that are not locked, this takes them out of the working set.
void forget_pages(Region pages) { VirtualUnlock(pages.data(), pages.size()); }

// Large pages need a privilege that applications lack.
Region allocate_pages(size_t length, bool /*huge*/) {
  return region_at(VirtualAlloc(nullptr, length, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE), length);
}

Region shrink_pages(Region pages, size_t length) {
  if (length < pages.size()) VirtualFree(pages.data() + length, pages.size() - length, MEM_DECOMMIT);
  return pages.first(length);
}

void free_pages(Region pages) {
  if (!pages.empty()) VirtualFree(pages.data(), 0, MEM_RELEASE);
}

}  // namespace xg::os
