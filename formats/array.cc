#include "formats/array.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/half.h"
#include "base/limits.h"

namespace xg::tools {
namespace {

template <typename T>
T load(const Array& array, size_t index) {
  T value;
  std::memcpy(&value, array.data.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store(Array& array, size_t index, T value) {
  std::memcpy(array.data.data() + index * sizeof(T), &value, sizeof(T));
}

}  // namespace

Array make_array(DType dtype, std::vector<int64_t> shape) {
  const auto elements = checked_product(shape);
  if (!elements || *elements > kMaxTensorBytes / static_cast<int64_t>(size_of(dtype))) {
    fail(Code::kInvalidArgument, "no array can have the shape ", std::span<const int64_t>(shape));
  }
  return {.dtype = dtype, .shape = std::move(shape), .data = std::vector<std::byte>(*elements * size_of(dtype))};
}

double float_at(const Array& array, size_t index) {
  switch (array.dtype) {
    case DType::kF16:
      return f16_to_float(load<uint16_t>(array, index));
    case DType::kBF16:
      return bf16_to_float(load<uint16_t>(array, index));
    case DType::kF32:
      return load<float>(array, index);
    default:
      return load<double>(array, index);
  }
}

int64_t integer_at(const Array& array, size_t index) {
  switch (array.dtype) {
    case DType::kI8:
      return load<int8_t>(array, index);
    case DType::kI16:
      return load<int16_t>(array, index);
    case DType::kI32:
      return load<int32_t>(array, index);
    case DType::kI64:
      return load<int64_t>(array, index);
    default:
      return load<uint8_t>(array, index);
  }
}

void set_float(Array& array, size_t index, double value) {
  switch (array.dtype) {
    case DType::kF16:
      return store(array, index, float_to_f16(static_cast<float>(value)));
    case DType::kBF16:
      return store(array, index, float_to_bf16(static_cast<float>(value)));
    case DType::kF32:
      return store(array, index, static_cast<float>(value));
    default:
      return store(array, index, value);
  }
}

void set_integer(Array& array, size_t index, int64_t value) {
  // Little-endian, so the low bytes come first.
  std::memcpy(array.data.data() + index * size_of(array.dtype), &value, size_of(array.dtype));
}

Array convert(const Array& array, DType dtype) {
  if (array.dtype == dtype) return array;
  if (is_float(array.dtype) != is_float(dtype) || array.dtype == DType::kBool || dtype == DType::kBool) {
    fail(Code::kInvalidArgument, "its dtype is ", name_of(array.dtype), ", but the model takes ", name_of(dtype));
  }
  const auto does_not_fit = [&](auto value) {
    fail(Code::kInvalidArgument, "the ", name_of(array.dtype), " value ", value, " does not fit ", name_of(dtype),
         ", which the model takes");
  };
  Array result = make_array(dtype, array.shape);
  result.name = array.name;
  for (size_t i = 0, count = array.elements(); i < count; ++i) {
    if (is_float(dtype)) {
      const double value = float_at(array, i);
      set_float(result, i, value);
      if (std::isfinite(value) && !std::isfinite(float_at(result, i))) does_not_fit(value);
    } else {
      const int64_t value = integer_at(array, i);
      if (value < info(dtype).lowest || value > info(dtype).highest) does_not_fit(value);
      set_integer(result, i, value);
    }
  }
  return result;
}

}  // namespace xg::tools
