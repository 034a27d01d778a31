// Fourier transforms, as matrix products that XNNPACK runs.

#include <numbers>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/complex.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

constexpr int64_t kLongestUnsplit = 512;  // Above this, two small products are cheaper than one large one.
constexpr int64_t kLongestMatrix = 4096;

enum class Transform : uint8_t { kComplex, kFromReal, kToReal };

// exp(-+2 pi i r c / period) at row r and column c.
Complex roots_of_unity(Call& c, const Size& rows, const Size& columns, const Size& period, bool forward) {
  const Value steps = c.binary(Fn::kRemainder, c.mul(c.iota(rows, 0, 2), c.iota(columns, 1, 2)), c.size_value(period));
  const Value turns = c.div(c.cast(steps, DType::kF64), c.size_value(period, DType::kF64));
  return from_angle(c, times(c, turns, (forward ? -2 : 2) * std::numbers::pi)).map([&](Value x) {
    return c.cast(x, c.result_dtype());
  });
}

// The largest factor up to the square root, or 1 if the transform is not to be split.
int64_t split_factor(const Size& length) {
  if (!length.is_static() || length.value() <= kLongestUnsplit) return 1;
  int64_t best = 1;
  for (int64_t factor = 2; factor * factor <= length.value(); ++factor) {
    if (length.value() % factor == 0) best = factor;
  }
  if (best == 1 && length.value() > kLongestMatrix) {
    refuse("its length has the large prime factor ", length.value(), "; pad it to a product of small numbers");
  }
  return best;
}

Complex resized(Call& c, const Complex& z, int axis, const Size& length) {
  return z.map([&](Value x) { return pad_axis(c, x, axis, 0, length - x->shape[axis]); });
}

// The first `count` frequencies along the last axis, whose elements are followed by zeros up to `length`.
Complex transformed(Call& c, Complex z, const Size& length, const Size& count, bool forward) {
  const int last = z.real->rank() - 1;
  const int64_t rows = split_factor(length);
  if (rows == 1) {
    return complex_product(c, z, roots_of_unity(c, count, z.real->shape[last], length, forward),
                           [&](Value x, Value matrix) { return c.linear(x, matrix); });
  }
  // Cooley and Tukey: lay the elements out as a matrix, transform its columns, turn each element, transform its rows.
  const int64_t columns = length.value() / rows;
  const auto flipped = [&](Value x) { return c.transpose(x, last, last + 1); };
  z = resized(c, z, last, length).map([&](Value x) {
    return flipped(c.reshape(x, spliced(x->shape, last, last + 1, {rows, columns})));
  });
  z = complex_product(c, transformed(c, z, rows, rows, forward), roots_of_unity(c, columns, rows, length, forward),
                      [&](Value a, Value b) { return c.mul(a, b); });
  z = transformed(c, z.map(flipped), columns, columns, forward);
  return resized(c, z.map([&](Value x) { return merge_axes(c, flipped(x), last, last + 2); }), last, count);
}

// Half a spectrum stands for the whole, so each frequency counts twice unless it is its own mirror image.
Complex with_mirror_weights(Call& c, const Complex& z, const Size& length) {
  const Value twice = times(c, c.iota(z.real->shape.back()), 2);
  const Value is_paired = c.cast(c.binary(Fn::kRemainder, twice, c.size_value(length)), DType::kBool);
  return z.map([&](Value x) { return c.mul(x, c.where(is_paired, like(c, x, 2), like(c, x, 1))); });
}

// `root` scales the result by the element count to the power 0, -1/2 or -1.
Complex scaled(Call& c, const Complex& z, const Size& count, int64_t root) {
  if (root == 0) return z;
  const Value factor = c.unary(root == 1 ? Fn::kRsqrt : Fn::kReciprocal, c.size_value(count, c.result_dtype()));
  return z.map([&](Value x) { return c.mul(x, factor); });
}

Axes transformed_axes(Call& c, int rank, int default_count) {
  if (c["dim"].given()) return c["dim"].axes(rank);
  const int listed = static_cast<int>(c["s"].items().size());
  if (default_count == 0) default_count = listed > 0 ? listed : rank;
  XG_REQUIRE(default_count <= rank, "its operand has too few axes");
  return axis_range(rank - default_count, rank);
}

