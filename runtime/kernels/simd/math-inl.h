// Vector functions that several loops use. Highway includes this once for each target.
#if defined(XG_SIMD_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef XG_SIMD_MATH_INL_H
#undef XG_SIMD_MATH_INL_H
#else
#define XG_SIMD_MATH_INL_H
#endif

#include <hwy/highway.h>

#include <limits>

#include "base/compiler.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::ScalableTag<int32_t>;
using FloatVec = hn::Vec<Floats>;
using IntVec = hn::Vec<Ints>;

inline constexpr int64_t kLanes = hn::MaxLanes(Floats());
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE FloatVec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE FloatVec load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(FloatVec value, float* to) { hn::StoreU(value, Floats(), to); }

// For the sums of a tile, which GCC would otherwise move from one register to another, and then to the stack.
HWY_INLINE FloatVec add_product(FloatVec a, FloatVec b, FloatVec sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && XG_HAS_GNU_EXTENSIONS
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
#else
  return hn::MulAdd(a, b, sum);
#endif
}

// Stores the first `count` lanes, or all if there are fewer.
HWY_INLINE void store_up_to(FloatVec value, float* to, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    store(value, to);
  } else {
    hn::StoreN(value, Floats(), to, static_cast<size_t>(count));
  }
}

// Coefficients start with the constant one.
template <typename... Rest>
HWY_INLINE FloatVec polynomial(FloatVec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// exp(x) is mantissa * 2^n, where the low bits of `biased` hold n + 127.
struct ExpParts {
  FloatVec mantissa;
  IntVec biased;
};

HWY_INLINE ExpParts exp_parts(FloatVec x) {
  const FloatVec rounder = splat(0x1.8p23F + 127);
  const FloatVec biased = hn::MulAdd(x, splat(1.44269504F), rounder);
  const FloatVec n = hn::Sub(biased, rounder);
  // ln 2 in two parts, the first short enough for its product to be exact.
  const FloatVec rest = hn::NegMulAdd(n, splat(1.42860677e-6F), hn::NegMulAdd(n, splat(0.693145752F), x));
  return {polynomial(rest, 1.0F, 0.999999706F, 0.499991477F, 0.166676382F, 0.041898185F, 0.0082902862F),
          hn::BitCast(Ints(), biased)};
}

HWY_INLINE FloatVec power_of_two(IntVec biased) { return hn::BitCast(Floats(), hn::ShiftLeft<23>(biased)); }

// exp(x) for x <= 0 or NaN. Results that would be denormal are 0.
HWY_INLINE FloatVec exp_of_negative(FloatVec x) {
  const ExpParts parts = exp_parts(x);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.3F)), hn::Mul(parts.mantissa, power_of_two(parts.biased)));
}

// 1 / (1 + exp(-x)), halved above and below so that the exponent fits for as long as exp(-x) is finite.
HWY_INLINE FloatVec sigmoid(FloatVec x) {
  const ExpParts parts = exp_parts(hn::Neg(x));
  const FloatVec half = hn::Mul(parts.mantissa, power_of_two(hn::Sub(parts.biased, hn::Set(Ints(), 1))));
  const FloatVec y = hn::Div(splat(0.5F), hn::Add(hn::IfThenZeroElse(hn::Gt(x, splat(80)), half), splat(0.5F)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-88.72283F)), y);
}

}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
