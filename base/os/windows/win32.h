#pragma once

#include <windows.h>

#include <string>
#include <string_view>

namespace xg::os {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// In the form that has no limit on its length, if it needs that.
std::wstring wide_path(const std::string& path);

// For the functions that return the room that they need.
std::wstring read_wide(const auto& read) {
  std::wstring text(read(nullptr, 0), L'\0');
  text.resize(text.empty() ? 0 : read(text.data(), static_cast<DWORD>(text.size())));
  return text;
}

HANDLE handle_of(int descriptor);
// Others may go on to write, rename or delete it, as elsewhere.
HANDLE open_shared(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING,
                   SECURITY_ATTRIBUTES* security = nullptr);

// In units of 100 ns.
inline int64_t ticks_of(FILETIME time) { return (int64_t{time.dwHighDateTime} << 32) + time.dwLowDateTime; }

}  // namespace xg::os
