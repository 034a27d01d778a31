#pragma once

// Brings ONNX's ways to write quantization to the graph's own: a float product between Dequantize and Quantize nodes.

#include <functional>
#include <unordered_map>

#include "importers/onnx/datum.h"

namespace xg::importers::onnx {

// Integers, with a scale and a zero point as Dequantize takes them.
struct Quantized {
  Value integers;
  Value scale;
  Value zero_point;
  graph::QuantRange range;
};

class IntegerProducts {
 public:
  // With `prefers_signed`, uint8 tensors are computed on as int8, 128 lower.
  IntegerProducts(graph::Graph& graph, bool prefers_signed) : b_(graph), prefers_signed_(prefers_signed) {}

  Value quantize(Value x, Value scale, Value zero_point, const graph::QuantRange& range) const;
  Value dequantize(const Quantized& x) const;

  // To uint8, with parameters that are chosen from `x`.
  Quantized quantize_dynamically(Value x);
  // `x` after such a quantization to int8, with one scale for all of it or for each row.
  Value round_trip(Value x, bool by_row) const;
  // The weights of a layer whose input is so quantized.
  Value dynamic_weights(const Quantized& weights) const;

  // The product of real numbers by the result of dynamic_weights().
  Value multiplied(Value x, Value weights) const;

  struct Product {
    Quantized input;  // Without scales.
    Quantized weights;
    std::function<Value(Value input, Value weights)> apply;
    int weight_axis;  // Of the output channels, in the weights and in the result.
    int result_axis;
  };
  // The int32 result. If it is then cast and scaled, as is usual, scaled() has a quicker way.
  Value product(const Product& product);
  // a * b as one quantized layer, if `a` is the cast result of a product and `b` its scales; or null.
  Value scaled(Value a, Value b) const;

 private:
  Quantized as_signed(Quantized x) const;

  Builder b_;
  bool prefers_signed_;
  std::unordered_map<Value, std::pair<Value, Quantized>> dynamic_;  // By the integers, with their source.
  std::unordered_map<Value, Product> products_;
};

}  // namespace xg::importers::onnx
