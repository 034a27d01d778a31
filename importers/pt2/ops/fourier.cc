#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/complex.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

enum class Transform : uint8_t { kComplex, kFromReal, kToReal };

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
    z = z.map([&](Value x) { return c.move_axis(x, axis, last); });
    z = axis == halved && kind == Transform::kToReal ? Complex{from_half_spectrum(c, z, length, forward)}
                                                     : transformed(c, z, length, shape.at(axis), forward);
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

// In the middle of a frame.
Value frame_window(Call& c) {
  const Size length = c["n_fft"].size();
  const Size covered = c["win_length"].size(length);
  const Size margin = floor_divide(length - covered, 2);
  return pad_axis(c, c["window"].given() ? c["window"].as(c.result_dtype()) : c.full({covered}, 1, c.result_dtype()), 0,
                  margin, length - covered - margin);
}

int64_t hop_of(Call& c) { return c["hop_length"].given() ? c["hop_length"].integer() : c["n_fft"].integer() / 4; }

// The signal comes here already padded for centred frames.
Datum stft(Call& c) {
  c.ignore({"onesided", "return_complex"});
  if (c["center"].flag(c.target().ends_with(".center")) || c["align_to_window"].flag())
    refuse("frames that are aligned in this way are not supported");
  c.ignore({"pad_mode"});
  const Size length = c["n_fft"].size();
  const Value window = frame_window(c);
  const Complex signal = complex_operand(c.self(), c.result_dtype());
  const int last = signal.real->rank() - 1;
  const graph::Unfold frames{last, length, hop_of(c)};
  const Complex windowed = signal.map([&](Value x) { return c.mul(c.make(frames, {x}), window); });
  const Complex spectra = transformed(c, windowed, length, c.result_shape().at(last), true);
  const Complex z = scaled(c, spectra, length, c["normalized"].flag() ? 1 : 0).map([&](Value x) {
    return c.transpose(x, last, last + 1);
  });
  return c.result_meta().is_complex ? c.checked_result(0, z)
                                    : c.checked_result(0, stack(c, {z.real, z.imaginary}, last + 2));
}

Datum inverse_stft(Call& c) {
  const Size length = c["n_fft"].size();
  const Value window = frame_window(c);
  Complex z = complex_operand(c.self(), c.result_dtype());
  const int last = z.real->rank() - 1;
  XG_REQUIRE(last >= 1, "its operand has too few axes");
  z = z.map([&](Value x) { return c.transpose(x, last - 1, last); });
  const bool is_one_sided = c["onesided"].flag(z.real->shape[last] != length);
  z = c["return_complex"].flag() && !is_one_sided ? transformed(c, z, length, length, false)
                                                  : Complex{from_half_spectrum(c, z, length)};
  z = scaled(c, z, length, c["normalized"].flag() ? 1 : 2);

  const Size start = c["center"].flag(true) ? floor_divide(length, 2) : 0;
  const Size wanted = c.result_shape().back();
  c.ignore({"length"});
  const auto joined_frames = [&](Value frames) {
    const Value signal = overlap_add(c, c.mul(frames, window), hop_of(c));
    return c.slice(signal, signal->rank() - 1, start, minimum(wanted, signal->shape.back() - start));
  };
  const Value envelope = joined_frames(c.broadcast(window, {z.real->shape[last - 1], length}));
  c.check(c.binary(Fn::kLessEqual, like(c, envelope, 1e-11), envelope), "the windows of istft leave a gap");
  z = z.map([&](Value x) {
    return pad_axis(c, c.div(joined_frames(x), envelope), last - 1, 0, wanted - envelope->shape[0]);
  });
  return c.result_meta().is_complex ? c.checked_result(0, z) : c.checked_result(0, z.real);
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
    {"fft_hfft", fourier<kToReal, false, 1>},
    {"fft_hfft2", fourier<kToReal, false, 2>},
    {"fft_hfftn", fourier<kToReal, false, 0>},
    {"fft_ihfft", fourier<kFromReal, true, 1>},
    {"fft_ihfft2", fourier<kFromReal, true, 2>},
    {"fft_ihfftn", fourier<kFromReal, true, 0>},
    {"stft", stft},
    {"istft", inverse_stft},
};

}  // namespace

Family fourier_family() { return {"Fourier transforms", kFourierRows, Family::Serves::kBoth}; }

}  // namespace xg::importers::pt2
