#pragma once

// The checks that kernels make of their operands.

#include <algorithm>
#include <initializer_list>

#include "runtime/step.h"

namespace xg::runtime {

Status expect_counts(const StepContext& context, size_t least_inputs, size_t most_inputs, size_t outputs = 1);
// A kInvalidModel failure that states `rule` and lists the step's operands, unless the rule `holds`.
Status expect(const StepContext& context, bool holds, const char* rule);

// All axes but the last. The rank is at least 1.
inline std::span<const int64_t> leading_shape(const TensorView& view) { return view.shape().first(view.rank - 1); }
inline int64_t last_size(const TensorView& view) { return view.sizes[view.rank - 1]; }

// The stride of an axis, made harmless where it is never used and so was never checked.
inline int64_t stride_of(const TensorView& view, int axis) {
  return view.sizes[axis] > 1 && view.elements() > 0 ? view.strides[axis] : 1;
}
inline int64_t last_stride(const TensorView& view) { return stride_of(view, view.rank - 1); }

inline bool same(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end());
}
inline bool has_shape(const TensorView& view, std::initializer_list<int64_t> sizes) {
  return same(view.shape(), {sizes.begin(), sizes.size()});
}
inline bool is_f32(const TensorView& view) { return view.dtype == DType::kF32; }

inline std::byte* element(const TensorView& view, int64_t offset) {
  return view.data + offset * static_cast<int64_t>(size_of(view.dtype));
}

}  // namespace xg::runtime
