#pragma once

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// Gemm of these operands, by the node's attributes. `addend` may be null.
Value general_product(Call& c, Value a, Value b, Value addend);

}  // namespace xg::importers::onnx
