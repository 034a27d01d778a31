#pragma once

#include "importers/onnx/call.h"

namespace xg::importers::onnx {

// Where the integers, the scale and the zero point are among a node's inputs. The last two may be absent.
struct QuantizedInputs {
  size_t integers;
  size_t scale;
  size_t zero_point;
};
inline constexpr size_t kNoInput = SIZE_MAX;

// A list of scales runs along `axis`, which may be negative.
Quantized read_quantized(Call& c, const QuantizedInputs& inputs, int axis);
Value dequantized(Call& c, const QuantizedInputs& inputs, int axis = 0);

// With the one scale and zero point at these inputs. Without a zero point, its type is `fallback`.
Datum requantized(Call& c, Value x, size_t scale, size_t zero_point, Type fallback);

// The floats that an int32 bias stands for, in units of the two scales; or null.
Value dequantized_bias(Call& c, size_t bias, size_t input_scale, size_t weight_scale);

Value dequantize_blocks(Call& c, Quantized x, int axis, int64_t block);
Datum quantize_linear(Call& c);
Datum dequantize_linear(Call& c);

}  // namespace xg::importers::onnx
