#include "graph/quantized.h"

#include <algorithm>
#include <cmath>

#include "graph/queries.h"
#include "graph/reference/interpreter.h"

namespace xg::graph {
namespace {

std::optional<QuantRange> eight_bit_range(Value node) {
  if (!node->is<Quantize>() && !node->is<Dequantize>()) return std::nullopt;
  const QuantRange& range = node->is<Quantize>() ? node->as<Quantize>()->range : node->as<Dequantize>()->range;
  const DType stored = node->is<Quantize>() ? node->dtype : node->input(0)->dtype;
  return size_of(range.dtype) == 1 && stored == range.dtype ? std::optional(range) : std::nullopt;
}

Values with_parameters(const Builder& b, Value x, const PortQuantization& parameters) {
  return {x, b.scalar(parameters.scale), b.integer(parameters.zero_point, DType::kI32)};
}

}  // namespace

std::optional<PortQuantization> static_parameters(Value node) {
  const std::optional<QuantRange> range = eight_bit_range(node);
  if (!range || element_count(node->input(1)->shape) != 1) return std::nullopt;
  const std::optional<double> scale = uniform_value(node->input(1));
  const std::optional<double> zero_point = uniform_value(node->input(2));
  const DTypeInfo& type = info(range->dtype);
  if (!scale || !zero_point || *zero_point != std::round(*zero_point) ||
      *zero_point < static_cast<double>(type.lowest) || *zero_point > static_cast<double>(type.highest)) {
    return std::nullopt;
  }
  return PortQuantization{static_cast<float>(*scale), static_cast<int32_t>(*zero_point), *range};
}

bool is_reversible(const PortQuantization& parameters) {
  return parameters.scale > 0 && std::isnormal(parameters.scale) && std::isnormal(256 * parameters.scale);
}

Value quantize(const Builder& b, Value x, const PortQuantization& parameters) {
  return b.make(Quantize{parameters.range}, with_parameters(b, x, parameters));
}

Value dequantize(const Builder& b, Value integers, const PortQuantization& parameters) {
  return b.make(Dequantize{parameters.range}, with_parameters(b, integers, parameters));
}

bool QuantizedWeight::is_symmetric() const {
  return all_elements(zero_points, [](double zero_point) { return zero_point == 0; });
}

std::vector<double> QuantizedWeight::channel_scales() const {
  std::vector<double> values = evaluate_constant(scales).floats();
  if (granularity == Granularity::kTensor) values.assign(channels(), values.at(0));
  return values;
}

std::optional<QuantizedWeight> quantized_weight(Value node) {
  const std::optional<QuantRange> range = eight_bit_range(node);
  if (!range || !node->is<Dequantize>() || !node->is_constant || node->rank() < 2 || example_bytes(node) == 0) {
    return std::nullopt;
  }
  using enum QuantizedWeight::Granularity;
  QuantizedWeight weight{node->input(0), node->input(1), node->input(2), kTensor, 1, *range};
  const Shape& blocks = weight.scales->shape;
  if (element_count(blocks) == 1) return weight;
  if (blocks[0] != node->shape[0]) return std::nullopt;
  weight.groups = element_count(blocks).value() / weight.channels();
  weight.granularity = weight.groups == 1 ? kChannel : kGroup;
  return weight.groups == 1 || node->rank() == 2 ? std::optional(weight) : std::nullopt;
}

std::optional<int32_t> bias_steps(double bias, double input_scale, double weight_scale) {
  const double steps = std::nearbyint(bias / (input_scale * weight_scale));
  return std::abs(steps) <= 0x1p30 ? std::optional(static_cast<int32_t>(steps)) : std::nullopt;
}

Value dynamic_choice(Value node) {
  if (!node->is<Dequantize>() || !node->input(0)->is<Quantize>() || !eight_bit_range(node)) return nullptr;
  const Value quantized = node->input(0);
  const Value scale = quantized->input(1);
  const Value zero_point = quantized->input(2);
  const auto* choice = scale->as<ChooseQParams>();
  if (choice == nullptr || choice->parameter != QuantParameter::kScale || node->input(1) != scale ||
      node->input(2) != zero_point || scale->input(0) != quantized->input(0)) {
    return nullptr;
  }
  ChooseQParams twin = *choice;
  twin.parameter = QuantParameter::kZeroPoint;
  const bool is_twin = zero_point->op == Op(twin) && zero_point->inputs == scale->inputs;
  return is_twin && choice->range == quantized->as<Quantize>()->range ? scale : nullptr;
}

Value dynamic_round_trip(const Builder& b, Value x, int inner_axes) {
  Shape blocks = x->shape;
  std::fill(blocks.end() - inner_axes, blocks.end(), 1);
  const auto chosen = [&](QuantParameter parameter) {
    return b.make(ChooseQParams{parameter, QuantFormula::kXnnpack, kInt8Range, blocks}, {x});
  };
  const Value scale = chosen(QuantParameter::kScale);
  const Value zero_point = chosen(QuantParameter::kZeroPoint);
  return b.make(Dequantize{kInt8Range}, {b.make(Quantize{kInt8Range}, {x, scale, zero_point}), scale, zero_point});
}

}  // namespace xg::graph
