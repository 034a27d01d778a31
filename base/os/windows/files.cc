#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/os/folders.h"
#include "base/os/system.h"
#include "base/os/windows/win32.h"

namespace xg::os {
namespace {

constexpr DWORD kDraftAccess = GENERIC_READ | GENERIC_WRITE | DELETE;

int descriptor_of(HANDLE file) {
  return file == INVALID_HANDLE_VALUE ? -1 : _open_osfhandle(reinterpret_cast<intptr_t>(file), _O_NOINHERIT);
}

std::optional<FileFacts> facts_behind(HANDLE file) {
  if (const DWORD type = GetFileType(file); type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) return FileFacts();
  BY_HANDLE_FILE_INFORMATION about{};
  if (!GetFileInformationByHandle(file, &about)) return std::nullopt;
  const bool is_folder = (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return FileFacts{is_folder,
                   !is_folder,
                   (uint64_t{about.nFileSizeHigh} << 32) + about.nFileSizeLow,
                   {ticks_of(about.ftLastWriteTime)},
                   {about.dwVolumeSerialNumber, (uint64_t{about.nFileIndexHigh} << 32) + about.nFileIndexLow}};
}

int64_t transfer(const auto& call, int descriptor, uint64_t offset, auto bytes) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  const auto wanted = static_cast<DWORD>(std::min<size_t>(bytes.size(), INT32_MAX));
  DWORD count = 0;
  if (call(handle_of(descriptor), bytes.data(), wanted, &count, &place)) return count;
  return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

// Works on a destination that is open, but only on NTFS.
bool rename_over_open_file(HANDLE file, const std::wstring& destination) {
  constexpr DWORD kReplaceAsPosixDoes = 3;
  constexpr int kFileRenameInfoEx = 22;
  std::vector<std::byte> bytes(sizeof(FILE_RENAME_INFO) + destination.size() * sizeof(wchar_t));
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(bytes.data());
  std::memcpy(bytes.data(), &kReplaceAsPosixDoes, sizeof kReplaceAsPosixDoes);  // Its flags, which MinGW does not name.
  request->FileNameLength = static_cast<DWORD>(destination.size() * sizeof(wchar_t));
  std::memcpy(bytes.data() + offsetof(FILE_RENAME_INFO, FileName), destination.data(), request->FileNameLength);
  return SetFileInformationByHandle(file, static_cast<FILE_INFO_BY_HANDLE_CLASS>(kFileRenameInfoEx), request,
                                    static_cast<DWORD>(bytes.size())) != 0;
}

}  // namespace

std::optional<FileFacts> facts_of(int descriptor) { return facts_behind(handle_of(descriptor)); }

std::optional<FileFacts> facts_of(const std::string& path) {
  HANDLE file = open_shared(path, FILE_READ_ATTRIBUTES);
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  std::optional<FileFacts> facts = facts_behind(file);
  CloseHandle(file);
  return facts;
}

std::optional<std::string> follow_links(std::string path) { return path = real_path(path); }

std::string folder_of(const std::string& path) { return path.substr(0, path.find_last_of(":/\\") + 1); }

std::string temporary_folder() {
  return narrow(read_wide([](wchar_t* to, DWORD room) { return GetTempPathW(room, to); }));
}

int open_to_read(const std::string& path) { return descriptor_of(open_shared(path, GENERIC_READ)); }

int duplicate(int descriptor) {
  HANDLE copy = INVALID_HANDLE_VALUE;
  HANDLE self = GetCurrentProcess();
  return DuplicateHandle(self, handle_of(descriptor), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)
             ? descriptor_of(copy)
             : -1;
}

void close_file(int descriptor) { _close(descriptor); }

int64_t read_at(int descriptor, uint64_t offset, std::span<std::byte> into) {
  return transfer(ReadFile, descriptor, offset, into);
}

int64_t write_at(int descriptor, uint64_t offset, std::span<const std::byte> bytes) {
  return transfer(WriteFile, descriptor, offset, bytes);
}

bool set_size(int descriptor, uint64_t size) {
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  return SetFileInformationByHandle(handle_of(descriptor), FileEndOfFileInfo, &end, sizeof end) != 0;
}

// The folder for temporary files is the user's own.
int create_private(const std::string& path) { return descriptor_of(open_shared(path, kDraftAccess, CREATE_NEW)); }

Draft begin_draft(const std::string& scratch_path, const std::string& destination) {
  std::vector<std::byte> permissions(size_t{1} << 17);  // A list of them has at most 64 KB.
  SECURITY_ATTRIBUTES security = {sizeof security, permissions.data(), FALSE};
  DWORD needed = 0;
  const bool replaces = GetFileSecurityW(wide_path(destination).c_str(), DACL_SECURITY_INFORMATION, permissions.data(),
                                         static_cast<DWORD>(permissions.size()), &needed) != 0;
  const int descriptor =
      descriptor_of(open_shared(scratch_path, kDraftAccess, CREATE_NEW, replaces ? &security : nullptr));
  return {descriptor, descriptor >= 0};
}

bool publish(Draft& draft, const std::string& scratch_path, const std::string& destination) {
  HANDLE file = handle_of(draft.descriptor);
  return FlushFileBuffers(file) &&
         (MoveFileExW(wide_path(scratch_path).c_str(), wide_path(destination).c_str(), MOVEFILE_REPLACE_EXISTING) ||
          rename_over_open_file(file, wide_path(real_path(destination))));
}

}  // namespace xg::os
