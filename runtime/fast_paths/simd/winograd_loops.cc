#include "runtime/fast_paths/simd/winograd_loops.h"

#include <array>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/fast_paths/simd/winograd_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include "runtime/fast_paths/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

// The polynomials are evaluated at 0, a, -a, b, -b and infinity. The input and the filter are transformed without the
// divisors of the interpolation; the output's transform applies them, times `kCommon` so that integers stay whole.
struct FloatPoints {
  // These round far less than 1 and 2 would.
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kCommon = 1;
};

// Inputs grow by at most 100 times and weights by 49, so both fit 16 bits.
struct IntegerPoints {
  static constexpr float kA = 1;
  static constexpr float kB = 2;
  static constexpr float kCommon = 24;
};

template <typename V>
using Points = std::conditional_t<hwy::IsFloat<hn::TFromV<V>>(), FloatPoints, IntegerPoints>;

// The factor is a constant, so the branches vanish.
template <typename V>
HWY_INLINE V times(float factor, V v) {
  if (factor == 1) return v;
  if constexpr (!hwy::IsFloat<hn::TFromV<V>>()) {
    if (factor == 2) return hn::Add(v, v);
    if (factor == 4) return hn::ShiftLeft<2>(v);
    if (factor == 8) return hn::ShiftLeft<3>(v);
  }
  return hn::Mul(v, hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(factor)));
}

// base + factor * v.
template <typename V>
HWY_INLINE V plus(V base, float factor, V v) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::MulAdd(v, splat(factor), base);
  } else {
    return factor < 0 ? hn::Sub(base, times(-factor, v)) : hn::Add(base, times(factor, v));
  }
}

template <typename V>
HWY_INLINE void transform_input_line(V (&d)[6]) {
  constexpr float kA = Points<V>::kA;
  constexpr float kB = Points<V>::kB;
  const V even_a = plus(d[4], -kB * kB, d[2]);
  const V odd_a = plus(d[3], -kB * kB, d[1]);
  const V even_b = plus(d[4], -kA * kA, d[2]);
  const V odd_b = plus(d[3], -kA * kA, d[1]);
  d[0] = plus(even_a, -kA * kA, plus(d[2], -kB * kB, d[0]));
  d[5] = plus(plus(d[5], -kB * kB, d[3]), -kA * kA, odd_a);
  d[1] = plus(even_a, kA, odd_a);
  d[2] = plus(even_a, -kA, odd_a);
  d[3] = plus(even_b, kB, odd_b);
  d[4] = plus(even_b, -kB, odd_b);
}

template <typename V>
HWY_INLINE V filter_at(int64_t point, V g0, V g1, V g2) {
  if (point == 0 || point == 5) return point == 0 ? g0 : g2;
  const float p = point <= 2 ? Points<V>::kA : Points<V>::kB;
  return plus(plus(g0, p * p, g2), point % 2 == 1 ? p : -p, g1);
}

// Leaves the four outputs in m[0] to m[3].
template <typename V>
HWY_INLINE void transform_output_line(V (&m)[6]) {
  constexpr float kA = Points<V>::kA;
  constexpr float kB = Points<V>::kB;
  constexpr float kCommon = Points<V>::kCommon;
  constexpr float kForA = kCommon / (2 * kA * kA * (kA * kA - kB * kB));
  constexpr float kForB = kCommon / (2 * kB * kB * (kB * kB - kA * kA));
  const V even_a = hn::Add(m[1], m[2]);
  const V odd_a = hn::Sub(m[1], m[2]);
  const V even_b = hn::Add(m[3], m[4]);
  const V odd_b = hn::Sub(m[3], m[4]);
  m[0] = plus(plus(times(kForB, even_b), kForA, even_a), kCommon / (kA * kA * kB * kB), m[0]);
  m[1] = plus(times(kForB * kB, odd_b), kForA * kA, odd_a);
  m[2] = plus(times(kForB * kB * kB, even_b), kForA * kA * kA, even_a);
  m[3] = plus(plus(times(kCommon, m[5]), kForB * kB * kB * kB, odd_b), kForA * kA * kA * kA, odd_a);
}

