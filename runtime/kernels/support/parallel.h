#pragma once

#include <cstddef>
#include <cstdint>

#include "base/checked.h"
#include "runtime/step.h"

namespace xg::runtime {

using RangeTask = void (*)(const void* closure, int64_t begin, int64_t end, size_t thread);
void run_ranges(const StepContext& context, int64_t count, double item_cycles, RangeTask task, const void* closure);

// Calls work(begin, end, thread) on ranges that cover [0, count). Work too small to repay the pool's cost stays on the
// calling thread; `item_cycles` is a rough guess.
template <typename Work>
void parallel_for(const StepContext& context, int64_t count, double item_cycles, const Work& work) {
  const RangeTask task = [](const void* closure, int64_t begin, int64_t end, size_t thread) {
    (*static_cast<const Work*>(closure))(begin, end, thread);
  };
  run_ranges(context, count, item_cycles, task, &work);
}

// Divides a step's scratch into 64-byte aligned arrays, each with room for a vector to overrun it.
class ScratchPlan {
 public:
  template <typename T>
  struct Array {
    size_t offset = 0;
    size_t thread_stride = 0;

    T* in(const StepContext& context, size_t thread = 0) const {
      return reinterpret_cast<T*>(context.scratch + offset + thread * thread_stride);
    }
  };

  // `rows` x `columns` elements for each of `threads`.
  template <typename T>
  Array<T> add(size_t threads, int64_t rows, int64_t columns = 1) {
    const double wanted = static_cast<double>(rows) * static_cast<double>(columns) * sizeof(T);
    too_large_ = too_large_ || wanted * static_cast<double>(threads) > static_cast<double>(kMaxTensorBytes);
    if (too_large_) return {};
    const Array<T> array{bytes_, round_up(static_cast<size_t>(wanted), kAlignment) + kAlignment};
    bytes_ += array.thread_stride * threads;
    return array;
  }

  Result<size_t> bytes() const {
    if (too_large_) return failure(Code::kOutOfMemory, "the step needs more working memory than is allowed");
    return bytes_;
  }

 private:
  static constexpr size_t kAlignment = 64;

  size_t bytes_ = 0;
  bool too_large_ = false;
};

}  // namespace xg::runtime
