#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/status.h"

struct pthreadpool;

namespace xg {
class Workers;
}

namespace xg::runtime {

// A session's threads, as the pthreadpool that XNNPACK and the kernels share.
class ThreadPool {
 public:
  static constexpr size_t kMaxThreads = 256;
  // Less work than this does not repay handing it to another thread.
  static constexpr double kLeastCyclesPerThread = 10'000;

  static Result<std::unique_ptr<ThreadPool>> create(size_t threads);
  ThreadPool(const ThreadPool&) = delete;
  ~ThreadPool();

  pthreadpool* get() const { return pool_; }  // Null with one thread.
  size_t threads() const { return threads_; }

  // Gives the jobs that follow only as many threads as this much work repays.
  void expect_cycles(double cycles);
  // Says that no job will follow soon.
  void end_call();
  // True in the child of a fork(), where the pool has no threads and may only be destroyed.
  bool is_inherited() const;

 private:
  explicit ThreadPool(size_t threads);

  Status start();
  void schedule(size_t items);

  pthreadpool* pool_ = nullptr;
  size_t threads_;
  size_t most_threads_;
  uint32_t generation_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace xg::runtime