template <typename D>
void transform_input(const void* const* pixels, int64_t first, int64_t channels, int32_t* to, int64_t point_stride) {
  using V = hn::Vec<D>;
  for (int64_t channel = first; channel < first + channels; channel += hn::MaxLanes(D()), to += kLanes) {
    V half_done[6][6];
    for (int64_t x = 0; x < 6; ++x) {
      V line[6];
      XG_UNROLL for (int64_t y = 0; y < 6; ++y) {
        if constexpr (std::is_same_v<D, Floats>) {
          line[y] = load(static_cast<const float*>(pixels[y * 6 + x]) + channel);
        } else {
          line[y] = hn::PromoteTo(
              D(), hn::LoadU(hn::Rebind<int8_t, D>(), static_cast<const int8_t*>(pixels[y * 6 + x]) + channel));
        }
      }
      transform_input_line(line);
      XG_UNROLL for (int64_t y = 0; y < 6; ++y) half_done[y][x] = line[y];
    }
    for (int64_t y = 0; y < 6; ++y) {
      V line[6];
      XG_UNROLL for (int64_t x = 0; x < 6; ++x) line[x] = half_done[y][x];
      transform_input_line(line);
      XG_UNROLL for (int64_t x = 0; x < 6; ++x) store_words(line[x], to + (y * 6 + x) * point_stride);
    }
  }
}

template <int64_t kRow, typename Read>
HWY_INLINE void transform_filter_vector(const int32_t* weights, const Read& read, int32_t* to, int64_t point_stride) {
  const auto column = [&](int64_t x) HWY_ATTR XG_INLINED_LAMBDA {
    const auto tap = [&](int64_t y) HWY_ATTR { return read(load_words(weights + (3 * y + x) * kPanel)); };
    return filter_at(kRow, tap(0), tap(1), tap(2));
  };
  const auto g0 = column(0);
  const auto g1 = column(1);
  const auto g2 = column(2);
  XG_UNROLL for (int64_t point = 0; point < 6; ++point)
      store_words(filter_at(point, g0, g1, g2), to + point * point_stride);
}

template <bool kFloats, int64_t kRow>
void transform_filter_row(const int32_t* weights, int64_t words, int32_t* to, int64_t point_stride) {
  for (; words > 0; --words, weights += 9 * kPanel, to += (kFloats ? 1 : 2) * kPanel) {
    XG_UNROLL for (int64_t j = 0; j < kPanel; j += kLanes) {
      if constexpr (kFloats) {
        transform_filter_vector<kRow>(
            weights + j, [](IntVec v) HWY_ATTR { return hn::BitCast(Floats(), v); }, to + j, point_stride);
      } else {
        transform_filter_vector<kRow>(
            weights + j, [](IntVec v) HWY_ATTR { return even_bytes(v); }, to + j, point_stride);
        transform_filter_vector<kRow>(
            weights + j, [](IntVec v) HWY_ATTR { return odd_bytes(v); }, to + kPanel + j, point_stride);
      }
    }
  }
}

template <bool kFloats>
void transform_filter(const int32_t* weights, int64_t words, int64_t row, int32_t* to, int64_t point_stride) {
  static constexpr std::array kRows{transform_filter_row<kFloats, 0>, transform_filter_row<kFloats, 1>,
                                    transform_filter_row<kFloats, 2>, transform_filter_row<kFloats, 3>,
                                    transform_filter_row<kFloats, 4>, transform_filter_row<kFloats, 5>};
  kRows[row](weights, words, to, point_stride);
}

