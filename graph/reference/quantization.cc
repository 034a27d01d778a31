#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

// Each axis split in two: the block, then the place in it.
Dims split_into_blocks(const Dims& sizes, const Dims& blocks) {
  Dims split;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t count = blocks.empty() ? 1 : blocks[axis];
    if (count != sizes[axis] && (count == 0 || sizes[axis] % count != 0)) {
      fail(Code::kInvalidArgument, "scales of shape ", blocks,
           " are not one for each token, channel or group of shape ", sizes);
    }
    split.insert(split.end(), {count, count == 0 ? 0 : sizes[axis] / count});
  }
  return split;
}

// A parameter's value for every element of a tensor of these sizes.
std::vector<double> per_element(Tensor parameter, const Dims& sizes) {
  Dims strides(2 * sizes.size(), 0);
  for (int axis = 0; axis < parameter.rank(); ++axis) strides[size_t{2} * axis] = parameter.strides[axis];
  parameter.sizes = split_into_blocks(sizes, parameter.sizes);
  parameter.strides = strides;
  return parameter.floats();
}

struct Parameters {
  std::vector<double> scales;
  std::vector<double> zero_points;
};

Parameters parameters_of(const Call& call, const QuantRange& range) {
  if (call[1].sizes != call[2].sizes) {
    fail(Code::kInvalidArgument, "scales of shape ", call[1].sizes, " have zero points of shape ", call[2].sizes);
  }
  const DTypeInfo& type = info(range.dtype);
  for (const double zero_point : call[2].floats()) {
    if (zero_point < static_cast<double>(type.lowest) || zero_point > static_cast<double>(type.highest)) {
      fail(Code::kInvalidArgument, "zero point ", zero_point, " is outside the range of ", type.name);
    }
  }
  return {per_element(call[1], call.sizes), per_element(call[2], call.sizes)};
}

// The zero point from whichever end of the range errs less, given the block's ends in units of the scale.
float nudged_zero_point(float low, float high, float min, float max) {
  return std::nearbyint(std::clamp((min + low) + (max + high) > 0 ? min - low : max - high, min, max));
}

struct Choice {
  float scale;
  float zero_point;
};

Choice choose(const ChooseQParams& op, float low, float high) {
  const auto min = static_cast<float>(op.range.min);
  const auto max = static_cast<float>(op.range.max);
  const float scale = std::max((high - low) / (max - min), op.eps);
  switch (op.formula) {
    case QuantFormula::kAsymmetric:
      return {scale, std::clamp(min - std::nearbyint(low / scale), min, max)};
    case QuantFormula::kNudged:
      return {scale, nudged_zero_point(low / scale, high / scale, min, max)};
    case QuantFormula::kSymmetric:
      return {std::max(std::max(-low, high) / ((max - min) / 2), op.eps), std::trunc((max + min + 1) / 2)};
    default:
      const float inverse = low == high ? 1 : (max - min) / (high - low);
      return {1 / inverse, nudged_zero_point(low * inverse, high * inverse, min, max)};
  }
}

}  // namespace

Tensor run(const Quantize& op, const Call& call) {
  const auto [scales, zero_points] = parameters_of(call, op.range);
  std::vector<double> values = call[0].floats();
  for (size_t i = 0; i < values.size(); ++i) {
    const float steps = static_cast<float>(values[i]) * (1 / static_cast<float>(scales[i]));
    const auto zero_point = static_cast<float>(zero_points[i]);
    const float rounded = op.rounds_last ? std::nearbyint(steps + zero_point) : std::nearbyint(steps) + zero_point;
    values[i] = std::clamp<double>(rounded, static_cast<double>(op.range.min), static_cast<double>(op.range.max));
  }
  return call.result(values);
}

Tensor run(const Dequantize& op, const Call& call) {
  const auto [scales, zero_points] = parameters_of(call, op.range);
  std::vector<double> values = call[0].floats();
  for (size_t i = 0; i < values.size(); ++i) values[i] = (values[i] - zero_points[i]) * scales[i];
  return call.result(values);
}

Tensor run(const ChooseQParams& op, const Call& call) {
  Tensor blocks = call[0].dense();
  blocks.sizes = split_into_blocks(blocks.sizes, call.sizes);
  blocks.strides = dense_strides(blocks.sizes);
  Axes places;
  for (int axis = 1; axis < blocks.rank(); axis += 2) places.push_back(axis);
  const std::vector<double> x = permute(blocks, axes_last(blocks.rank(), places)).floats();
  std::vector<double> results(call.elements());
  for (size_t block = 0; block < results.size(); ++block) {
    double low = 0;
    double high = 0;
    for (const double value : std::span(x).subspan(block * (x.size() / results.size()), x.size() / results.size())) {
      low = apply(Fn::kMinimum, low, value);
      high = apply(Fn::kMaximum, high, value);
    }
    const Choice choice = choose(op, static_cast<float>(low), static_cast<float>(high));
    results[block] = op.parameter == QuantParameter::kScale ? choice.scale : choice.zero_point;
  }
  return call.result(results);
}

Tensor run(const PackInt4& /*op*/, const Call& call) {
  const Tensor values = call[0].dense();
  const int64_t columns = values.sizes.back();
  const int64_t row_bytes = call.sizes.back();
  std::vector<std::byte> packed(call.elements());
  const auto nibble = [](std::byte value) { return (value ^ std::byte{8}) & std::byte{15}; };
  for (int64_t row = 0; row * row_bytes < call.elements(); ++row) {
    const std::byte* from = values.data + row * columns;
    std::byte* to = packed.data() + row * row_bytes;
    for (int64_t i = 0; i < columns / 2; ++i) to[i] = nibble(from[2 * i]) | nibble(from[2 * i + 1]) << 4;
    if (columns % 2 != 0) to[row_bytes - 1] = nibble(from[columns - 1]) | nibble({}) << 4;
  }
  return Tensor::from_bytes(call.dtype, call.sizes, std::move(packed));
}

}  // namespace xg::graph::reference
