#pragma once

// What Reduce and Scan share.

#include "runtime/kernels/support/blocks.h"

namespace xg::runtime {

constexpr fb::MapOp combining_op(fb::ReduceOp op) {
  switch (op) {
    case fb::ReduceOp::Product:
      return fb::MapOp::Multiply;
    case fb::ReduceOp::Maximum:
    case fb::ReduceOp::ArgMax:
      return fb::MapOp::Maximum;
    case fb::ReduceOp::Minimum:
    case fb::ReduceOp::ArgMin:
      return fb::MapOp::Minimum;
    default:
      return fb::MapOp::Add;
  }
}

// Whether vectors should hold neighbouring results, rather than the terms of one result. Operand 0 is the input.
inline bool vectorize_across(const IndexSpace& kept, const IndexSpace& reduced) {
  constexpr int64_t kShort = 16;
  if (kept.count() < 4) return false;
  if (reduced.count() < kShort) return true;
  return kept.inner_stride(0) == 1 ? kept.inner_size() >= kShort / 2 || reduced.inner_stride(0) != 1
                                   : reduced.inner_size() < kShort && reduced.count() < 4 * kShort;
}

}  // namespace xg::runtime
