#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xg {

// The numbers are those of the file format and of the C API.
enum class DType : uint8_t { kF32, kF16, kBF16, kF64, kI8, kU8, kI16, kI32, kI64, kBool };

struct DTypeInfo {
  std::string_view name;  // As NumPy and PyTorch spell it.
  size_t bytes;
  bool is_float;
  int64_t lowest;  // The range of an integer or bool.
  int64_t highest;
};

inline constexpr std::array<DTypeInfo, 10> kDTypes = {{
    {"float32", 4, true, 0, 0},
    {"float16", 2, true, 0, 0},
    {"bfloat16", 2, true, 0, 0},
    {"float64", 8, true, 0, 0},
    {"int8", 1, false, INT8_MIN, INT8_MAX},
    {"uint8", 1, false, 0, UINT8_MAX},
    {"int16", 2, false, INT16_MIN, INT16_MAX},
    {"int32", 4, false, INT32_MIN, INT32_MAX},
    {"int64", 8, false, INT64_MIN, INT64_MAX},
    {"bool", 1, false, 0, 1},
}};

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return info(dtype).name; }
constexpr size_t size_of(DType dtype) { return info(dtype).bytes; }
constexpr bool is_float(DType dtype) { return info(dtype).is_float; }

// The 16-bit floats are storage types: arithmetic on them is done in float32.
constexpr bool is_half(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }

}  // namespace xg
