#include "runtime/kernels/simd/map_loops.h"

#include <type_traits>

#include "runtime/kernels/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels/simd/map_loops.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/contrib/math/math-inl.h>

#include "runtime/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace xg::runtime::HWY_NAMESPACE {
namespace {

using fb::MapOp;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;

// ---- Functions of floats

HWY_INLINE FloatVec full_exp(FloatVec x) {
  const ExpParts parts = exp_parts(x);
  // Scaling in two steps reaches both the denormals and infinity.
  const IntVec twice_biased = hn::Sub(parts.biased, hn::Set(Ints(), 0x4B400000 - 127));
  const IntVec half = hn::ShiftRight<1>(twice_biased);
  const FloatVec y = hn::Mul(hn::Mul(parts.mantissa, power_of_two(half)), power_of_two(hn::Sub(twice_biased, half)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-104)), hn::IfThenElse(hn::Gt(x, splat(89)), splat(kInfinity), y));
}

// The standard normal distribution's mass beyond x >= 0, from a fit of its logarithm.
HWY_INLINE FloatVec normal_tail(FloatVec x) {
  const ExpParts parts =
      exp_parts(polynomial(x, -0.693147075F, -0.797891064F, -0.318247312F, -0.0365560174F, 0.00515283945F,
                           -0.000297189812F, -4.49691007e-05F, 9.90497342e-06F, -5.62835909e-07F));
  return hn::IfThenZeroElse(hn::Gt(x, splat(6)), hn::Mul(parts.mantissa, power_of_two(parts.biased)));
}

HWY_INLINE FloatVec gelu(FloatVec x) {
  const FloatVec tail = normal_tail(hn::Abs(x));
  return hn::Mul(x, hn::IfNegativeThenElse(x, tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE FloatVec error_function(FloatVec x) {
  const FloatVec near = hn::Mul(x, polynomial(hn::Mul(x, x), 1.12837917F, -0.376126258F, 0.112835851F, -0.0268538098F,
                                              0.00518832278F, -0.000801014398F, 7.85367589e-05F));
  const FloatVec far = hn::NegMulAdd(splat(2), normal_tail(hn::Mul(hn::Abs(x), splat(1.41421356F))), splat(1));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(1)), near, hn::CopySignToAbs(far, x));
}

// ---- Functions of any lane type

template <typename V>
HWY_INLINE V pass_nan(V a, V b, V result) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) result = hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), result);
  return result;
}

template <MapOp kOp, typename V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (kOp == MapOp::Add) return hn::Add(a, b);
  if constexpr (kOp == MapOp::Multiply) return hn::Mul(a, b);
  if constexpr (kOp == MapOp::Minimum) return pass_nan(a, b, hn::Min(a, b));
  if constexpr (kOp == MapOp::Maximum) return pass_nan(a, b, hn::Max(a, b));
}

// A count that is negative or too large shifts everything out.
template <typename T>
HWY_INLINE Vector<T> shift(Vector<T> value, Vector<T> count, bool left) {
  const Tag<T> d;
  const auto last_bit = hn::Set(d, sizeof(T) * 8 - 1);
  const auto in_range = hn::Eq(hn::And(count, last_bit), count);
  const auto bits = hn::IfThenElse(in_range, count, last_bit);
  return left ? hn::IfThenElseZero(in_range, hn::Shl(value, bits)) : hn::Shr(value, bits);
}

template <typename T>
HWY_INLINE auto truth(hn::Mask<Tag<T>> mask) {
  const hn::RebindToUnsigned<Tag<T>> du;
  const auto bit = hn::IfThenElseZero(hn::RebindMask(du, mask), hn::Set(du, 1));
  if constexpr (sizeof(T) == 4) {
    return bit;
  } else {
    return hn::TruncateTo(hn::Rebind<uint32_t, Tag<T>>(), bit);
  }
}

// ---- Loops

// Applies a stateless function to vectors of tag D, and stores whatever vector it returns.
template <typename D, typename Function>
void apply(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  using T = hn::TFromD<D>;
  for (size_t i = 0; i < count; i += hn::Lanes(D())) {
    const auto y = Function{}(static_cast<const T*>(a) + i, static_cast<const T*>(b), i);
    using Out = hn::DFromV<std::remove_const_t<decltype(y)>>;
    hn::StoreU(y, Out(), static_cast<hn::TFromD<Out>*>(out) + i);
  }
}

template <typename D, typename Function>
MapLoop loop_of(D /*d*/, Function /*function*/) {
  return apply<D, Function>;
}

// Both expect a tag `d` of lanes `T` in scope.
#define XG_UNARY(expression)                                \
  loop_of(d, [](const T* from, const T*, size_t) HWY_ATTR { \
    const auto x = hn::LoadU(d, from);                      \
    return expression;                                      \
  })
