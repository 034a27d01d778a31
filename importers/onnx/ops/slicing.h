#pragma once

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// Consecutive pieces of these lengths, which must make up the axis.
Values split_into(const Call& c, Value x, int axis, const Shape& lengths);

// As many as `count` pieces of one length, but for the last, which has what is left.
Shape even_lengths(const Size& total, const Size& length, int64_t count);

// Reverses the first elements of an axis: as many as the int64 `lengths`, which broadcast to `x`, say.
Value reversed_within(const Builder& b, Value x, int axis, Value lengths);

}  // namespace xg::importers::onnx
