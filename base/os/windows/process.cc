#include "base/os/process.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "base/os/build_identity.h"
#include "base/os/system.h"
#include "base/os/windows/win32.h"
#include "base/text.h"
// After windows.h.
#include <psapi.h>

namespace xg {
namespace {

constexpr char kAnchor = 0;  // Something in the executable or library that holds this code.

bool is_console(DWORD stream) {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(stream), &mode) != 0;
}

}  // namespace

void prepare_command() {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  // The console outlasts the process.
  static const UINT kInputPage = GetConsoleCP();
  static const UINT kOutputPage = GetConsoleOutputCP();
  SetConsoleCP(CP_UTF8);
  SetConsoleOutputCP(CP_UTF8);
  std::atexit([] {
    std::fflush(stdout);
    SetConsoleCP(kInputPage);
    SetConsoleOutputCP(kOutputPage);
  });
}

double resident_bytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<double>(counters.WorkingSetSize);
}

void return_free_memory() { HeapCompact(GetProcessHeap(), 0); }

std::string format_local_time(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_s(&parts, &now);
  // The C library ends the process on a directive that it does not know, and spells "no padding" with # for -.
  std::string known;
  for (size_t i = 0; i < format.size(); ++i) {
    known += format[i];
    if (format[i] != '%') continue;
    const size_t letter = i + (format[i + 1] == '-' ? 2 : 1);
    if (letter < format.size() &&
        std::string_view("aAbBcdHIjmMpSUwWxXyYzZ%").find(format[letter]) != std::string::npos) {
      known += cat(letter > i + 1 ? "#" : "", format[letter]);
      i = letter;
    } else {
      known += '%';
    }
  }
  char text[1024];
  return {text, std::strftime(text, sizeof text, known.c_str(), &parts)};
}

bool input_comes_from_terminal() { return is_console(STD_INPUT_HANDLE); }
bool output_goes_to_terminal() { return is_console(STD_OUTPUT_HANDLE); }
bool errors_go_to_terminal() { return is_console(STD_ERROR_HANDLE); }

std::string build_identity() {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     reinterpret_cast<const wchar_t*>(&kAnchor), &module);
  std::wstring path(size_t{1} << 15, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), static_cast<DWORD>(path.size())));
  const std::optional<os::FileFacts> file = os::facts_of(os::narrow(path));
  return file ? cat(file->identity[1], " ", file->size, " ", file->written[0]) : "";
}

}  // namespace xg
