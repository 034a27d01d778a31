#include "importers/onnx/datum.h"

#include <algorithm>

#include "base/error.h"
#include "graph/compose/movement.h"

namespace xg::importers::onnx {
namespace {

using enum DType;

constexpr TypeInfo kTypes[] = {
    {Type::kF32, kF32, kF32, 32},
    {Type::kF16, kF16, kF32, 16},
    {Type::kBF16, kBF16, kF32, 16},
    {Type::kF64, kF64, kF64, 64},
    {Type::kBool, kBool, kBool, 8},
    {Type::kI8, kI8, kI8, 8, {kI8, INT8_MIN, INT8_MAX}},
    {Type::kU8, kU8, kU8, 8, {kU8, 0, UINT8_MAX}},
    {Type::kI16, kI16, kI16, 16, {kI16, INT16_MIN, INT16_MAX}},
    {Type::kI32, kI32, kI32, 32, {kI32, INT32_MIN, INT32_MAX}},
    {Type::kI64, kI64, kI64, 64, {kI64, INT64_MIN, INT64_MAX}},
    {Type::kU16, kI16, kI32, 16, {kI32, 0, UINT16_MAX}},
    {Type::kI4, kU8, kI8, 4, {kI8, -8, 7}},
    {Type::kU4, kU8, kU8, 4, {kU8, 0, 15}},
};

// By number.
constexpr std::string_view kTypeNames[] = {
    "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};

}  // namespace

const TypeInfo& type_info(Type type) {
  const auto* found = std::ranges::find(kTypes, type, &TypeInfo::type);
  if (found == std::end(kTypes)) refuse("the type ", type_name(type), " is not supported");
  return *found;
}

std::string type_name(Type type) {
  const auto number = static_cast<uint32_t>(type);
  return number < std::size(kTypeNames) ? std::string(kTypeNames[number]) : cat("number ", number);
}

Type type_of(DType dtype) { return std::ranges::find(kTypes, dtype, &TypeInfo::stored)->type; }

Value nibbles_of(const Builder& b, Value bytes, bool is_signed) {
  const int last = bytes->rank() - 1;
  const auto numbers = [&](DType dtype, Dims both) {
    return b.constant(graph::Tensor::from_integers(dtype, {2}, both));
  };
  // The wanted half goes to the top, and a shift of signed bytes brings its sign down with it.
  const Value pairs = b.unsqueeze(b.cast(bytes, is_signed ? kI8 : kU8), last + 1);
  const Value raised = b.binary(Fn::kShiftLeft, pairs, numbers(pairs->dtype, {4, 0}));
  return merge_axes(b, b.binary(Fn::kShiftRight, raised, 4.0), last, last + 2);
}

}  // namespace xg::importers::onnx
