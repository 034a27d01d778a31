#include "runtime/kernels/attention_mask.h"

#include <limits>

#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {

void AttentionMask::resize(const StepContext& context, bool is_given, ScratchPlan& plan) {
  keys_ = context.inputs[1].sizes[2];
  distinct_ = {};
  if (!is_given || keys_ == 0) return;
  const TensorView& mask = context.inputs[kInput];
  for (int axis = 0; axis < 4; ++axis) strides_[axis] = stride_of(mask, axis);
  for (int axis = 0; axis < 3; ++axis) distinct_[axis] = strides_[axis] == 0 ? 1 : mask.sizes[axis];
  rows_ = plan.add<VisibleKeys>(1, distinct_[0] * distinct_[1], distinct_[2]);
  staging_ = plan.add<float>(context.threads, strides_[3] == 1 ? 0 : keys_);
}

// A hugely negative number leaves its key a weight of exactly 0, unless the row has nothing else. Only a cache is
// trusted to hold no score that could make up for it.
VisibleKeys AttentionMask::scan_floats(const StepContext& context, const float* row) const {
  if (context.inputs[1].is_state && !causal_) {
    constexpr float kFarBelowZero = -1e4F;
    constexpr float kFarBelowAnyBias = -1e9F;
    const VisibleKeys zeros = loops_.scan_float_mask(row, keys_, kFarBelowZero);
    if (zeros.end > 0 && zeros.plain) return zeros;
    if (const VisibleKeys keys = loops_.scan_float_mask(row, keys_, kFarBelowAnyBias); keys.end > 0) return keys;
  }
  return loops_.scan_float_mask(row, keys_, -std::numeric_limits<float>::infinity());
}

void AttentionMask::scan(const StepContext& context) const {
  const auto work = [&](int64_t begin, int64_t end, size_t thread) {
    const TensorView& mask = context.inputs[kInput];
    float* staging = staging_.in(context, thread);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t plane = row / distinct_[2];
      const int64_t start = row_start({plane / distinct_[1], plane % distinct_[1], row % distinct_[2]});
      rows_.in(context)[row] =
          is_f32(mask) ? scan_floats(context, contiguous(mask.as<const float>() + start, strides_[3], keys_, staging))
                       : loops_.scan_bool_mask(contiguous(mask.as<const uint8_t>() + start, strides_[3], keys_,
                                                          reinterpret_cast<uint8_t*>(staging)),
                                               keys_, 0);
    }
  };
  parallel_for(context, distinct_[0] * distinct_[1] * distinct_[2], static_cast<double>(keys_) / 8, work);
}

VisibleKeys AttentionMask::unskipped(QueryId query) const {
  return {0, causal_ ? std::min(keys_, query.token + 1) : keys_, distinct_[0] == 0};
}

void AttentionMask::apply(const StepContext& context, QueryId query, int64_t first, int64_t count, float* scores,
                          int64_t stride) const {
  const TensorView& mask = context.inputs[kInput];
  const int64_t step = strides_[3];
  const int64_t start = row_start(query) + first * step;
  const auto apply_each = [&](const auto& addend_at) {
    constexpr float kSwallowsScores = -1e30F;
    for (int64_t i = 0; i < count; ++i) {
      const float addend = addend_at(start + i * step);
      scores[i * stride] = replaces_ && addend <= kSwallowsScores ? addend : scores[i * stride] + addend;
    }
  };
  if (is_f32(mask)) {
    apply_each([&](int64_t at) { return mask.as<const float>()[at]; });
  } else {
    static constexpr std::array kAddends{-std::numeric_limits<float>::infinity(), 0.0F};
    apply_each([&](int64_t at) { return kAddends[mask.as<const uint8_t>()[at] != 0 ? 1 : 0]; });
  }
}

}  // namespace xg::runtime
