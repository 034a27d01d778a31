#pragma once

// The graph has no complex dtype. A complex tensor is two real ones, which end at view_as_real, abs and their like.

#include "importers/pt2/call.h"

namespace xg::importers::pt2 {

struct Complex {
  Value real;
  Value imaginary = nullptr;  // Null for zero.

  template <typename Linear>
  Complex map(const Linear& function) const {
    return {function(real), imaginary != nullptr ? function(imaginary) : nullptr};
  }
};

// A tensor or a number, complex or not, with parts of this dtype.
Complex complex_operand(const Arg& operand, DType dtype);

Complex from_angle(const Builder& b, Value angle);

// The product under `multiply`, which must be linear in each of its two real operands.
template <typename Multiply>
Complex complex_product(const Builder& b, const Complex& x, const Complex& y, const Multiply& multiply) {
  if (x.imaginary == nullptr) return y.map([&](Value part) { return multiply(x.real, part); });
  const Complex first = x.map([&](Value part) { return multiply(part, y.real); });
  if (y.imaginary == nullptr) return first;
  return {b.sub(first.real, multiply(x.imaginary, y.imaginary)), b.add(first.imaginary, multiply(x.real, y.imaginary))};
}

// Views of a tensor whose last axis holds the real and the imaginary part.
Datum complex_view(Alias pairs, const TensorMeta& meta);

}  // namespace xg::importers::pt2
