#include <process.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/os/cores.h"
#include "base/os/system.h"
#include "base/os/windows/win32.h"
#include "base/os/workers.h"

namespace xg {
namespace os {
namespace {

class WindowsThread final : public Thread {
 public:
  explicit WindowsThread(std::function<void()> work)
      : work_(std::move(work)), handle_(reinterpret_cast<HANDLE>(_beginthreadex(nullptr, 0, run, this, 0, nullptr))) {}

  ~WindowsThread() override {
    if (handle_ == nullptr) return;
    WaitForSingleObject(handle_, INFINITE);
    CloseHandle(handle_);
  }

  bool is_started() const { return handle_ != nullptr; }

 private:
  static unsigned __stdcall run(void* self) {
    static_cast<WindowsThread*>(self)->work_();
    return 0;
  }

  std::function<void()> work_;
  HANDLE handle_;
};

}  // namespace

std::unique_ptr<Thread> Thread::start(std::function<void()> work) {
  auto thread = std::make_unique<WindowsThread>(std::move(work));
  return thread->is_started() ? std::move(thread) : nullptr;
}

std::chrono::nanoseconds thread_time() {
  FILETIME unused{};
  FILETIME kernel{};
  FILETIME user{};
  GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
  return std::chrono::nanoseconds(100 * (ticks_of(kernel) + ticks_of(user)));
}

std::chrono::nanoseconds thread_time_tick() { return std::chrono::microseconds(15625); }

int64_t process_id() { return GetCurrentProcessId(); }

}  // namespace os

uint32_t fork_generation() { return 0; }

// The cores that the process may use, without those of the least powerful class if there are several.
size_t default_thread_count() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  DWORD size = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<std::byte> entries(size);
  const auto entry_at = [&](size_t offset) {
    return reinterpret_cast<SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX*>(entries.data() + offset);
  };
  if (!GetLogicalProcessorInformationEx(RelationProcessorCore, entry_at(0), &size)) return 1;
  std::vector<BYTE> classes;
  for (size_t offset = 0; offset < size; offset += entry_at(offset)->Size) {
    const PROCESSOR_RELATIONSHIP& core = entry_at(offset)->Processor;
    const BYTE efficiency_class = reinterpret_cast<const BYTE*>(&core)[1];  // MinGW does not name it.
    if (allowed == all || (core.GroupMask[0].Mask & allowed) != 0) classes.push_back(efficiency_class);
  }
  if (classes.empty()) return 1;
  const auto weakest = static_cast<size_t>(std::ranges::count(classes, std::ranges::min(classes)));
  return weakest == classes.size() ? weakest : classes.size() - weakest;
}

}  // namespace xg
