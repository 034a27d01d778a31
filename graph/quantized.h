#pragma once

// The shapes that quantization takes in a graph. Passes make them, and visitors take them.

#include <cstdint>
#include <optional>

#include "graph/builder.h"

namespace xg::graph {

inline constexpr QuantRange kInt8Range = {DType::kI8, -128, 127};

// The one constant scale and zero point of a Quantize or Dequantize of 8-bit integers. The scale may be any number.
std::optional<PortQuantization> static_parameters(Value node);

// Whether quantizing undoes dequantizing, and both keep the order of values.
bool is_reversible(const PortQuantization& parameters);

Value quantize(const Builder& b, Value x, const PortQuantization& parameters);
Value dequantize(const Builder& b, Value integers, const PortQuantization& parameters);

// A Dequantize of a constant of 8-bit integers, whose first axis is the output channel.
struct QuantizedWeight {
  enum class Granularity : uint8_t { kTensor, kChannel, kGroup };  // Groups run along the rows of a matrix.

  Value integers;
  Value scales;
  Value zero_points;
  Granularity granularity;
  int64_t groups;  // In each channel.
  QuantRange range;

  int64_t channels() const { return integers->shape[0].value(); }
  int64_t group_size() const { return integers->shape.back().value() / groups; }
  bool is_symmetric() const;
  bool fits_int4() const { return range.dtype == DType::kI8 && range.min >= -8 && range.max <= 7; }
  // One scale for each channel, of a weight that has no groups.
  std::vector<double> channel_scales() const;
};
std::optional<QuantizedWeight> quantized_weight(Value node);

// A static layer's bias as the integer that is added to its sums, if that leaves them room in 32 bits.
std::optional<int32_t> bias_steps(double bias, double input_scale, double weight_scale);

// If `node` dequantizes what was just quantized to 8 bits with parameters chosen at run time from that very tensor:
// the ChooseQParams node of the scale, whose operand is the float tensor. Otherwise null.
Value dynamic_choice(Value node);

// x, quantized and dequantized as XNNPACK does it: one scale for the elements of the last `inner_axes` axes.
Value dynamic_round_trip(const Builder& b, Value x, int inner_axes);

}  // namespace xg::graph
