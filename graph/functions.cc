#include "graph/functions.h"

#include <array>
#include <cstddef>

namespace xg::graph {
namespace {

// The names are also those of the file format's MapOp, for each function that has one.
constexpr auto kFunctions = std::to_array<FunctionInfo>({
    {Fn::kAbs, "Abs", 1, Domain::kAll},
    {Fn::kNegate, "Negate", 1, Domain::kAll},
    {Fn::kSign, "Sign", 1, Domain::kAll},
    {Fn::kSquare, "Square", 1, Domain::kAll},
    {Fn::kNot, "Not", 1, Domain::kIntegersAndBool},
    {Fn::kFloor, "Floor", 1, Domain::kFloats},
    {Fn::kCeil, "Ceil", 1, Domain::kFloats},
    {Fn::kRound, "Round", 1, Domain::kFloats},
    {Fn::kTrunc, "Trunc", 1, Domain::kFloats},
    {Fn::kSqrt, "Sqrt", 1, Domain::kFloats},
    {Fn::kRsqrt, "Rsqrt", 1, Domain::kFloats},
    {Fn::kReciprocal, "Reciprocal", 1, Domain::kFloats},
    {Fn::kExp, "Exp", 1, Domain::kFloats},
    {Fn::kExpm1, "Expm1", 1, Domain::kFloats},
    {Fn::kLog, "Log", 1, Domain::kFloats},
    {Fn::kLog1p, "Log1p", 1, Domain::kFloats},
    {Fn::kSin, "Sin", 1, Domain::kFloats},
    {Fn::kCos, "Cos", 1, Domain::kFloats},
    {Fn::kTan, "Tan", 1, Domain::kFloats},
    {Fn::kAsin, "Asin", 1, Domain::kFloats},
    {Fn::kAcos, "Acos", 1, Domain::kFloats},
    {Fn::kAtan, "Atan", 1, Domain::kFloats},
    {Fn::kSinh, "Sinh", 1, Domain::kFloats},
    {Fn::kCosh, "Cosh", 1, Domain::kFloats},
    {Fn::kTanh, "Tanh", 1, Domain::kFloats},
    {Fn::kAsinh, "Asinh", 1, Domain::kFloats},
    {Fn::kAcosh, "Acosh", 1, Domain::kFloats},
    {Fn::kAtanh, "Atanh", 1, Domain::kFloats},
    {Fn::kErf, "Erf", 1, Domain::kFloats},
    {Fn::kErfc, "Erfc", 1, Domain::kFloats},
    {Fn::kSigmoid, "Sigmoid", 1, Domain::kFloats},
    {Fn::kSilu, "Silu", 1, Domain::kFloats},
    {Fn::kGelu, "Gelu", 1, Domain::kFloats},
    {Fn::kGeluTanh, "GeluTanh", 1, Domain::kFloats},
    {Fn::kHardswish, "Hardswish", 1, Domain::kFloats},
    {Fn::kAdd, "Add", 2, Domain::kNumbers},
    {Fn::kSubtract, "Subtract", 2, Domain::kNumbers},
    {Fn::kMultiply, "Multiply", 2, Domain::kNumbers},
    {Fn::kDivide, "Divide", 2, Domain::kNumbers},
    {Fn::kFloorDivide, "FloorDivide", 2, Domain::kNumbers},
    {Fn::kRemainder, "Remainder", 2, Domain::kNumbers},
    {Fn::kFmod, "Fmod", 2, Domain::kNumbers},
    {Fn::kMinimum, "Minimum", 2, Domain::kAll},
    {Fn::kMaximum, "Maximum", 2, Domain::kAll},
    {Fn::kPow, "Pow", 2, Domain::kNumbers},
    {Fn::kAtan2, "Atan2", 2, Domain::kFloats},
    {Fn::kAnd, "And", 2, Domain::kIntegersAndBool},
    {Fn::kOr, "Or", 2, Domain::kIntegersAndBool},
    {Fn::kXor, "Xor", 2, Domain::kIntegersAndBool},
    {Fn::kShiftLeft, "ShiftLeft", 2, Domain::kIntegers},
    {Fn::kShiftRight, "ShiftRight", 2, Domain::kIntegers},
    {Fn::kEqual, "Equal", 2, Domain::kAll, true},
    {Fn::kNotEqual, "NotEqual", 2, Domain::kAll, true},
    {Fn::kLess, "Less", 2, Domain::kAll, true},
    {Fn::kLessEqual, "LessEqual", 2, Domain::kAll, true},
    {Fn::kPrelu, "Prelu", 2, Domain::kFloats},
    {Fn::kElu, "Elu", 2, Domain::kFloats},
});

constexpr bool rows_follow_the_enum() {
  for (size_t row = 0; row < kFunctions.size(); ++row) {
    if (static_cast<size_t>(kFunctions[row].fn) != row) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

}  // namespace

const FunctionInfo& about(Fn fn) { return kFunctions.at(static_cast<size_t>(fn)); }

}  // namespace xg::graph
