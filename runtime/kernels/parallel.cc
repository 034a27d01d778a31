#include "runtime/kernels/parallel.h"

#include <pthreadpool.h>

#include <algorithm>

namespace xg::runtime {
namespace {

constexpr double kLeastCyclesPerRange = 10'000;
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

void run_ranges(const StepContext& context, int64_t count, double item_cycles, Denormals denormals, RangeTask task,
                const void* closure) {
  if (count <= 0) return;
  int64_t ranges = 1;
  if (context.pool != nullptr) {
    const double worthwhile = std::min(static_cast<double>(count) * item_cycles / kLeastCyclesPerRange,
                                       static_cast<double>(context.threads * kRangesPerThread));
    ranges = std::clamp<int64_t>(static_cast<int64_t>(worthwhile), 1, count);
    const auto threads = static_cast<int64_t>(context.threads);
    if (ranges > threads && ranges < count) ranges -= ranges % threads;
  }
  if (ranges == 1 && denormals == Denormals::kKeep) {
    task(closure, 0, count, 0);
    return;
  }
  Job job{task, closure, count, ranges};
  pthreadpool_parallelize_1d_with_thread(ranges > 1 ? context.pool : nullptr, run_range, &job,
                                         static_cast<size_t>(ranges),
                                         denormals == Denormals::kFlush ? PTHREADPOOL_FLAG_DISABLE_DENORMALS : 0);
}

}  // namespace xg::runtime
