#include "base/os/process.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#ifdef __APPLE__
#include <mach/mach.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace xg {

void prepare_command() { std::signal(SIGXFSZ, SIG_IGN); }

double resident_bytes() {
#ifdef __APPLE__
  mach_task_basic_info_data_t task{};
  mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
  task_info(mach_task_self(), MACH_TASK_BASIC_INFO, reinterpret_cast<task_info_t>(&task), &count);
  return static_cast<double>(task.resident_size);
#else
  double pages = 0;
  if (std::FILE* file = std::fopen("/proc/self/statm", "r")) {
    if (std::fscanf(file, "%*s %lf", &pages) != 1) pages = 0;
    std::fclose(file);
  }
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
#endif
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::string format_local_time(const std::string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  char text[1024];
  return {text, std::strftime(text, sizeof text, format.c_str(), &parts)};
}

bool input_comes_from_terminal() { return isatty(STDIN_FILENO) != 0; }
bool output_goes_to_terminal() { return isatty(STDOUT_FILENO) != 0; }
bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace xg
