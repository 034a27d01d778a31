#include "graph/compose/special.h"

#include <cmath>
#include <numbers>
#include <vector>

#include "graph/compose/arithmetic.h"

namespace xg::graph::compose {
namespace {

using std::numbers::pi;

// From here on the asymptotic series are as exact as a double.
constexpr int kGammaShift = 12;
constexpr double kBesselSwitch = 20;

// The constant coefficient comes first.
Value power_series(const Builder& b, Value x, const std::vector<double>& coefficients) {
  Value sum = like(b, x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = plus(b, b.mul(sum, x), coefficients[i]);
  return sum;
}

// Both gamma functions reflect what is below one half, and move what is small up by whole steps.
struct GammaArgument {
  GammaArgument(const Builder& b, Value given)
      : x(b.cast(given, DType::kF64)),
        is_reflected(b.binary(Fn::kLess, x, 0.5)),
        positive(b.where(is_reflected, b.sub(like(b, x, 1), x), x)),
        is_moved(b.binary(Fn::kLess, positive, kGammaShift)),
        large(b.where(is_moved, plus(b, positive, kGammaShift), positive)),
        inverse(b.unary(Fn::kReciprocal, large)),
        angle(times(b, b.sub(x, b.unary(Fn::kRound, x)), pi)) {}

  Value x;
  Value is_reflected;
  Value positive;
  Value is_moved;
  Value large;
  Value inverse;
  Value angle;
};

// The x >= 0 with erf(x) = p. Each of p and q = 1 - p is exact where it is small.
Value inverse_erf_of(const Builder& b, Value p, Value q) {
  // Winitzki's approximation, which Halley's method then refines.
  constexpr double kShape = 0.147;
  constexpr int kRefinements = 3;
  const Value logarithm = b.unary(Fn::kLog, b.mul(q, plus(b, p, 1)));
  const Value middle = plus(b, times(b, logarithm, 0.5), 2 / (pi * kShape));
  const Value root = b.unary(Fn::kSqrt, b.sub(b.unary(Fn::kSquare, middle), times(b, logarithm, 1 / kShape)));
  Value x = b.unary(Fn::kSqrt, b.unary(Fn::kAbs, b.sub(root, middle)));
  for (int i = 0; i < kRefinements; ++i) {
    const Value excess =
        b.where(b.binary(Fn::kLess, p, 0.5), b.sub(b.unary(Fn::kErf, x), p), b.sub(q, b.unary(Fn::kErfc, x)));
    const Value step = times(b, b.mul(excess, b.unary(Fn::kExp, b.unary(Fn::kSquare, x))), std::sqrt(pi) / 2);
    x = b.sub(x, b.div(step, plus(b, b.mul(x, step), 1)));
  }
  return b.where(equals_number(b, q, 0), like(b, x, kInfinity), x);
}

}  // namespace

Value log_gamma(const Builder& b, Value x) {
  const GammaArgument z(b, x);
  Value product = z.positive;
  for (int i = 1; i < kGammaShift; ++i) product = b.mul(product, plus(b, z.positive, i));
  const Value series = power_series(b, b.unary(Fn::kSquare, z.inverse),
                                    {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360});
  const Value stirling = b.add(b.mul(plus(b, z.large, -0.5), plus(b, b.unary(Fn::kLog, z.large), -1)),
                               plus(b, b.mul(series, z.inverse), (std::log(2 * pi) - 1) / 2));
  const Value direct = b.where(z.is_moved, b.sub(stirling, b.unary(Fn::kLog, product)), stirling);
  const Value sine = b.unary(Fn::kLog, times(b, b.unary(Fn::kAbs, b.unary(Fn::kSin, z.angle)), 1 / pi));
  const Value result = b.where(z.is_reflected, b.unary(Fn::kNegate, b.add(sine, direct)), direct);
  // Its two roots are exact.
  const Value is_root = equals_number(b, b.unary(Fn::kAbs, plus(b, z.x, -1.5)), 0.5);
  return b.where(equals_number(b, z.x, -kInfinity), like(b, z.x, kInfinity), b.where(is_root, like(b, z.x, 0), result));
}

Value digamma(const Builder& b, Value x) {
  const GammaArgument z(b, x);
  Value steps = nullptr;
  for (int i = 0; i < kGammaShift; ++i)
    steps = plus_optional(b, b.unary(Fn::kReciprocal, plus(b, z.positive, i)), steps);
  const Value series = power_series(b, b.unary(Fn::kSquare, z.inverse),
                                    {0, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760});
  const Value far = b.sub(b.unary(Fn::kLog, z.large), b.add(times(b, z.inverse, 0.5), series));
  const Value direct = b.where(z.is_moved, b.sub(far, steps), far);
  const Value at_pole = b.where(equals_number(b, z.x, 0), b.div(like(b, z.x, -1), z.x), like(b, z.x, NAN));
  const Value reflected = b.sub(direct, b.div(like(b, z.x, pi), b.unary(Fn::kTan, z.angle)));
  return b.where(z.is_reflected, b.where(equals_number(b, z.angle, 0), at_pole, reflected), direct);
}

Value inverse_erf(const Builder& b, Value x) {
  x = b.cast(x, DType::kF64);
  const Value p = b.unary(Fn::kAbs, x);
  return b.mul(b.unary(Fn::kSign, x), inverse_erf_of(b, p, b.sub(like(b, p, 1), p)));
}

Value normal_quantile(const Builder& b, Value p) {
  p = b.cast(p, DType::kF64);
  const Value centred = plus(b, times(b, p, 2), -1);
  const Value tails = times(b, b.binary(Fn::kMinimum, p, b.sub(like(b, p, 1), p)), 2);
  return b.mul(times(b, b.unary(Fn::kSign, centred), std::numbers::sqrt2),
               inverse_erf_of(b, b.unary(Fn::kAbs, centred), tails));
}

Value scaled_bessel(const Builder& b, Value x, int order) {
  x = b.cast(x, DType::kF64);
  const Value size = b.unary(Fn::kAbs, x);
  std::vector<double> near = {1};
  for (int k = 1; k < 36; ++k) near.push_back(near.back() / (4 * k * (k + order)));
  std::vector<double> far = {1 / std::sqrt(2 * pi)};
  for (int k = 1; k < 20; ++k) far.push_back(far.back() * ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k));
  Value small = b.mul(power_series(b, b.unary(Fn::kSquare, x), near), b.unary(Fn::kExp, b.unary(Fn::kNegate, size)));
  Value large = b.mul(power_series(b, b.unary(Fn::kReciprocal, size), far), b.unary(Fn::kRsqrt, size));
  if (order == 1) {
    small = b.mul(small, times(b, x, 0.5));
    large = b.mul(large, b.unary(Fn::kSign, x));
  }
  return b.where(b.binary(Fn::kLess, size, kBesselSwitch), small, large);
}

Value bessel(const Builder& b, Value x, int order) {
  return b.mul(scaled_bessel(b, x, order), b.unary(Fn::kExp, b.unary(Fn::kAbs, b.cast(x, DType::kF64))));
}

Value log_add_exp(const Builder& b, Value x, Value y) {
  const Value gap = b.where(b.binary(Fn::kEqual, x, y), like(b, x, 0), b.unary(Fn::kAbs, b.sub(x, y)));
  return b.add(b.binary(Fn::kMaximum, x, y), b.unary(Fn::kLog1p, b.unary(Fn::kExp, b.unary(Fn::kNegate, gap))));
}

}  // namespace xg::graph::compose
