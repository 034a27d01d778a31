#pragma once

// What the kernels' files share: a factory each, and the checks of their operands.

#include <algorithm>
#include <initializer_list>
#include <memory>

#include "runtime/step.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

std::unique_ptr<Step> make_map(const fb::Map& map);
std::unique_ptr<Step> make_copy();
std::unique_ptr<Step> make_gather();
std::unique_ptr<Step> make_scatter(const fb::Scatter& scatter);
std::unique_ptr<Step> make_reduce(const fb::Reduce& reduce);
std::unique_ptr<Step> make_mean();
std::unique_ptr<Step> make_softmax();
std::unique_ptr<Step> make_bilinear_resize(bool aligns_corners);
std::unique_ptr<Step> make_scan(const fb::Scan& scan);
std::unique_ptr<Step> make_sort(const fb::Sort& sort);
std::unique_ptr<Step> make_normalize(const fb::Normalize& normalize);
std::unique_ptr<Step> make_attention(const fb::Attention& attention);
std::unique_ptr<Step> make_rope(const fb::Rope& rope);
std::unique_ptr<Step> make_quantized_matmul(const fb::QuantizedMatmul& matmul);
std::unique_ptr<Step> make_double_product();
std::unique_ptr<Step> make_check(const fb::Check& check);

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
