#include "runtime/thread_pool.h"

#include <pthreadpool.h>

#include <chrono>
#include <shared_mutex>
#include <vector>

namespace xg::runtime {
namespace {

constexpr std::chrono::milliseconds kIdleTime(3);

// pthreadpool waits for ever for a worker that the system refused to start, so we ask for as many first.
bool can_start_threads(size_t count) {
  std::shared_mutex gate;
  const auto pass = [](void* argument) -> void* {
    const std::shared_lock lock(*static_cast<std::shared_mutex*>(argument));
    return nullptr;
  };
  std::vector<pthread_t> started;
  gate.lock();
  for (pthread_t thread{}; started.size() < count && pthread_create(&thread, nullptr, pass, &gate) == 0;) {
    started.push_back(thread);
  }
  gate.unlock();
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  return started.size() == count;
}

}  // namespace

Result<std::unique_ptr<ThreadPool>> ThreadPool::create(size_t threads) {
  if (threads > kMaxThreads) {
    return failure(Code::kInvalidArgument, threads, " threads are more than the limit of ", kMaxThreads);
  }
  std::unique_ptr<ThreadPool> pool(new ThreadPool());
  if (threads <= 1) return pool;
  pool->threads_ = threads;
  if (can_start_threads(threads)) pool->pool_ = pthreadpool_create(threads);
  const auto watch = [](void* self) -> void* {
    static_cast<ThreadPool*>(self)->watch();
    return nullptr;
  };
  pool->watching_ = pool->pool_ != nullptr && pthread_create(&pool->watcher_, nullptr, watch, pool.get()) == 0;
  if (!pool->watching_) return failure(Code::kOutOfMemory, "cannot start ", threads, " threads");
  return pool;
}

ThreadPool::~ThreadPool() {
  if (watching_) {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_one();
    pthread_join(watcher_, nullptr);
  }
  if (pool_ != nullptr) pthreadpool_destroy(pool_);
}

void ThreadPool::end_call() {
  ++edges_;
  if (!awaits_end_) return;
  const std::lock_guard lock(mutex_);
  wake_.notify_one();
}

void ThreadPool::watch() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const uint64_t seen = edges_;
    if (wake_.wait_for(lock, kIdleTime, [&] { return stopping_; }) || edges_ != seen) continue;
    if (seen % 2 == 0) {
      pthreadpool_parallelize_1d(pool_, [](void*, size_t) {}, nullptr, threads_, PTHREADPOOL_FLAG_YIELD_WORKERS);
    }
    awaits_end_ = true;
    wake_.wait(lock, [&] { return stopping_ || edges_ != seen; });
    awaits_end_ = false;
  }
}

}  // namespace xg::runtime
