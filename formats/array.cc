#include "formats/array.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/half.h"
#include "base/limits.h"

namespace xg::formats {
namespace {

template <typename T>
T load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof(T));
  return value;
}

template <typename T>
void store(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof(T));
}

double load_float(DType dtype, const std::byte* at) {
  switch (dtype) {
    case DType::kF16:
      return f16_to_float(load<uint16_t>(at));
    case DType::kBF16:
      return bf16_to_float(load<uint16_t>(at));
    case DType::kF32:
      return load<float>(at);
    default:
      return load<double>(at);
  }
}

int64_t load_integer(DType dtype, const std::byte* at) {
  switch (dtype) {
    case DType::kI8:
      return load<int8_t>(at);
    case DType::kI16:
      return load<int16_t>(at);
    case DType::kI32:
      return load<int32_t>(at);
    case DType::kI64:
      return load<int64_t>(at);
    default:
      return load<uint8_t>(at);
  }
}

void store_float(DType dtype, std::byte* at, double value) {
  switch (dtype) {
    case DType::kF16:
      return store(at, float_to_f16(static_cast<float>(value)));
    case DType::kBF16:
      return store(at, float_to_bf16(static_cast<float>(value)));
    case DType::kF32:
      return store(at, static_cast<float>(value));
    default:
      return store(at, value);
  }
}

void store_integer(DType dtype, std::byte* at, int64_t value) {
  // Little-endian, so the low bytes come first.
  std::memcpy(at, &value, size_of(dtype));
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
  return load_float(array.dtype, &array.data[index * size_of(array.dtype)]);
}

int64_t integer_at(const Array& array, size_t index) {
  return load_integer(array.dtype, &array.data[index * size_of(array.dtype)]);
}

void set_float(Array& array, size_t index, double value) {
  store_float(array.dtype, &array.data[index * size_of(array.dtype)], value);
}

void set_integer(Array& array, size_t index, int64_t value) {
  store_integer(array.dtype, &array.data[index * size_of(array.dtype)], value);
}

void convert_elements(DType from, std::span<const std::byte> source, DType to, std::byte* destination) {
  if (is_float(from) != is_float(to) || from == DType::kBool || to == DType::kBool) {
    fail(Code::kInvalidArgument, "its dtype is ", name_of(from), ", but the model takes ", name_of(to));
  }
  const auto does_not_fit = [&](auto value) {
    fail(Code::kInvalidArgument, "the ", name_of(from), " value ", value, " does not fit ", name_of(to),
         ", which the model takes");
  };
  for (size_t at = 0; at < source.size(); at += size_of(from), destination += size_of(to)) {
    if (is_float(to)) {
      const double value = load_float(from, &source[at]);
      store_float(to, destination, value);
      if (std::isfinite(value) && !std::isfinite(load_float(to, destination))) does_not_fit(value);
    } else {
      const int64_t value = load_integer(from, &source[at]);
      if (value < info(to).lowest || value > info(to).highest) does_not_fit(value);
      store_integer(to, destination, value);
    }
  }
}

Array convert(const Array& array, DType dtype) {
  if (array.dtype == dtype) return array;
  Array result = make_array(dtype, array.shape);
  result.name = array.name;
  convert_elements(array.dtype, array.data, dtype, result.data.data());
  return result;
}

}  // namespace xg::formats
