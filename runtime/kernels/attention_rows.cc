#include "runtime/kernels/attention_rows.h"

#include "base/compiler.h"
#include "runtime/kernels/support/operands.h"
#include "runtime/kernels/support/strided_copy.h"

namespace xg::runtime {

void AttentionRows::resize(const StepContext& context, size_t input, size_t scales, int64_t readings, int64_t tiles,
                           ScratchPlan& plan) {
  const TensorView& view = context.inputs[input];
  input_ = input;
  scales_ = scales;
  dtype_ = view.dtype;
  size_ = static_cast<int64_t>(size_of(dtype_));
  keys_ = view.sizes[2];
  width_ = view.sizes[3];
  for (int axis = 0; axis < 4; ++axis) strides_[axis] = stride_of(view, axis);
  // Rows that lie far apart evict each other from the CPU's cache, so those that are read often are copied together.
  // Of a model's cache, only those are that a query sees.
  const bool is_apart = strides_[2] != width_;
  packs_head_ = !view.is_state && (strides_[3] != 1 || (is_apart && tiles > 2));
  packs_block_ =
      !packs_head_ && (strides_[3] != 1 || (is_apart && (is_half(dtype_) || (view.is_state && readings > 2))));
  widen_ = is_half(dtype_) ? convert_loop(dtype_, DType::kF32) : nullptr;
  packed_ = plan.add<std::byte>(context.threads, packs_head_ ? keys_ : packs_block_ ? kKeyBlock : 0, width_ * size_);
  wide_ = plan.add<float>(context.threads, is_f32(view) ? 0 : kKeyBlock, width_);
}

AttentionRows::Head AttentionRows::head(const StepContext& context, int64_t batch, int64_t group, size_t thread) const {
  Head head = {element(context.inputs[input_], batch * strides_[0] + group * strides_[1]), strides_[2]};
  if (dtype_ == DType::kI8) {
    const TensorView& scales = context.inputs[scales_];
    head.scales = scales.as<const float>() + batch * stride_of(scales, 0) + group * stride_of(scales, 1);
  }
  if (!packs_head_) return head;
  std::byte* packed = packed_.in(context, thread);
  copy_plane(size_, keys_, width_, head.data, {strides_[2], strides_[3]}, packed, {width_, 1});
  return {packed, width_, head.scales};
}

AttentionRows::Block AttentionRows::block(const StepContext& context, const Head& head, int64_t first, int64_t count,
                                          size_t thread) const {
  const std::byte* rows = head.data + first * head.stride * size_;
  const int64_t stride = packs_block_ ? width_ : head.stride;
  if (packs_block_) {
    copy_plane(size_, count, width_, rows, {head.stride, strides_[3]}, packed_.in(context, thread), {width_, 1});
    rows = packed_.in(context, thread);
  }
  if (dtype_ == DType::kF32) return {reinterpret_cast<const float*>(rows), stride};
  float* wide = wide_.in(context, thread);
  if (widen_ != nullptr) {
    widen_(wide, rows, nullptr, nullptr, count * width_);
    return {wide, width_};
  }
  const int64_t next_scale = stride_of(context.inputs[scales_], 2);
  for (int64_t row = 0; row < count; ++row) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(rows + row * stride);
    loops_.dequantize({bytes, false, width_, width_, head.scales + (first + row) * next_scale, nullptr},
                      wide + row * width_);
  }
  return {wide, width_};
}

void AttentionRows::prefetch(const Head& head, int64_t first, int64_t count) const {
  for (int64_t row = first; row < first + count; ++row) {
    for (int64_t i = 0; i < width_ * size_; i += 64) XG_PREFETCH(head.data + row * head.stride * size_ + i, 2);
  }
}

bool AttentionRows::is_harmless(const StepContext& context, const Head& head, size_t thread) const {
  if (context.inputs[input_].is_state) return true;
  for (int64_t first = 0; first < keys_; first += kKeyBlock) {
    const int64_t count = std::min(kKeyBlock, keys_ - first);
    const Block rows = block(context, head, first, count, thread);
    const int64_t lines = rows.stride == width_ ? 1 : count;
    for (int64_t line = 0; line < lines; ++line) {
      if (!loops_.all_finite(rows.data + line * rows.stride, count / lines * width_)) return false;
    }
  }
  return true;
}

}  // namespace xg::runtime
