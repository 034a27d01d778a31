#pragma once

// 16-bit floats are computed as float32. They are rounded to their own type where skipping that would change more than
// the last bits of a result.

#include "graph/builder.h"

namespace xg::importers::pt2 {

// Which 16-bit operands and results an operator rounds.
enum class HalfRounding : uint8_t {
  kNone,     // Products, norms and movement, which stay fused with their neighbours.
  kFloat16,  // Arithmetic. float16 overflows at 65504, where bfloat16 has the range of float32.
  kBoth,     // What tells near values apart, such as a comparison.
};

bool is_rounded_under(HalfRounding rounding, DType logical);

// The float32 `x` with the values that a tensor of a 16-bit dtype would hold.
graph::Value as_stored(const graph::Builder& b, graph::Value x, DType half);

}  // namespace xg::importers::pt2
