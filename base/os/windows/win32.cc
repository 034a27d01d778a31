#include "base/os/windows/win32.h"

#include <io.h>

#include "base/os/system.h"

namespace xg::os {

std::wstring wide(std::string_view text) {
  return read_wide([&](wchar_t* to, DWORD room) {
    return MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), to, static_cast<int>(room));
  });
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
                                   static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring wide_path(const std::string& path) {
  constexpr size_t kLongestPlainFolder = MAX_PATH - 13;
  const std::wstring given = wide(path);
  const std::wstring full =
      read_wide([&](wchar_t* to, DWORD room) { return GetFullPathNameW(given.c_str(), room, to, nullptr); });
  if (full.size() <= kLongestPlainFolder || full.starts_with(LR"(\\?\)")) return given;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

HANDLE handle_of(int descriptor) {
  return descriptor < 0 ? INVALID_HANDLE_VALUE : reinterpret_cast<HANDLE>(_get_osfhandle(descriptor));
}

HANDLE open_shared(const std::string& path, DWORD access, DWORD disposition, SECURITY_ATTRIBUTES* security) {
  // The flag lets a folder be opened.
  return CreateFileW(wide_path(path).c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, security,
                     disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
}

std::string last_error() {
  wchar_t text[512];
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr,
                                      GetLastError(), 0, text, static_cast<DWORD>(std::size(text)), nullptr);
  const std::wstring_view words(text, length);
  return narrow(words.substr(0, words.find_last_not_of(L".\r\n") + 1));
}

}  // namespace xg::os
