#include <numbers>

#include "graph/compose/fourier.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/axes.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

// ONNX keeps the parts of a complex number on a last axis, which for a real one has size 1.
Complex parts_of(Call& c, Value x) {
  const int last = wrap_axis(-1, x->rank());
  XG_REQUIRE(x->shape[last] == 1 || x->shape[last] == 2, "its last axis must have size 1 or 2, in shape ",
             text(x->shape));
  return {c.select(x, last, 0), x->shape[last] == 2 ? c.select(x, last, 1) : nullptr};
}

Value paired(Call& c, const Complex& z) {
  return stack(c, {z.real, z.imaginary != nullptr ? z.imaginary : c.full(z.real->shape, 0, z.real->dtype)},
               z.real->rank());
}

Value fourier(Call& c) {
  const Complex z = parts_of(c, c.at(0));
  const bool is_inverse = c["inverse"].flag();
  const bool is_onesided = c["onesided"].flag();
  const Value given = c.has(2) ? c.scalar_at(2) : c.integer(c["axis"].integer(c.opset() < 20 ? 1 : -2));
  const AxisView view(c, z.real->shape, wrap_index(c, c.cast(given, DType::kI64), c.at(0)->rank()));
  const int last = static_cast<int>(view.shape().size()) - 1;
  const Complex rows = z.map([&](Value part) { return c.move_axis(view.of(part), view.axis(), last); });
  const Size& size = rows.real->shape[last];
  const Size length = c.has(1) ? c.size(c.at(1)) : is_inverse && is_onesided ? (size - 1) * 2 : size;
  const Complex sums =
      is_inverse && is_onesided
          ? Complex{from_half_spectrum(c, rows, length)}
          : transformed(c, rows, length, is_onesided ? floor_divide(length, 2) + 1 : length, !is_inverse);
  const Complex result = sums.map([&](Value part) {
    if (is_inverse) part = c.div(part, c.size_value(length, part->dtype));
    return view.restored(c.move_axis(part, last, view.axis()));
  });
  return is_inverse && is_onesided ? c.unsqueeze(result.real, result.real->rank()) : paired(c, result);
}

Value short_time_fourier(Call& c) {
  const Value signal = c.at(0)->rank() == 2 ? c.unsqueeze(c.at(0), 2) : c.at(0, 3);
  const Size step = c.size(c.at(1));
  const Value window = c.has(2) ? c.at(2, 1) : nullptr;
  c.ignore_input(3);
  const Size length = window != nullptr ? window->shape[0] : c.size(c.at(3), signal->shape[1]);
  const Complex frames = parts_of(c, signal).map([&](Value part) {
    if (step.is_static()) {
      part = c.make(graph::Unfold{1, length, step.value()}, {part});
    } else {
      const Size count = floor_divide(part->shape[1] - length, maximum(step, 1)) + 1;
      part = c.take(part, 1, c.add(c.mul(c.iota(count, 0, 2), c.size_value(step)), c.iota(length, 1, 2)));
    }
    return window != nullptr ? c.mul(part, window) : part;
  });
  return paired(c,
                transformed(c, frames, length, c["onesided"].flag(true) ? floor_divide(length, 2) + 1 : length, true));
}

Datum as_output_type(Call& c, Value x) {
  const Type type = c["output_datatype"].type(Type::kF32);
  return typed(c.cast(x, type_info(type).computed), type);
}

Datum cosine_window(Call& c, double level, double first, double second) {
  const Size length = c.size(c.at(0));
  const Value period = c.size_value(c["periodic"].flag(true) ? length : length - 1, DType::kF64);
  const Value angle = c.div(times(c, c.cast(c.iota(length), DType::kF64), 2 * std::numbers::pi), period);
  const auto wave = [&](double turns, double height) {
    return times(c, c.unary(Fn::kCos, times(c, angle, turns)), height);
  };
  return as_output_type(c, plus(c, c.sub(wave(2, second), wave(1, first)), level));
}

Datum hamming_window(Call& c) {
  if (c.opset() < 29) return cosine_window(c, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(c, c["alpha"].real(0.54), c["beta"].real(0.46), 0);
}

// Triangles between frequencies that are evenly spaced in mels, each rounded down to a bin.
Datum mel_weights(Call& c) {
  const Size bands = c.size(c.at(0));
  const Size length = c.size(c.at(1));
  const auto wide = [&](size_t input) { return c.cast(c.scalar_at(input), DType::kF64); };
  const auto pitch = [&](size_t input) { return c.unary(Fn::kLog1p, c.binary(Fn::kDivide, wide(input), 700.0)); };
  const Value step = c.div(c.sub(pitch(4), pitch(3)), c.size_value(bands + 2, DType::kF64));
  const Value hertz =
      times(c, c.unary(Fn::kExpm1, c.add(c.mul(c.cast(c.iota(bands + 2), DType::kF64), step), pitch(3))), 700);
  const Value edges = c.unary(Fn::kFloor, c.div(c.mul(hertz, c.size_value(length + 1, DType::kF64)), wide(2)));
  const Value bins = c.cast(c.iota(floor_divide(length, 2) + 1, 0, 2), DType::kF64);
  const Value centres = c.slice(edges, 0, 1, bands);
  const auto slope_from = [&](Value foot) { return c.div(c.sub(bins, foot), c.sub(centres, foot)); };
  const Value rising = c.binary(Fn::kLess, bins, centres);
  const Value feet = c.where(rising, c.slice(edges, 0, 0, bands), c.slice(edges, 0, 2, bands));
  const Value sides = c.where(c.binary(Fn::kEqual, feet, centres), like(c, bins, 0), c.clamp(slope_from(feet), 0, 1));
  return as_output_type(c, c.where(c.binary(Fn::kEqual, bins, centres), like(c, bins, 1), sides));
}

constexpr Row kSignalRows[] = {
    {"DFT", fourier},
    {"STFT", short_time_fourier},
    {"HannWindow", [](Call& c) { return cosine_window(c, 0.5, 0.5, 0); }},
    {"HammingWindow", hamming_window},
    {"BlackmanWindow", [](Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
    {"MelWeightMatrix", mel_weights},
};

}  // namespace

Family signal_family() { return {"Signals", kSignalRows}; }

}  // namespace xg::importers::onnx