#define XG_BINARY(expression)                                         \
  loop_of(d, [](const T* first, const T* second, size_t i) HWY_ATTR { \
    const auto a = hn::LoadU(d, first);                               \
    const auto b = hn::LoadU(d, second + i);                          \
    return expression;                                                \
  })
#define XG_CASE(op, loop) \
  case MapOp::op:         \
    return loop

template <typename T>
void select(void* out, const void* a, const void* b, const void* c, size_t count) {
  const Tag<T> d;
  const hn::Rebind<int32_t, Tag<T>> conditions;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto condition = hn::LoadU(conditions, static_cast<const int32_t*>(a) + i);
    Vector<T> wide;
    if constexpr (sizeof(T) == 4) {
      wide = condition;
    } else {
      wide = hn::PromoteTo(d, condition);
    }
    const auto chosen = hn::IfThenElse(hn::Eq(wide, hn::Zero(d)), hn::LoadU(d, static_cast<const T*>(c) + i),
                                       hn::LoadU(d, static_cast<const T*>(b) + i));
    hn::StoreU(chosen, d, static_cast<T*>(out) + i);
  }
}

// Highway's functions hold on a range only. An element outside it goes to the C library, and its neighbours do not, so
// that no result depends on them.
template <MapOp kOp>
void within_range(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  constexpr bool kPeriodic = kOp == MapOp::Sin || kOp == MapOp::Cos;
  constexpr float kHighest = kPeriodic ? 30000 : kOp == MapOp::Expm1 ? 80 : 1e30F;
  constexpr float kLowest = kOp == MapOp::Log ? 1e-37F : kOp == MapOp::Log1p ? -0.999F : -kHighest;
  const Floats d;
  for (size_t i = 0; i < count; i += kLanes) {
    float* to = static_cast<float*>(out) + i;
    const FloatVec given = load(static_cast<const float*>(a) + i);
    const auto is_within = hn::And(hn::Ge(given, splat(kLowest)), hn::Le(given, splat(kHighest)));
    const FloatVec x = hn::IfThenElse(is_within, given, splat(1));
    if constexpr (kOp == MapOp::Expm1) store(hn::Expm1(d, x), to);
    if constexpr (kOp == MapOp::Log) store(hn::Log(d, x), to);
    if constexpr (kOp == MapOp::Log1p) store(hn::Log1p(d, x), to);
    if constexpr (kOp == MapOp::Sin) store(hn::Sin(d, x), to);
    if constexpr (kOp == MapOp::Cos) store(hn::Cos(d, x), to);
    if constexpr (kOp == MapOp::Tanh) store(hn::Tanh(d, x), to);
    if (hn::AllTrue(d, is_within)) continue;
    float others[kLanes];
    store(given, others);
    scalar_map_loop(kOp, DType::kF32)(others, others, nullptr, nullptr, kLanes);
    store(hn::IfThenElse(is_within, load(to), load(others)), to);
  }
}

MapLoop f32_loop(MapOp op) {
  using T = float;
  static constexpr Floats d;
  switch (op) {
    XG_CASE(Exp, XG_UNARY(full_exp(x)));
    XG_CASE(Erf, XG_UNARY(error_function(x)));
    XG_CASE(Sigmoid, XG_UNARY(sigmoid(x)));
    XG_CASE(Silu, XG_UNARY(hn::Mul(x, sigmoid(x))));
    XG_CASE(Gelu, XG_UNARY(gelu(x)));
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    XG_CASE(GeluTanh, XG_UNARY(hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 0.0713548163F))))));
    XG_CASE(Expm1, within_range<MapOp::Expm1>);
    XG_CASE(Log, within_range<MapOp::Log>);
    XG_CASE(Log1p, within_range<MapOp::Log1p>);
    XG_CASE(Sin, within_range<MapOp::Sin>);
    XG_CASE(Cos, within_range<MapOp::Cos>);
    XG_CASE(Tanh, within_range<MapOp::Tanh>);
    default:
      return nullptr;
  }
}

template <typename T>
MapLoop float_loop(MapOp op) {
  static constexpr Tag<T> d;
  switch (op) {
    XG_CASE(Floor, XG_UNARY(hn::Floor(x)));
    XG_CASE(Ceil, XG_UNARY(hn::Ceil(x)));
    XG_CASE(Round, XG_UNARY(hn::Round(x)));
    XG_CASE(Trunc, XG_UNARY(hn::Trunc(x)));
    XG_CASE(Sqrt, XG_UNARY(hn::Sqrt(x)));
    XG_CASE(Rsqrt, XG_UNARY(hn::Div(hn::Set(d, 1), hn::Sqrt(x))));
    XG_CASE(Reciprocal, XG_UNARY(hn::Div(hn::Set(d, 1), x)));
    XG_CASE(Hardswish, XG_UNARY(hn::Div(hn::Mul(x, hn::Clamp(hn::Add(x, hn::Set(d, 3)), hn::Zero(d), hn::Set(d, 6))),
                                        hn::Set(d, 6))));
    XG_CASE(Divide, XG_BINARY(hn::Div(a, b)));
    default:
      return sizeof(T) == 4 ? f32_loop(op) : nullptr;
  }
}

