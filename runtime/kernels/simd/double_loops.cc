#include "runtime/kernels/simd/double_loops.h"

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/double_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void add_tile(const double* left, const double* right, int64_t depth, int64_t columns, double* sums, int64_t stride) {
  constexpr hn::CappedTag<double, kDoubleTileColumns / 2> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  for (int64_t column = 0; column < columns; column += 2 * kWidth) {
    hn::Vec<decltype(d)> totals[2 * kDoubleTileRows];
    XG_UNROLL
    for (auto& total : totals) total = hn::Zero(d);
    for (int64_t k = 0; k < depth; ++k) {
      XG_UNROLL
      for (int64_t i = 0; i < 2 * kDoubleTileRows; ++i) {
        const auto factors = hn::LoadU(d, right + k * kDoubleTileColumns + column + i % 2 * kWidth);
        totals[i] = hn::MulAdd(hn::Set(d, left[k * kDoubleTileRows + i / 2]), factors, totals[i]);
      }
    }
    XG_UNROLL
    for (int64_t i = 0; i < 2 * kDoubleTileRows; ++i) {
      double* to = sums + i / 2 * stride + column + i % 2 * kWidth;
      hn::StoreU(hn::Add(hn::LoadU(d, to), totals[i]), d, to);
    }
  }
}

DoubleTileLoop chosen_tile_loop() { return add_tile; }

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(chosen_tile_loop);

DoubleTileLoop double_tile_loop() { return HWY_DYNAMIC_DISPATCH(chosen_tile_loop)(); }

}  // namespace xg::runtime
#endif
