#pragma once

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// torch.matmul, of float32 or of integers.
Value matmul(Call& c, Value a, Value b);

// The call's `equation` over these operands.
Value einsum_of(Call& c, const Values& tensors);

}  // namespace xg::importers::pt2
