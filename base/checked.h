#pragma once

// Integer arithmetic for numbers that come from files.

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "base/compiler.h"

namespace xg {

// After an overflow the result is not to be used.
#if XG_HAS_GNU_EXTENSIONS
constexpr bool add_overflows(auto a, auto b, auto* sum) { return __builtin_add_overflow(a, b, sum); }
constexpr bool sub_overflows(auto a, auto b, auto* difference) { return __builtin_sub_overflow(a, b, difference); }
constexpr bool mul_overflows(auto a, auto b, auto* product) { return __builtin_mul_overflow(a, b, product); }
#else
template <typename T, typename Range = std::numeric_limits<T>>
constexpr bool add_overflows(T a, T b, T* sum) {
  if (b > 0 ? a > Range::max() - b : a < Range::min() - b) return true;
  *sum = a + b;
  return false;
}

template <typename T, typename Range = std::numeric_limits<T>>
constexpr bool sub_overflows(T a, T b, T* difference) {
  if (b > 0 ? a < Range::min() + b : a > Range::max() + b) return true;
  *difference = a - b;
  return false;
}

template <typename T, typename Range = std::numeric_limits<T>>
constexpr bool mul_overflows(T a, T b, T* product) {
  if (a > 0 && (b > 0 ? a > Range::max() / b : b < Range::min() / a)) return true;
  if (a < 0 && (b > 0 ? a < Range::min() / b : b < Range::max() / a)) return true;
  *product = a * b;
  return false;
}
#endif

template <typename T>
constexpr std::optional<T> checked_add(T a, T b) {
  T sum{};
  return add_overflows(a, b, &sum) ? std::nullopt : std::optional<T>(sum);
}

template <typename T>
constexpr std::optional<T> checked_mul(T a, T b) {
  T product{};
  return mul_overflows(a, b, &product) ? std::nullopt : std::optional<T>(product);
}

// The element count of a shape. Nothing if a size is negative, or if the non-zero sizes overflow.
constexpr std::optional<int64_t> checked_product(std::span<const int64_t> sizes) {
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    empty = empty || size == 0;
    if (size < 0 || (size > 0 && mul_overflows(product, size, &product))) return std::nullopt;
  }
  return empty ? 0 : product;
}

// Whether [offset, offset + length) lies inside [0, total).
constexpr bool fits(uint64_t offset, uint64_t length, uint64_t total) {
  return offset <= total && length <= total - offset;
}

template <typename T>
constexpr T ceil_div(T value, T divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

template <typename T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

// Python's // and %. The divisor is not 0, and not -1 when the value is the lowest.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0); }

}  // namespace xg
