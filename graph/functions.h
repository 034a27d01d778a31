#pragma once

#include <cstdint>
#include <string_view>

// Elementwise functions, with PyTorch's arithmetic. Operands share one dtype, never a 16-bit float.
//
// - Minimum and Maximum pass NaN on. Not is logical on bool, and bitwise on integers. Remainder takes the divisor's
// sign.
// - Integers wrap, and Divide truncates them. Their division by zero gives 0, so the importer checks the divisor.
//
// A row has the name, which is also that of the file's MapOp if there is one; the number of operands; their Domain;
// whether the result is a bool; and its value for doubles a and b, which reference/elementwise.cc evaluates.
#define XG_FUNCTIONS(X)                                                     \
  X(Abs, 1, kAll, false, std::abs(a))                                       \
  X(Negate, 1, kAll, false, -a)                                             \
  X(Sign, 1, kAll, false, apply_ordered(fn, a, b))                          \
  X(Square, 1, kAll, false, a* a)                                           \
  X(Not, 1, kIntegersAndBool, false, apply_ordered(fn, a, b))               \
  X(Floor, 1, kFloats, false, std::floor(a))                                \
  X(Ceil, 1, kFloats, false, std::ceil(a))                                  \
  X(Round, 1, kFloats, false, std::nearbyint(a))                            \
  X(Trunc, 1, kFloats, false, std::trunc(a))                                \
  X(Sqrt, 1, kFloats, false, std::sqrt(a))                                  \
  X(Rsqrt, 1, kFloats, false, 1 / std::sqrt(a))                             \
  X(Reciprocal, 1, kFloats, false, 1 / a)                                   \
  X(Exp, 1, kFloats, false, std::exp(a))                                    \
  X(Expm1, 1, kFloats, false, std::expm1(a))                                \
  X(Log, 1, kFloats, false, std::log(a))                                    \
  X(Log1p, 1, kFloats, false, std::log1p(a))                                \
  X(Sin, 1, kFloats, false, std::sin(a))                                    \
  X(Cos, 1, kFloats, false, std::cos(a))                                    \
  X(Tan, 1, kFloats, false, std::tan(a))                                    \
  X(Asin, 1, kFloats, false, std::asin(a))                                  \
  X(Acos, 1, kFloats, false, std::acos(a))                                  \
  X(Atan, 1, kFloats, false, std::atan(a))                                  \
  X(Sinh, 1, kFloats, false, std::sinh(a))                                  \
  X(Cosh, 1, kFloats, false, std::cosh(a))                                  \
  X(Tanh, 1, kFloats, false, std::tanh(a))                                  \
  X(Asinh, 1, kFloats, false, std::asinh(a))                                \
  X(Acosh, 1, kFloats, false, std::acosh(a))                                \
  X(Atanh, 1, kFloats, false, std::atanh(a))                                \
  X(Erf, 1, kFloats, false, std::erf(a))                                    \
  X(Erfc, 1, kFloats, false, std::erfc(a))                                  \
  X(Sigmoid, 1, kFloats, false, 1 / (1 + std::exp(-a)))                     \
  X(Silu, 1, kFloats, false, a / (1 + std::exp(-a)))                        \
  X(Gelu, 1, kFloats, false, 0.5 * a * std::erfc(-a / std::numbers::sqrt2)) \
  X(GeluTanh, 1, kFloats, false, gelu_tanh(a))                              \
  X(Hardswish, 1, kFloats, false, a* std::clamp(a + 3, 0.0, 6.0) / 6)       \
  X(Add, 2, kNumbers, false, a + b)                                         \
  X(Subtract, 2, kNumbers, false, a - b)                                    \
  X(Multiply, 2, kNumbers, false, a* b)                                     \
  X(Divide, 2, kNumbers, false, a / b)                                      \
  X(FloorDivide, 2, kNumbers, false, floor_quotient(a, b))                  \
  X(Remainder, 2, kNumbers, false, remainder_of(a, b))                      \
  X(Fmod, 2, kNumbers, false, std::fmod(a, b))                              \
  X(Minimum, 2, kAll, false, apply_ordered(fn, a, b))                       \
  X(Maximum, 2, kAll, false, apply_ordered(fn, a, b))                       \
  X(Pow, 2, kNumbers, false, std::pow(a, b))                                \
  X(Atan2, 2, kFloats, false, std::atan2(a, b))                             \
  X(And, 2, kIntegersAndBool, false, apply_ordered(fn, a, b))               \
  X(Or, 2, kIntegersAndBool, false, apply_ordered(fn, a, b))                \
  X(Xor, 2, kIntegersAndBool, false, apply_ordered(fn, a, b))               \
  X(ShiftLeft, 2, kIntegers, false, apply_ordered(fn, a, b))                \
  X(ShiftRight, 2, kIntegers, false, apply_ordered(fn, a, b))               \
  X(Equal, 2, kAll, true, apply_ordered(fn, a, b))                          \
  X(NotEqual, 2, kAll, true, apply_ordered(fn, a, b))                       \
  X(Less, 2, kAll, true, apply_ordered(fn, a, b))                           \
  X(LessEqual, 2, kAll, true, apply_ordered(fn, a, b))                      \
  X(Prelu, 2, kFloats, false, a > 0 ? a : a * b)                            \
  X(Elu, 2, kFloats, false, a > 0 ? a : std::expm1(a) * b)

namespace xg::graph {

#define XG_ENUMERATOR(name, ...) k##name,
enum class Fn : uint8_t { XG_FUNCTIONS(XG_ENUMERATOR) };
#undef XG_ENUMERATOR

enum class Domain : uint8_t { kFloats, kIntegers, kIntegersAndBool, kNumbers, kAll };

struct FunctionInfo {
  std::string_view name;
  int arity;
  Domain domain;
  bool gives_bool;
};

#define XG_INFO(name, arity, domain, gives_bool, value) {#name, arity, Domain::domain, gives_bool},
inline constexpr FunctionInfo kFunctions[] = {XG_FUNCTIONS(XG_INFO)};
#undef XG_INFO

inline const FunctionInfo& about(Fn fn) { return kFunctions[static_cast<uint8_t>(fn)]; }

}  // namespace xg::graph
