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

constexpr int64_t kBandVectors = kResampleBand / kLanes;

void resample_floats(const void* rows, const void* weights, int64_t count, void* sums) {
  FloatVec total[kBandVectors];
  XG_UNROLL for (FloatVec& part : total) part = splat(0);
  for (int64_t tap = 0; tap < count; ++tap) {
    const FloatVec weight = splat(static_cast<const float*>(weights)[tap]);
    const float* row = static_cast<const float*>(rows) + tap * kResampleBand;
    XG_UNROLL for (int64_t i = 0; i < kBandVectors; ++i) total[i] =
        hn::MulAdd(load(row + i * kLanes), weight, total[i]);
  }
  XG_UNROLL for (int64_t i = 0; i < kBandVectors; ++i) store(total[i], static_cast<float*>(sums) + i * kLanes);
}

void resample_bytes(const void* rows, const void* weights, int64_t count, void* sums) {
  constexpr int kFractionBits = 22;
  const hn::Rebind<uint8_t, Ints> bytes;
  IntVec total[kBandVectors];
  XG_UNROLL for (IntVec& part : total) part = hn::Set(Ints(), 1 << (kFractionBits - 1));
  for (int64_t tap = 0; tap < count; ++tap) {
    const IntVec weight = hn::Set(Ints(), static_cast<const int32_t*>(weights)[tap]);
    const uint8_t* row = static_cast<const uint8_t*>(rows) + tap * kResampleBand;
    XG_UNROLL for (int64_t i = 0; i < kBandVectors; ++i) {
      total[i] = hn::Add(total[i], hn::Mul(hn::PromoteTo(Ints(), hn::LoadU(bytes, row + i * kLanes)), weight));
    }
  }
  XG_UNROLL for (int64_t i = 0; i < kBandVectors; ++i) {
    const auto clamped = hn::DemoteTo(bytes, hn::ShiftRight<kFractionBits>(total[i]));
    hn::StoreU(clamped, bytes, static_cast<uint8_t*>(sums) + i * kLanes);
  }
}

BlendLoop chosen_blend_loop() { return blend_line; }
ResampleLoops chosen_resample_loops() { return {resample_floats, resample_bytes}; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(chosen_blend_loop);
HWY_EXPORT(chosen_resample_loops);

BlendLoop blend_loop() { return HWY_DYNAMIC_DISPATCH(chosen_blend_loop)(); }
ResampleLoops resample_loops() { return HWY_DYNAMIC_DISPATCH(chosen_resample_loops)(); }

}  // namespace xg::runtime
#endif
