#pragma once

// Complex numbers, as two real tensors, and Fourier transforms along the last axis. None is scaled.

#include <cstdint>

#include "graph/builder.h"

namespace xg::graph::compose {

struct Complex {
  Value real;
  Value imaginary = nullptr;  // Null for zero.

  template <typename Linear>
  Complex map(const Linear& function) const {
    return {function(real), imaginary != nullptr ? function(imaginary) : nullptr};
  }
};

Complex from_angle(const Builder& b, Value angle);

// The product under `multiply`, which must be linear in each of its two real operands.
template <typename Multiply>
Complex complex_product(const Builder& b, const Complex& x, const Complex& y, const Multiply& multiply) {
  if (x.imaginary == nullptr) return y.map([&](Value part) { return multiply(x.real, part); });
  const Complex first = x.map([&](Value part) { return multiply(part, y.real); });
  if (y.imaginary == nullptr) return first;
  return {b.sub(first.real, multiply(x.imaginary, y.imaginary)), b.add(first.imaginary, multiply(x.real, y.imaginary))};
}

// The first `count` frequencies of the elements, cut or followed by zeros up to `length`.
Complex transformed(const Builder& b, const Complex& z, const Size& length, const Size& count, bool forward);
// The same as matrix products, of which a long transform takes several. The length is static.
Complex transformed_by_products(const Builder& b, Complex z, int64_t length, const Size& count, bool forward);
// The `length` real numbers that half a spectrum stands for.
Value from_half_spectrum(const Builder& b, const Complex& z, const Size& length, bool forward = false);

// Adds up frames [..., count, size] that start `hop` apart.
Value overlap_add(const Builder& b, Value frames, int64_t hop);

}  // namespace xg::graph::compose
