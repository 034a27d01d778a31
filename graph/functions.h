#pragma once

#include <cstdint>
#include <string_view>

namespace xg::graph {

// Elementwise functions, with PyTorch's arithmetic. Minimum and maximum pass NaN on; integers wrap; an integer division
// by zero gives 0, so the importer checks the divisor. Operands share one dtype, never a 16-bit float.
// clang-format off
enum class Fn : uint8_t {
  kAbs, kNegate, kSign, kSquare,
  kNot,  // Logical on bool, bitwise on integers.
  kFloor, kCeil, kRound, kTrunc, kSqrt, kRsqrt, kReciprocal, kExp, kExpm1, kLog, kLog1p, kSin, kCos, kTan, kAsin, kAcos,
  kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh, kErf, kErfc, kSigmoid, kSilu, kGelu, kGeluTanh, kHardswish,
  kAdd, kSubtract, kMultiply,
  kDivide,  // Truncates on integers.
  kFloorDivide,
  kRemainder,  // Takes the divisor's sign.
  kFmod, kMinimum, kMaximum, kPow, kAtan2, kAnd, kOr, kXor, kShiftLeft, kShiftRight,
  kEqual, kNotEqual, kLess, kLessEqual,
  kPrelu,  // a > 0 ? a : a * b
  kElu,    // a > 0 ? a : expm1(a) * b
};
// clang-format on

enum class Domain : uint8_t { kFloats, kIntegers, kIntegersAndBool, kNumbers, kAll };

struct FunctionInfo {
  Fn fn;
  std::string_view name;
  int arity;
  Domain domain;
  bool gives_bool = false;
};

const FunctionInfo& about(Fn fn);

}  // namespace xg::graph
