#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/kernels/simd/float_loops.h"
#include "runtime/kernels/support/parallel.h"

namespace xg::runtime {

struct QueryId {
  int64_t batch;
  int64_t head;
  int64_t token;
};

// Which keys each query sees. Most masks leave one unbroken range, and then scores need no other masking.
class AttentionMask {
 public:
  AttentionMask(bool causal, bool replaces) : causal_(causal), replaces_(replaces) {}

  void resize(const StepContext& context, bool is_given, ScratchPlan& plan);
  // Looks once at each distinct row of the mask. Comes before the rest in every run.
  void scan(const StepContext& context) const;

  VisibleKeys visible(const StepContext& context, QueryId query) const {
    VisibleKeys keys{0, keys_, true};
    if (distinct_[0] != 0) {
      const auto along = [&](int axis, int64_t index) { return distinct_[axis] == 1 ? 0 : index; };
      keys = rows_.in(context)[(along(0, query.batch) * distinct_[1] + along(1, query.head)) * distinct_[2] +
                               along(2, query.token)];
    }
    if (causal_) keys.end = std::min(keys.end, query.token + 1);
    return keys.begin < keys.end ? keys : VisibleKeys{0, 0, true};
  }

  // The same, with every key that the mask hides left for apply().
  VisibleKeys unskipped(QueryId query) const;
  // For a row that is not plain: masks the scores of keys [first, first + count), which lie `stride` apart.
  void apply(const StepContext& context, QueryId query, int64_t first, int64_t count, float* scores,
             int64_t stride) const;

 private:
  static constexpr size_t kInput = 3;

  int64_t row_start(QueryId query) const {
    return query.batch * strides_[0] + query.head * strides_[1] + query.token * strides_[2];
  }

  VisibleKeys scan_floats(const StepContext& context, const float* row) const;

  const FloatLoops& loops_ = float_loops();
  bool causal_;
  bool replaces_;
  int64_t keys_ = 0;
  std::array<int64_t, 3> distinct_{};  // Along batch, head and token. All 0 without a mask.
  std::array<int64_t, 4> strides_{};
  ScratchPlan::Array<VisibleKeys> rows_;
  ScratchPlan::Array<float> staging_;
};

}  // namespace xg::runtime
