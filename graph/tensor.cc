#include "graph/tensor.h"

#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "base/half.h"

namespace xg::graph {
namespace {

struct Half {
  uint16_t bits;
};
struct BrainHalf {
  uint16_t bits;
};
struct Flag {
  uint8_t byte;
};

// Calls visit with a value of the type that stores `dtype`.
template <typename Visit>
void with_storage_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kF32:
      return visit(float{});
    case DType::kF16:
      return visit(Half{});
    case DType::kBF16:
      return visit(BrainHalf{});
    case DType::kF64:
      return visit(double{});
    case DType::kI8:
      return visit(int8_t{});
    case DType::kU8:
      return visit(uint8_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kI64:
      return visit(int64_t{});
    case DType::kBool:
      return visit(Flag{});
  }
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(f16_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, BrainHalf>) {
    return convert<To>(bf16_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_f16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BrainHalf>) {
    return {float_to_bf16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // Out of range, C++ leaves this undefined. x86 gives the lowest integer.
    return static_cast<To>(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

// Calls visit(first element, count, stride) for each run along the last axis, in row-major order.
template <typename Visit>
void for_each_row(const Tensor& tensor, const Visit& visit) {
  if (tensor.elements() == 0) return;
  Dims sizes;
  Dims strides;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.sizes[axis] == 1) continue;
    if (!sizes.empty() && strides.back() == tensor.strides[axis] * tensor.sizes[axis]) {
      sizes.back() *= tensor.sizes[axis];
      strides.back() = tensor.strides[axis];
    } else {
      sizes.push_back(tensor.sizes[axis]);
      strides.push_back(tensor.strides[axis]);
    }
  }
  if (sizes.empty()) return visit(tensor.data, 1, 0);
  const auto width = static_cast<int64_t>(size_of(tensor.dtype));
  Dims index(sizes.size() - 1, 0);
  int64_t offset = 0;
  for (int64_t rows = tensor.elements() / sizes.back(); rows > 0; --rows) {
    visit(tensor.data + offset * width, sizes.back(), strides.back());
    for (size_t axis = index.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      offset -= strides[axis] * sizes[axis];
      index[axis] = 0;
    }
  }
}

template <typename Stored, typename Take>
void for_each_element(const Tensor& tensor, const Take& take) {
  for_each_row(tensor, [&](const std::byte* row, int64_t count, int64_t stride) {
    for (int64_t i = 0; i < count; ++i) {
      Stored value{};
      std::memcpy(&value, row + i * stride * static_cast<int64_t>(sizeof(Stored)), sizeof(Stored));
      take(value);
    }
  });
}

template <typename T>
std::vector<T> read_as(const Tensor& tensor) {
  std::vector<T> values(tensor.elements());
  with_storage_type(tensor.dtype, [&]<typename Stored>(Stored) {
    T* next = values.data();
    for_each_element<Stored>(tensor, [&](Stored value) { *next++ = convert<T>(value); });
  });
  return values;
}

template <typename T>
Tensor store_as(DType dtype, Dims sizes, std::span<const T> values) {
  std::vector<std::byte> bytes(values.size() * size_of(dtype));
  with_storage_type(dtype, [&]<typename Stored>(Stored) {
    auto* stored = reinterpret_cast<Stored*>(bytes.data());
    for (const T value : values) *stored++ = convert<Stored>(value);
  });
  return Tensor::from_bytes(dtype, std::move(sizes), std::move(bytes));
}

}  // namespace

Dims dense_strides(const Dims& sizes) {
  Dims strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

Tensor Tensor::from_floats(DType dtype, Dims sizes, std::span<const double> values) {
  return store_as(dtype, std::move(sizes), values);
}

Tensor Tensor::from_integers(DType dtype, Dims sizes, std::span<const int64_t> values) {
  return store_as(dtype, std::move(sizes), values);
}

Tensor Tensor::from_bytes(DType dtype, Dims sizes, std::vector<std::byte> bytes) {
  XG_REQUIRE(bytes.size() % size_of(dtype) == 0 &&
                 checked_product(sizes) == static_cast<int64_t>(bytes.size() / size_of(dtype)),
             bytes.size(), " bytes are not a ", name_of(dtype), " tensor of shape ", sizes);
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  Dims strides = dense_strides(sizes);
  return {dtype, std::move(sizes), std::move(strides), owner->data(), owner};
}

int64_t Tensor::elements() const {
  const std::optional<int64_t> count = checked_product(sizes);
  XG_REQUIRE(count.has_value(), "shape ", sizes, " is not valid");
  return count.value_or(0);
}

bool Tensor::is_dense() const {
  if (elements() == 0) return true;
  const Dims wanted = dense_strides(sizes);
  for (int axis = 0; axis < rank(); ++axis) {
    if (sizes[axis] != 1 && strides[axis] != wanted[axis]) return false;
  }
  return true;
}

Tensor Tensor::dense() const {
  if (is_dense()) return {dtype, sizes, dense_strides(sizes), data, owner};
  std::vector<std::byte> copy(elements() * size_of(dtype));
  with_storage_type(dtype, [&]<typename Stored>(Stored) {
    auto* next = reinterpret_cast<Stored*>(copy.data());
    for_each_element<Stored>(*this, [&](Stored value) { *next++ = value; });
  });
  return from_bytes(dtype, sizes, std::move(copy));
}

Bytes Tensor::bytes() const {
  if (!is_dense()) fail(Code::kInternal, "a strided tensor has no bytes of its own");
  return {data, static_cast<size_t>(elements()) * size_of(dtype)};
}

std::vector<double> Tensor::floats() const { return read_as<double>(*this); }
std::vector<int64_t> Tensor::integers() const { return read_as<int64_t>(*this); }

}  // namespace xg::graph
