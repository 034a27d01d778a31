#pragma once

#include <functional>

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// The convolution that the node's attributes describe, for operands of these shapes. It may outlive the call.
using Convolver = std::function<Value(Value x, Value weight, Value bias)>;
Convolver read_convolution(Call& c, const Shape& input, const Shape& weight);

Value average_pool(Call& c, Value x);

}  // namespace xg::importers::onnx
