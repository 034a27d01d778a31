#pragma once

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

// The call's `equation` over these operands.
Value einsum_of(Call& c, const Values& tensors);

}  // namespace xg::importers::pt2
