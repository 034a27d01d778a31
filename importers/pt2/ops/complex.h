#pragma once

// The graph has no complex dtype. A complex tensor is two real ones, which end at view_as_real, abs and their like.

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// A tensor or a number, complex or not, with parts of this dtype.
Complex complex_operand(const Arg& operand, DType dtype);

// Views of a tensor whose last axis holds the real and the imaginary part.
Datum complex_view(Alias pairs, const TensorMeta& meta);

}  // namespace xg::importers::pt2
