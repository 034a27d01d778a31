#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "base/checked.h"
#include "base/half.h"
#include "runtime/kernels/simd/map_loops.h"

namespace xg::runtime {
namespace {

using fb::MapOp;

template <typename T, typename Function>
MapLoop unary(Function /*stateless*/) {
  return [](void* out, const void* a, const void*, const void*, size_t count) {
    using Out = decltype(Function{}(T{}));
    for (size_t i = 0; i < count; ++i) static_cast<Out*>(out)[i] = Function{}(static_cast<const T*>(a)[i]);
  };
}

template <typename T, typename Function>
MapLoop binary(Function /*stateless*/) {
  return [](void* out, const void* a, const void* b, const void*, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      static_cast<T*>(out)[i] = static_cast<T>(Function{}(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]));
    }
  };
}

// Python's floor division, which is exact where floor(a / b) is not.
template <typename T>
T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T quotient = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0) ? 1 : 0);
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T whole = std::floor(quotient);
  return quotient - whole > T{0.5} ? whole + 1 : whole;
}

template <typename T>
T float_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && (b < 0) != (rest < 0) ? rest + b : rest;
}

#define XG_UNARY(op, expression) \
  case MapOp::op:                \
    return unary<T>([](T x) -> T { return expression; })
#define XG_BINARY(op, expression) \
  case MapOp::op:                 \
    return binary<T>([](T a, T b) { return expression; })

template <typename T>
MapLoop float_loop(MapOp op) {
  static constexpr T kRootHalf = std::numbers::sqrt2_v<T> / 2;
  static constexpr T kRootTwoOverPi = std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  switch (op) {
    XG_UNARY(Exp, std::exp(x));
    XG_UNARY(Expm1, std::expm1(x));
    XG_UNARY(Log, std::log(x));
    XG_UNARY(Log1p, std::log1p(x));
    XG_UNARY(Sin, std::sin(x));
    XG_UNARY(Cos, std::cos(x));
    XG_UNARY(Tan, std::tan(x));
    XG_UNARY(Asin, std::asin(x));
    XG_UNARY(Acos, std::acos(x));
    XG_UNARY(Atan, std::atan(x));
    XG_UNARY(Sinh, std::sinh(x));
    XG_UNARY(Cosh, std::cosh(x));
    XG_UNARY(Tanh, std::tanh(x));
    XG_UNARY(Asinh, std::asinh(x));
    XG_UNARY(Acosh, std::acosh(x));
    XG_UNARY(Atanh, std::atanh(x));
    XG_UNARY(Erf, std::erf(x));
    XG_UNARY(Erfc, static_cast<T>(std::erfc(double{x})));  // MinGW's is less exact on floats.
    XG_UNARY(Sigmoid, 1 / (1 + std::exp(-x)));
    XG_UNARY(Silu, x / (1 + std::exp(-x)));
    XG_UNARY(Gelu, x / 2 * (1 + std::erf(x * kRootHalf)));
    XG_UNARY(GeluTanh, x / 2 * (1 + std::tanh(kRootTwoOverPi * (x + static_cast<T>(0.044715) * x * x * x))));
    XG_BINARY(FloorDivide, float_floor_divide(a, b));
    XG_BINARY(Remainder, float_remainder(a, b));
    XG_BINARY(Fmod, std::fmod(a, b));
    XG_BINARY(Pow, std::pow(a, b));
    XG_BINARY(Atan2, std::atan2(a, b));
    default:
      return nullptr;
  }
}

int64_t wrapping_negate(int64_t value) { return static_cast<int64_t>(0 - static_cast<uint64_t>(value)); }

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  uint64_t result = 1;
  for (auto factor = static_cast<uint64_t>(base); exponent != 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return static_cast<int64_t>(result);
}

// Dividing by -1 is set apart because the lowest integer would trap.
template <typename T>
MapLoop integer_loop(MapOp op) {
  switch (op) {
    XG_BINARY(Divide, b == 0 ? 0 : b == -1 ? wrapping_negate(a) : a / b);
    XG_BINARY(FloorDivide, b == 0 ? 0 : b == -1 ? wrapping_negate(a) : floor_div(a, b));
    XG_BINARY(Remainder, b == 0 || b == -1 ? 0 : floor_mod(a, b));
    XG_BINARY(Fmod, b == 0 || b == -1 ? 0 : a % b);
    XG_BINARY(Pow, integer_power(a, b));
    default:
      return nullptr;
  }
}

#undef XG_UNARY
#undef XG_BINARY

// What has no 64-bit integer gives the lowest one, as in PyTorch on x86.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return static_cast<To>(std::abs(value) < From{0x1p63} ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

MapLoop scalar_map_loop(MapOp op, DType lane) {
  return with_lane(lane, [op]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return float_loop<T>(op);
    } else {
      return integer_loop<T>(op);
    }
  });
}

MapLoop scalar_convert_loop(DType from, DType to) {
  if (from == DType::kF16) return unary<uint16_t>([](uint16_t bits) { return f16_to_float(bits); });
  if (to == DType::kF16) return unary<float>([](float value) { return float_to_f16(value); });
  return with_lane(from, [to]<typename From>(From) {
    return with_lane(to, []<typename To>(To) { return unary<From>([](From value) { return convert<To>(value); }); });
  });
}

}  // namespace xg::runtime