// `default_count` is how many of the last axes are transformed if none is named, or 0 for all.
template <Transform kind, bool inverse, int default_count>
auto fourier(Call& c) {
  Complex z = complex_operand(c.self(), c.result_dtype());
  const int last = z.real->rank() - 1;
  Axes axes = transformed_axes(c, last + 1, default_count);
  XG_REQUIRE(!axes.empty(), "it has no axis to transform");
  const bool forward = c["forward"].flag(!inverse);
  const int halved = kind == Transform::kComplex ? -1 : axes.back();
  const Shape given = c.either("s", "n").sizes();
  const bool keeps_size = given.empty() || given.back() == Size(-1);
  const Size real_length = keeps_size ? z.real->shape[axes.back()] : given.back();
  const Shape shape = c.result_shape();
  c.ignore({"onesided", "last_dim_size"});

  if (kind == Transform::kFromReal) std::swap(axes.front(), axes.back());
  Size total = 1;
  for (const int axis : axes) {
    const Size length = axis == halved && kind == Transform::kFromReal ? real_length : shape.at(axis);
    const bool is_half_spectrum = axis == halved && kind == Transform::kToReal;
    const Size read = minimum(z.real->shape[axis], is_half_spectrum ? floor_divide(length, 2) + 1 : length);
    z = z.map([&](Value x) { return c.move_axis(c.slice(x, axis, 0, read), axis, last); });
    z = transformed(c, is_half_spectrum ? with_mirror_weights(c, z, length) : z, length, shape.at(axis), forward);
    z = z.map([&](Value x) { return c.move_axis(x, last, axis); });
    total = total * length;
  }
  const std::string_view norm = c["norm"].text("backward");
  const int64_t named_root = norm == "ortho" ? 1 : ((norm == "forward") == forward ? 2 : 0);
  z = scaled(c, z, total, c["normalization"].integer(named_root));
  if constexpr (kind == Transform::kToReal) {
    return z.real;
  } else {
    return z;
  }
}

// The signal comes here already padded for centred frames.
Complex stft(Call& c) {
  c.ignore({"onesided", "return_complex"});
  if (c["center"].flag(c.target().ends_with(".center")) || c["align_to_window"].flag())
    refuse("frames that are aligned in this way are not supported");
  c.ignore({"pad_mode"});
  const Size length = c["n_fft"].size();
  const Size covered = c["win_length"].size(length);
  const Size margin = floor_divide(length - covered, 2);
  const Value window =
      pad_axis(c, c["window"].given() ? c["window"].as(c.result_dtype()) : c.full({covered}, 1, c.result_dtype()), 0,
               margin, length - covered - margin);
  const Complex signal = complex_operand(c.self(), c.result_dtype());
  const int last = signal.real->rank() - 1;
  const graph::Unfold frames{last, length, c["hop_length"].given() ? c["hop_length"].integer() : length.value() / 4};
  const Complex windowed = signal.map([&](Value x) { return c.mul(c.make(frames, {x}), window); });
  const Complex spectra = transformed(c, windowed, length, c.result_shape().at(last), true);
  return scaled(c, spectra, length, c["normalized"].flag() ? 1 : 0).map([&](Value x) {
    return c.transpose(x, last, last + 1);
  });
}

using enum Transform;

constexpr Row kFourierRows[] = {
    {"fft_fft _fft_c2c", fourier<kComplex, false, 1>},
    {"fft_fft2", fourier<kComplex, false, 2>},
    {"fft_fftn", fourier<kComplex, false, 0>},
    {"fft_ifft", fourier<kComplex, true, 1>},
    {"fft_ifft2", fourier<kComplex, true, 2>},
    {"fft_ifftn", fourier<kComplex, true, 0>},
    {"fft_rfft _fft_r2c", fourier<kFromReal, false, 1>},
    {"fft_rfft2", fourier<kFromReal, false, 2>},
    {"fft_rfftn", fourier<kFromReal, false, 0>},
    {"fft_irfft _fft_c2r", fourier<kToReal, true, 1>},
    {"fft_irfft2", fourier<kToReal, true, 2>},
    {"fft_irfftn", fourier<kToReal, true, 0>},
    {"stft", stft},
};

}  // namespace

Family fourier_family() { return {"Fourier transforms", kFourierRows, true}; }

}  // namespace xg::importers::pt2
