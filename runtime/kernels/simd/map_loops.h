#pragma once

// Elementwise loops over blocks of values: what Map, Reduce, Scan and Scatter compute with.

#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "schema/program/program_generated.h"

namespace xg::runtime {

// A loop may read and write its arrays up to the next multiple of kLoopPadding elements, though never 64 bytes past
// their end. `out` may be one of the operands if their elements are equally wide.
using MapLoop = void (*)(void* out, const void* a, const void* b, const void* c, size_t count);
inline constexpr size_t kLoopPadding = 16;

// The type in which values of a dtype are held and computed: F32, F64, I32 or I64.
constexpr DType lane_type(DType dtype) {
  if (dtype == DType::kF64 || dtype == DType::kI64) return dtype;
  return is_float(dtype) ? DType::kF32 : DType::kI32;
}

// Calls visit(T{}) with the C++ type of a lane type.
template <typename Visit>
auto with_lane(DType lane, const Visit& visit) {
  switch (lane) {
    case DType::kF32:
      return visit(float{});
    case DType::kF64:
      return visit(double{});
    case DType::kI32:
      return visit(int32_t{});
    default:
      return visit(int64_t{});
  }
}

// An operation on operands of a lane type, or null if there is none. Bool operands and results are I32, 0 or 1.
MapLoop map_loop(fb::MapOp op, DType lane);
// Between two lane types, or between a dtype and its lane type. Null if they are the same.
MapLoop convert_loop(DType from, DType to);
// Combines `count` > 0 values into out[0] with Add, Multiply, Minimum or Maximum. Stays inside its arrays.
MapLoop fold_loop(fb::MapOp op, DType lane);

// The loops that are plain C++, because they are rare or have no vector form. They stay inside their arrays.
MapLoop scalar_map_loop(fb::MapOp op, DType lane);
MapLoop scalar_convert_loop(DType from, DType to);

}  // namespace xg::runtime
