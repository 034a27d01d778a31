#include "graph/compose/fourier.h"

#include <numbers>

#include "base/error.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

constexpr int64_t kLongestUnsplit = 512;  // Up to here one product is as quick as a fast transform.
constexpr int64_t kLongestMatrix = 4096;

// exp(-+2 pi i r c / period) at row r and column c.
Complex roots_of_unity(const Builder& b, const Size& rows, const Size& columns, int64_t period, bool forward,
                       DType dtype) {
  const Value steps = b.binary(Fn::kRemainder, b.mul(b.iota(rows, 0, 2), b.iota(columns, 1, 2)), b.integer(period));
  const Value turns = b.div(b.cast(steps, DType::kF64), b.integer(period, DType::kF64));
  return from_angle(b, times(b, turns, (forward ? -2 : 2) * std::numbers::pi)).map([&](Value x) {
    return b.cast(x, dtype);
  });
}

// The largest factor up to the square root, or 1 if the transform is not to be split.
int64_t split_factor(int64_t length) {
  int64_t best = 1;
  for (int64_t factor = 2; length > kLongestUnsplit && factor * factor <= length; ++factor) {
    if (length % factor == 0) best = factor;
  }
  if (best == 1 && length > kLongestMatrix) {
    refuse("XNNPACK has no Fourier transform, and the prime factor ", length, " is too large for a matrix");
  }
  return best;
}

Complex with_length(const Builder& b, const Complex& z, const Size& length) {
  return z.map([&](Value x) {
    const int last = x->rank() - 1;
    const Size kept = minimum(x->shape[last], length);
    return b.reshape(pad_axis(b, b.slice(x, last, 0, kept), last, 0, length - kept), with_size(x->shape, last, length));
  });
}

}  // namespace

Complex from_angle(const Builder& b, Value angle) { return {b.unary(Fn::kCos, angle), b.unary(Fn::kSin, angle)}; }

Complex transformed(const Builder& b, const Complex& z, const Size& length, const Size& count, bool forward) {
  if (length.is_static() && length.value() <= kLongestUnsplit) {
    const Size given = z.real->shape.back();
    return transformed_by_products(b, with_length(b, z, given.is_static() ? minimum(given, length) : length),
                                   length.value(), count, forward);
  }
  const auto [real, imaginary] = with_length(b, z, length);
  const Value parts =
      b.make(Fourier{count, !forward}, {real, imaginary != nullptr ? imaginary : b.full(real->shape, 0, real->dtype)});
  return {b.select(parts, 0, 0), b.select(parts, 0, 1)};
}

Complex transformed_by_products(const Builder& b, Complex z, int64_t length, const Size& count, bool forward) {
  const int last = z.real->rank() - 1;
  const DType dtype = z.real->dtype;
  const int64_t rows = split_factor(length);
  if (rows == 1) {
    return complex_product(b, z, roots_of_unity(b, count, z.real->shape[last], length, forward, dtype),
                           [&](Value x, Value matrix) { return b.linear(x, matrix); });
  }
  // Cooley and Tukey: lay the elements out as a matrix, transform its columns, turn each element, transform its rows.
  const int64_t columns = length / rows;
  const auto flipped = [&](Value x) { return b.transpose(x, last, last + 1); };
  z = with_length(b, z, length).map([&](Value x) {
    return flipped(b.reshape(x, spliced(x->shape, last, last + 1, {rows, columns})));
  });
  z = complex_product(b, transformed_by_products(b, z, rows, rows, forward),
                      roots_of_unity(b, columns, rows, length, forward, dtype),
                      [&](Value x, Value y) { return b.mul(x, y); });
  z = transformed_by_products(b, z.map(flipped), columns, columns, forward);
  return with_length(b, z.map([&](Value x) { return merge_axes(b, flipped(x), last, last + 2); }), count);
}

// Each frequency counts twice unless it is its own mirror image.
Value from_half_spectrum(const Builder& b, const Complex& z, const Size& length, bool forward) {
  const Size count = minimum(z.real->shape.back(), floor_divide(length, 2) + 1);
  const Value is_paired =
      b.cast(b.binary(Fn::kRemainder, times(b, b.iota(count), 2), b.size_value(length)), DType::kBool);
  const auto weighted = [&](Value x) { return b.mul(x, b.where(is_paired, like(b, x, 2), like(b, x, 1))); };
  return transformed(b, with_length(b, z, count).map(weighted), length, length, forward).real;
}

// Frames are cut into pieces of one hop. Those that fall on one place lie evenly apart, so a sliding window sums them.
Value overlap_add(const Builder& b, Value frames, int64_t hop) {
  const int axis = frames->rank() - 2;
  const Size length = (frames->shape.at(axis) - 1) * hop + frames->shape.back();
  const int64_t pieces = ceil_divide(frames->shape.back(), hop).value();
  Value x = pad_axis(b, frames, axis + 1, 0, Size(pieces) * hop - frames->shape.back());
  if (pieces > 1) {
    x = pad_axis(b, x, axis, pieces - 1, pieces - 1);
    x = b.reshape(x, spliced(x->shape, axis, axis + 2, {x->shape[axis] * pieces, hop}));
    x = b.make(Unfold{axis, pieces, pieces, pieces - 1}, {b.slice(x, axis, pieces - 1, x->shape[axis] - (pieces - 1))});
    x = b.reduce(ReduceOp::kSum, x, {axis + 2}, false);
  }
  return b.slice(merge_axes(b, x, axis, axis + 2), axis, 0, length);
}

}  // namespace xg::graph::compose
