#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "schema/program/program_generated.h"

namespace xg::schema {

struct MapOpInfo {
  fb::MapOp op;
  size_t operands;
  bool gives_bool = false;
  std::string_view feature = {};  // For an op that the first runtime lacks.
};

inline constexpr auto kMapOps = [] {
  using enum fb::MapOp;
  // clang-format off
  return std::to_array<MapOpInfo>({
      {Load, 0}, {Constant, 0}, {Size, 0}, {Iota, 0}, {Cast, 1}, {Abs, 1}, {Negate, 1}, {Sign, 1}, {Square, 1},
      {Not, 1}, {Floor, 1}, {Ceil, 1}, {Round, 1}, {Trunc, 1}, {Sqrt, 1}, {Rsqrt, 1}, {Reciprocal, 1}, {Exp, 1},
      {Expm1, 1}, {Log, 1}, {Log1p, 1}, {Sin, 1}, {Cos, 1}, {Tan, 1}, {Asin, 1}, {Acos, 1}, {Atan, 1}, {Sinh, 1},
      {Cosh, 1}, {Tanh, 1}, {Asinh, 1}, {Acosh, 1}, {Atanh, 1}, {Erf, 1}, {Sigmoid, 1}, {Silu, 1}, {Gelu, 1},
      {GeluTanh, 1}, {Hardswish, 1}, {Add, 2}, {Subtract, 2}, {Multiply, 2}, {Divide, 2}, {FloorDivide, 2},
      {Remainder, 2}, {Fmod, 2}, {Minimum, 2}, {Maximum, 2}, {Pow, 2}, {Atan2, 2}, {And, 2}, {Or, 2}, {Xor, 2},
      {ShiftLeft, 2}, {ShiftRight, 2}, {Equal, 2, true}, {NotEqual, 2, true}, {Less, 2, true}, {LessEqual, 2, true},
      {Where, 3}, {Erfc, 1, false, "erfc"},
  });
  // clang-format on
}();

static_assert(
    [] {
      size_t next = 0;
      for (const MapOpInfo& row : kMapOps) next += static_cast<size_t>(row.op) == next ? 1 : kMapOps.size();
      return next == static_cast<size_t>(fb::MapOp::MAX) + 1;
    }(),
    "each MapOp needs its row, in the enum's order");

// `op` is at most MapOp::MAX.
inline const MapOpInfo& about(fb::MapOp op) { return kMapOps[static_cast<size_t>(op)]; }

}  // namespace xg::schema