template <typename T>
MapLoop integer_loop(MapOp op) {
  static constexpr Tag<T> d;
  switch (op) {
    XG_CASE(Not, XG_UNARY(hn::Not(x)));
    XG_CASE(And, XG_BINARY(hn::And(a, b)));
    XG_CASE(Or, XG_BINARY(hn::Or(a, b)));
    XG_CASE(Xor, XG_BINARY(hn::Xor(a, b)));
    XG_CASE(ShiftLeft, XG_BINARY(shift<T>(a, b, true)));
    XG_CASE(ShiftRight, XG_BINARY(shift<T>(a, b, false)));
    default:
      return nullptr;
  }
}

template <typename T>
MapLoop any_loop(MapOp op) {
  static constexpr Tag<T> d;
  switch (op) {
    XG_CASE(Abs, XG_UNARY(hn::Abs(x)));
    XG_CASE(Negate, XG_UNARY(hn::Neg(x)));
    XG_CASE(Sign, XG_UNARY(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Set(d, -1),
                                          hn::IfThenElseZero(hn::Gt(x, hn::Zero(d)), hn::Set(d, 1)))));
    XG_CASE(Square, XG_UNARY(hn::Mul(x, x)));
    XG_CASE(Add, XG_BINARY(hn::Add(a, b)));
    XG_CASE(Subtract, XG_BINARY(hn::Sub(a, b)));
    XG_CASE(Multiply, XG_BINARY(hn::Mul(a, b)));
    XG_CASE(Minimum, XG_BINARY(combine<MapOp::Minimum>(a, b)));
    XG_CASE(Maximum, XG_BINARY(combine<MapOp::Maximum>(a, b)));
    XG_CASE(Equal, XG_BINARY(truth<T>(hn::Eq(a, b))));
    // Highway's Ne is false for NaN on some targets.
    XG_CASE(NotEqual, XG_BINARY(truth<T>(hn::Not(hn::Eq(a, b)))));
    XG_CASE(Less, XG_BINARY(truth<T>(hn::Lt(a, b))));
    XG_CASE(LessEqual, XG_BINARY(truth<T>(hn::Le(a, b))));
    XG_CASE(Where, select<hwy::MakeSigned<T>>);
    default:
      if constexpr (hwy::IsFloat<T>()) {
        return float_loop<T>(op);
      } else {
        return integer_loop<T>(op);
      }
  }
}

MapLoop vector_map_loop(MapOp op, DType lane) {
  return with_lane(lane, [op]<typename T>(T) { return any_loop<T>(op); });
}

// ---- Conversions

template <typename T, typename Wide>
MapLoop promote() {
  static constexpr hn::Rebind<T, Tag<Wide>> d;
  return XG_UNARY(hn::PromoteTo(Tag<Wide>(), x));
}

template <typename T, typename Narrow>
MapLoop truncate() {
  static constexpr Tag<T> d;
  return XG_UNARY(hn::TruncateTo(hn::Rebind<Narrow, Tag<T>>(), x));
}

void f32_to_i32(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  for (size_t i = 0; i < count; i += kLanes) {
    const float* from = static_cast<const float*>(a) + i;
    int32_t* to = static_cast<int32_t*>(out) + i;
    if (hn::AllTrue(Floats(), hn::Lt(hn::Abs(load(from)), splat(0x1p31F)))) {
      hn::StoreU(hn::ConvertInRangeTo(Ints(), load(from)), Ints(), to);
    } else {
      scalar_convert_loop(DType::kF32, DType::kI32)(to, from, nullptr, nullptr, HWY_MIN(count - i, size_t{kLanes}));
    }
  }
}

HWY_INLINE auto round_to_bf16(FloatVec x) {
  const Tag<uint32_t> d;
  const auto bits = hn::BitCast(d, x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(d, 1));
  const auto rounded = hn::IfThenElse(hn::RebindMask(d, hn::IsNaN(x)), hn::Or(bits, hn::Set(d, 0x400000)),
                                      hn::Add(hn::Add(bits, hn::Set(d, 0x7FFF)), odd));
  return hn::TruncateTo(hn::Rebind<uint16_t, Floats>(), hn::ShiftRight<16>(rounded));
}

// Highway's emulation of float16 knows neither infinity nor NaN.
constexpr bool kHasF16 = HWY_TARGET <= HWY_AVX2 || HWY_ARCH_ARM_A64;

