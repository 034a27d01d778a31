#pragma once

// What an ONNX name stands for while a graph is read, and ONNX's element types.

#include <cstdint>
#include <string>
#include <vector>

#include "graph/compose/arithmetic.h"
#include "graph/quantized.h"
#include "importers/onnx/model.h"

namespace xg::importers::onnx {

using namespace graph::compose;
using graph::Axes;
using graph::Builder;
using graph::Dims;
using graph::Fn;
using graph::NormalizeOp;
using graph::ReduceOp;
using graph::Shape;
using graph::Size;
using graph::Value;
using graph::Values;

struct Datum {
  enum class Kind : uint8_t { kAbsent, kTensor, kSequence, kRefused };

  Kind kind = Kind::kAbsent;
  Value value = nullptr;  // In the dtype that its type is computed in.
  Type type = Type::kUndefined;
  std::vector<Datum> items;  // A sequence's length is known while lowering.
};
using Data = std::vector<Datum>;

struct TypeInfo {
  Type type;
  DType stored;
  DType computed;
  int bits;
  graph::QuantRange range;  // Of an integer.

  // Whether the graph has no dtype that wraps as it does. It may then only be moved, quantized and dequantized.
  bool is_narrow() const { return type == Type::kU16 || bits == 4; }
};

const TypeInfo& type_info(Type type);  // Refuses one that is not supported, by name.
std::string type_name(Type type);
Type type_of(DType dtype);

inline Datum typed(Value value, Type type) { return {Datum::Kind::kTensor, value, type}; }
inline Datum typed(Value value) { return typed(value, type_of(value->dtype)); }

// The 4-bit halves of uint8 `bytes`, the low one first, along the last axis. If `is_signed`, they are int8.
Value nibbles_of(const Builder& b, Value bytes, bool is_signed);

}  // namespace xg::importers::onnx
