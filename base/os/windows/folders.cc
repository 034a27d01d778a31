#include "base/os/folders.h"

#include <algorithm>

#include "base/os/windows/win32.h"

namespace xg {

std::vector<FileEntry> list_files(const std::string& folder) {
  std::vector<FileEntry> files;
  WIN32_FIND_DATAW entry{};
  HANDLE listing = FindFirstFileW(os::wide_path(folder + "/*").c_str(), &entry);
  if (listing == INVALID_HANDLE_VALUE) return files;
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  do {
    if ((entry.dwFileAttributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT)) != 0) continue;
    const int64_t used = std::max(os::ticks_of(entry.ftLastAccessTime), os::ticks_of(entry.ftLastWriteTime));
    files.push_back({os::narrow(entry.cFileName), (uint64_t{entry.nFileSizeHigh} << 32) + entry.nFileSizeLow,
                     static_cast<double>(os::ticks_of(now) - used) / 1e7});
  } while (FindNextFileW(listing, &entry));
  FindClose(listing);
  return files;
}

void make_folders(const std::string& folder) {
  for (size_t end = 0; end != std::string::npos;) {
    end = folder.find_first_of("/\\", end + 1);
    CreateDirectoryW(os::wide_path(folder.substr(0, end)).c_str(), nullptr);
  }
}

void remove_file(const std::string& path) { DeleteFileW(os::wide_path(path).c_str()); }

void mark_used(const std::string& path) {
  HANDLE file = os::open_shared(path, FILE_WRITE_ATTRIBUTES);
  if (file == INVALID_HANDLE_VALUE) return;
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  SetFileTime(file, nullptr, &now, nullptr);
  CloseHandle(file);
}

std::string real_path(const std::string& path) {
  HANDLE file = os::open_shared(path, FILE_READ_ATTRIBUTES);
  if (file == INVALID_HANDLE_VALUE) return path;
  const std::string real =
      os::narrow(os::read_wide([&](wchar_t* to, DWORD room) { return GetFinalPathNameByHandleW(file, to, room, 0); }));
  CloseHandle(file);
  // It comes as \\?\C:\ or \\?\UNC\server\, after which a slash would not be a separator.
  if (real.starts_with(R"(\\?\UNC\)")) return '\\' + real.substr(7);
  return real.empty() ? path : real.substr(4);
}

}  // namespace xg