MapLoop convert_from_f32(DType to) {
  using T = float;
  static constexpr Floats d;
  if (to == DType::kBF16) return XG_UNARY(round_to_bf16(x));
  if (to == DType::kF16 && kHasF16) return XG_UNARY(hn::DemoteTo(hn::Rebind<hwy::float16_t, Floats>(), x));
  if (to == DType::kF64) return promote<float, double>();
  return to == DType::kI32 ? f32_to_i32 : nullptr;
}

MapLoop convert_from_i32(DType to) {
  using T = int32_t;
  static constexpr Ints d;
  using Flags = hn::Rebind<uint8_t, Ints>;
  if (to == DType::kF32) return XG_UNARY(hn::ConvertTo(Floats(), x));
  if (to == DType::kBool) return XG_UNARY(hn::TruncateTo(Flags(), truth<T>(hn::Ne(x, hn::Zero(d)))));
  if (to == DType::kI8 || to == DType::kU8) return truncate<uint32_t, uint8_t>();
  if (to == DType::kI16) return truncate<uint32_t, uint16_t>();
  return to == DType::kI64 ? promote<int32_t, int64_t>() : promote<int32_t, double>();
}

// Any byte but 0 is true.
MapLoop convert_from_bool() {
  using T = uint8_t;
  static constexpr hn::Rebind<T, Ints> d;
  return XG_UNARY(hn::PromoteTo(Ints(), hn::Min(x, hn::Set(d, 1))));
}

MapLoop vector_convert_loop(DType from, DType to) {
  switch (from) {
    case DType::kF32:
      return convert_from_f32(to);
    case DType::kI32:
      return convert_from_i32(to);
    case DType::kBool:
      return convert_from_bool();
    case DType::kF16:
      return kHasF16 ? promote<hwy::float16_t, float>() : nullptr;
    case DType::kBF16:
      return promote<hwy::bfloat16_t, float>();
    case DType::kI8:
      return promote<int8_t, int32_t>();
    case DType::kU8:
      return promote<uint8_t, int32_t>();
    case DType::kI16:
      return promote<int16_t, int32_t>();
    case DType::kI64:
      return to == DType::kI32 ? truncate<uint64_t, uint32_t>() : nullptr;
    default:
      return nullptr;
  }
}

// ---- Folds

template <MapOp kOp, typename D>
HWY_INLINE hn::TFromD<D> fold_lanes(D d, hn::Vec<D> values) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::GetLane(values);
  } else {
    const hn::Half<D> half;
    (void)d;
    return fold_lanes<kOp>(half, combine<kOp>(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
  }
}

template <MapOp kOp, typename T>
void fold(void* out, const void* a, const void* /*b*/, const void* /*c*/, size_t count) {
  const Tag<T> d;
  const size_t lanes = hn::Lanes(d);
  const T* values = static_cast<const T*>(a);
  const auto neutral = hn::Set(d, kOp == MapOp::Add ? 0 : kOp == MapOp::Multiply ? 1 : values[0]);
  auto even = neutral;
  auto odd = neutral;
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = combine<kOp>(even, hn::LoadU(d, values + i));
    odd = combine<kOp>(odd, hn::LoadU(d, values + i + lanes));
  }
  for (; i < count; i += lanes) even = combine<kOp>(even, hn::LoadNOr(neutral, d, values + i, count - i));
  *static_cast<T*>(out) = fold_lanes<kOp>(d, combine<kOp>(even, odd));
}

MapLoop vector_fold_loop(MapOp op, DType lane) {
  return with_lane(lane, [op]<typename T>(T) -> MapLoop {
    if (op == MapOp::Add) return fold<MapOp::Add, T>;
    if (op == MapOp::Multiply) return fold<MapOp::Multiply, T>;
    return op == MapOp::Minimum ? fold<MapOp::Minimum, T> : fold<MapOp::Maximum, T>;
  });
}

#undef XG_UNARY
#undef XG_BINARY
#undef XG_CASE

}  // namespace
}  // namespace xg::runtime::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace xg::runtime {

HWY_EXPORT(vector_map_loop);
HWY_EXPORT(vector_convert_loop);
HWY_EXPORT(vector_fold_loop);

MapLoop map_loop(fb::MapOp op, DType lane) {
  const MapLoop loop = HWY_DYNAMIC_DISPATCH(vector_map_loop)(op, lane);
  return loop != nullptr ? loop : scalar_map_loop(op, lane);
}

MapLoop convert_loop(DType from, DType to) {
  if (from == to) return nullptr;
  const MapLoop loop = HWY_DYNAMIC_DISPATCH(vector_convert_loop)(from, to);
  return loop != nullptr ? loop : scalar_convert_loop(from, to);
}

MapLoop fold_loop(fb::MapOp op, DType lane) { return HWY_DYNAMIC_DISPATCH(vector_fold_loop)(op, lane); }

}  // namespace xg::runtime
#endif