// Integer sums are 24 * 24 = 9 * 64 times too large, modulo 2^32, where 9 has an inverse.
HWY_INLINE IntVec remove_common(IntVec sums) { return hn::ShiftRight<6>(hn::Mul(sums, hn::Set(Ints(), 0x38E38E39))); }
HWY_INLINE FloatVec remove_common(FloatVec sums) { return sums; }

template <typename D>
void transform_output(const int32_t* products, int64_t point_stride, int64_t tiles, int64_t channels, bool add,
                      int32_t* sums) {
  using V = hn::Vec<D>;
  const int64_t step = channels > kLanes ? 1 : 2;
  for (int64_t vector = 0; vector < 2 * tiles; vector += step, products += step * kLanes) {
    V half_done[4][6];
    for (int64_t x = 0; x < 6; ++x) {
      V line[6];
      XG_UNROLL for (int64_t y = 0; y < 6; ++y) line[y] =
          hn::BitCast(D(), load_words(products + (y * 6 + x) * point_stride));
      transform_output_line(line);
      XG_UNROLL for (int64_t y = 0; y < 4; ++y) half_done[y][x] = line[y];
    }
    for (int64_t y = 0; y < 4; ++y) {
      V line[6];
      XG_UNROLL for (int64_t x = 0; x < 6; ++x) line[x] = half_done[y][x];
      transform_output_line(line);
      XG_UNROLL for (int64_t x = 0; x < 4; ++x) {
        int32_t* to = sums + (vector / 2 * 16 + y * 4 + x) * kPanel + vector % 2 * kLanes;
        const V value = remove_common(line[x]);
        store_words(add ? hn::Add(value, hn::BitCast(D(), load_words(to))) : value, to);
      }
    }
  }
}

void weigh_pixels(const float* pixels, int64_t count, int64_t channels, const float* weights, float* to) {
  const int64_t whole = channels - channels % kLanes;
  for (int64_t pixel = 0; pixel < count; ++pixel, pixels += channels) {
    FloatVec sum = splat(0);
    for (int64_t i = 0; i < whole; i += kLanes) sum = hn::MulAdd(hn::Abs(load(pixels + i)), load(weights + i), sum);
    if (whole < channels) {
      sum = hn::MulAdd(hn::Abs(hn::LoadN(Floats(), pixels + whole, channels - whole)), load(weights + whole), sum);
    }
    to[pixel] = hn::ReduceSum(Floats(), sum);
  }
}

void convolve_directly(const void* const* pixels, int64_t channels, const float* weights, float* sums) {
  for (int64_t y = 0; y < 4; ++y, pixels += 6, sums += 4 * kPanel) {
    FloatVec totals[4][2];
    XG_UNROLL for (int64_t i = 0; i < 8; ++i) totals[i / 2][i % 2] = splat(0);
    for (int64_t channel = 0; channel < channels; ++channel) {
      XG_UNROLL for (int64_t tap = 0; tap < 9; ++tap) {
        const float* panel = weights + (channel * 9 + tap) * kPanel;
        XG_UNROLL for (int64_t x = 0; x < 4; ++x) {
          const FloatVec value = splat(static_cast<const float*>(pixels[tap / 3 * 6 + tap % 3 + x])[channel]);
          XG_UNROLL for (int64_t j = 0; j < 2; ++j) totals[x][j] =
              hn::MulAdd(value, load(panel + j * kLanes), totals[x][j]);
        }
      }
    }
    XG_UNROLL for (int64_t i = 0; i < 8; ++i) store(totals[i / 2][i % 2], sums + i * kLanes);
  }
}

const WinogradLoops* loops() {
  static constexpr WinogradLoops kLoops{
      .floats = {transform_input<Floats>, transform_filter<true>, transform_output<Floats>},
      .integers = {transform_input<Shorts>, transform_filter<false>, transform_output<Ints>},
      .weigh_pixels = weigh_pixels,
      .convolve_directly = convolve_directly,
  };
  return &kLoops;
}

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(loops);

const WinogradLoops& winograd_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace xg::runtime
#endif
