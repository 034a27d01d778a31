#include "runtime/kernels/support/parallel.h"

#include <pthreadpool.h>

#include <algorithm>

#include "runtime/thread_pool.h"

namespace xg::runtime {
namespace {

// More ranges than threads let a fast core take over from a slow one.
constexpr size_t kRangesPerThread = 8;

struct Job {
  RangeTask task;
  const void* closure;
  int64_t count;
  int64_t ranges;

  int64_t start_of(int64_t range) const { return count / ranges * range + std::min(range, count % ranges); }
};

void run_range(void* opaque, size_t thread, size_t index) {
  const Job& job = *static_cast<const Job*>(opaque);
  const auto range = static_cast<int64_t>(index);
  job.task(job.closure, job.start_of(range), job.start_of(range + 1), thread);
}

}  // namespace

void run_ranges(const StepContext& context, int64_t count, double item_cycles, RangeTask task, const void* closure) {
  if (count <= 0) return;
  const double cycles = static_cast<double>(count) * item_cycles;
  const double worthwhile =
      std::min(cycles / ThreadPool::kLeastCyclesPerThread, static_cast<double>(context.threads * kRangesPerThread));
  const auto threads = static_cast<int64_t>(context.threads);
  int64_t ranges = std::clamp<int64_t>(static_cast<int64_t>(worthwhile), 1, count);
  if (ranges > threads && ranges < count) ranges -= ranges % threads;
  if (ranges == 1 || threads == 1) {
    task(closure, 0, count, 0);
    return;
  }
  Job job{task, closure, count, ranges};
  context.pool->expect_cycles(cycles);
  pthreadpool_parallelize_1d_with_thread(context.pool->get(), run_range, &job, static_cast<size_t>(ranges), 0);
}

}  // namespace xg::runtime
