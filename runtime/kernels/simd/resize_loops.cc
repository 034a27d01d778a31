#include "runtime/kernels/simd/resize_loops.h"

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/resize_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

void blend_line(const float* image, const Blend& down, const Blend* across, int64_t columns, int64_t channels,
                float* line) {
  const float* top = image + down.first;
  const float* bottom = image + down.second;
  const FloatVec upper = splat(1 - down.share);
  const FloatVec lower = splat(down.share);
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t first = across[column].first;
    const int64_t second = across[column].second;
    const FloatVec left = splat(1 - across[column].share);
    const FloatVec right = splat(across[column].share);
    for (int64_t i = 0; i < channels; i += kLanes) {
      const FloatVec above = hn::MulAdd(load(top + first + i), left, hn::Mul(load(top + second + i), right));
      const FloatVec below = hn::MulAdd(load(bottom + first + i), left, hn::Mul(load(bottom + second + i), right));
      // What runs over into the next pixel is written again.
      store_up_to(hn::MulAdd(above, upper, hn::Mul(below, lower)), line + column * channels + i,
                  (columns - column) * channels - i);
    }
  }
}

BlendLoop chosen_blend_loop() { return blend_line; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(chosen_blend_loop);

BlendLoop blend_loop() { return HWY_DYNAMIC_DISPATCH(chosen_blend_loop)(); }

}  // namespace xg::runtime
#endif
