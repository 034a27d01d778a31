#include <cpuinfo.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include <algorithm>
#include <ctime>
#include <utility>
#include <vector>

#include "base/os/cores.h"
#include "base/os/system.h"
#include "base/os/workers.h"

namespace xg {
namespace os {
namespace {

class PosixThread final : public Thread {
 public:
  explicit PosixThread(std::function<void()> work) : work_(std::move(work)) {
    const auto run = [](void* self) -> void* {
      static_cast<PosixThread*>(self)->work_();
      return nullptr;
    };
    is_started_ = pthread_create(&handle_, nullptr, run, this) == 0;
  }

  ~PosixThread() override {
    if (is_started_) pthread_join(handle_, nullptr);
  }

  bool is_started() const { return is_started_; }

 private:
  std::function<void()> work_;
  pthread_t handle_{};
  bool is_started_ = false;
};

std::chrono::nanoseconds read_thread_clock(int (*read)(clockid_t, timespec*)) {
  timespec time{};
  read(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::unique_ptr<Thread> Thread::start(std::function<void()> work) {
  auto thread = std::make_unique<PosixThread>(std::move(work));
  return thread->is_started() ? std::move(thread) : nullptr;
}

std::chrono::nanoseconds thread_time() { return read_thread_clock(clock_gettime); }
std::chrono::nanoseconds thread_time_tick() { return read_thread_clock(clock_getres); }

int64_t process_id() { return getpid(); }

}  // namespace os

uint32_t fork_generation() {
  static std::atomic<uint32_t> generation = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

size_t default_thread_count() {
#if defined(__APPLE__)
  for (const char* name : {"hw.perflevel0.physicalcpu", "hw.physicalcpu"}) {
    int count = 0;
    size_t size = sizeof count;
    if (sysctlbyname(name, &count, &size, nullptr, 0) == 0 && count > 0) return static_cast<size_t>(count);
  }
#elif defined(__linux__)
  if (cpu_set_t allowed; cpuinfo_initialize() && sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    std::vector<Processor> processors;
    for (const cpuinfo_processor& found : std::span(cpuinfo_get_processors(), cpuinfo_get_processors_count())) {
      if (!CPU_ISSET(found.linux_id, &allowed)) continue;
      processors.push_back({found.linux_id, found.core->processor_start, found.core->uarch});
    }
    return count_usable_cores(processors, "");
  }
#endif
  return static_cast<size_t>(std::max<int64_t>(sysconf(_SC_NPROCESSORS_ONLN), 1));
}

}  // namespace xg
