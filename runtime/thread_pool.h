#pragma once

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "base/status.h"

struct pthreadpool;

namespace xg::runtime {

// A pthreadpool whose workers stay awake between calls that follow each other closely, and sleep a few milliseconds
// after the last. Left alone they would spin for 20 ms and more, and to park them after every call costs the next one
// their waking. So a watcher thread, which is itself asleep nearly always, parks them once the pool has been idle.
class ThreadPool {
 public:
  static constexpr size_t kMaxThreads = 256;

  // Marks the pool as in use while it lives.
  class Call {
   public:
    explicit Call(ThreadPool& pool) : pool_(pool) { ++pool_.edges_; }
    Call(const Call&) = delete;
    ~Call() { pool_.end_call(); }

   private:
    ThreadPool& pool_;
  };

  static Result<std::unique_ptr<ThreadPool>> create(size_t threads);
  ~ThreadPool();

  pthreadpool* get() const { return pool_; }  // Null with one thread.
  size_t threads() const { return threads_; }

 private:
  ThreadPool() = default;

  void end_call();
  void watch();

  pthreadpool* pool_ = nullptr;
  size_t threads_ = 1;
  std::atomic<uint64_t> edges_ = 0;  // Starts and ends of calls: odd during one.
  std::atomic<bool> awaits_end_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  bool watching_ = false;
  pthread_t watcher_{};
};

}  // namespace xg::runtime
