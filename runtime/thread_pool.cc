#include "runtime/thread_pool.h"

#include <pthreadpool.h>

#include <algorithm>

#include "base/os/workers.h"
#ifdef XG_SCHEDULED_POOL
#include "third-party/pthreadpool/scheduled_pool.h"
#endif

namespace xg::runtime {

ThreadPool::ThreadPool(size_t threads) : threads_(threads), most_threads_(threads), generation_(fork_generation()) {}

Result<std::unique_ptr<ThreadPool>> ThreadPool::create(size_t threads) {
  if (threads > kMaxThreads) {
    return failure(Code::kInvalidArgument, threads, " threads are more than the limit of ", kMaxThreads);
  }
  std::unique_ptr<ThreadPool> pool(new ThreadPool(std::max<size_t>(threads, 1)));
  if (threads > 1) XG_TRY(pool->start());
  return pool;
}

void ThreadPool::expect_cycles(double cycles) {
  most_threads_ = static_cast<size_t>(std::clamp(cycles / kLeastCyclesPerThread, 1.0, static_cast<double>(threads_)));
}

bool ThreadPool::is_inherited() const { return pool_ != nullptr && generation_ != fork_generation(); }

#ifdef XG_SCHEDULED_POOL

Status ThreadPool::start() {
  pool_ =
      xg_pool_create(threads_, [](void* self, size_t items) { static_cast<ThreadPool*>(self)->schedule(items); }, this);
  if (pool_ == nullptr) return failure(Code::kOutOfMemory, "cannot start ", threads_, " threads");
  XG_ASSIGN(workers_, Workers::start(threads_, [pool = pool_](size_t thread) { xg_pool_work(pool, thread); }));
  return {};
}

ThreadPool::~ThreadPool() {
  // Their locks may have been held at the fork, and there is no thread to join.
  if (is_inherited()) static_cast<void>(workers_.release());
  workers_.reset();
  if (pool_ != nullptr) xg_pool_destroy(pool_);
}

void ThreadPool::schedule(size_t items) {
  const std::span<const size_t> chosen = workers_->choose(std::min(items, most_threads_));
  for (size_t thread = 0, rank = 0, first = 0; thread < threads_; ++thread) {
    const bool takes_part = rank < chosen.size() && chosen[rank] == thread;
    const size_t count = takes_part ? (items + chosen.size() - ++rank) / chosen.size() : 0;
    xg_pool_assign(pool_, thread, first, count);
    first += count;
  }
  workers_->run();
}

void ThreadPool::end_call() {}

#else  // A parent project's pthreadpool has threads of its own.

Status ThreadPool::start() {
  pool_ = pthreadpool_create(threads_);
  return pool_ != nullptr ? Status() : failure(Code::kOutOfMemory, "cannot start ", threads_, " threads");
}

ThreadPool::~ThreadPool() {
  if (!is_inherited()) pthreadpool_destroy(pool_);
}

void ThreadPool::end_call() {
  pthreadpool_parallelize_1d(pool_, [](void*, size_t) {}, nullptr, threads_, PTHREADPOOL_FLAG_YIELD_WORKERS);
}

#endif

}  // namespace xg::runtime
