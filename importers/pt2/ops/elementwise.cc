#include <cfloat>
#include <cmath>
#include <numbers>

#include "graph/compose/arithmetic.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

template <Fn fn>
Value on_floats(Call& c) {
  return c.unary(fn, c.self().floating());
}

template <Fn fn>
Value unary(Call& c) {
  return c.unary(fn, c.self().tensor());
}

// Whole numbers are already rounded.
template <Fn fn>
Value rounding(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const Value x = c.self().tensor();
  return is_float(x->dtype) ? c.unary(fn, x) : x;
}

Operands promoted(Call& c, bool to_float = false) { return promoted_pair(c, c.at(0), c.at(1), to_float); }

// PyTorch multiplies and divides 16-bit floats by a single number without rounding that.
Operands factors(Call& c, bool to_float = false) {
  const auto [a, b] = promoted(c, to_float);
  return {a, b->rank() == 0 ? c.at(1).as(b->dtype) : b};
}

Value apply(Call& c, Fn fn, Value a, Value b) {
  if (a->dtype == DType::kBool) {
    if (fn == Fn::kAdd || fn == Fn::kMaximum) fn = Fn::kOr;
    if (fn == Fn::kMultiply || fn == Fn::kMinimum) fn = Fn::kAnd;
    if (fn == Fn::kLess || fn == Fn::kLessEqual) return c.binary(fn, c.cast(a, DType::kU8), c.cast(b, DType::kU8));
  }
  return c.binary(fn, a, b);
}

template <Fn fn, bool to_float = false>
Value binary(Call& c) {
  const auto [a, b] = promoted(c, to_float);
  return apply(c, fn, a, b);
}

template <Fn fn, bool swapped = false>
Value comparison(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const auto [a, b] = promoted(c);
  return swapped ? apply(c, fn, b, a) : apply(c, fn, a, b);
}

template <Fn fn>
Value with_alpha(Call& c) {
  const auto [a, b] = promoted(c);
  return apply(c, fn, a, scaled_by(c, b, c["alpha"]));
}

template <Fn fn>
Value logical(Call& c) {
  return c.binary(fn, c.at(0).as(DType::kBool), c.at(1).as(DType::kBool));
}

// fmax and fmin pass over a NaN.
template <Fn fn>
Value extreme_of_numbers(Call& c) {
  const auto [a, b] = promoted(c);
  return c.where(is_nan(c, a), b, c.where(is_nan(c, b), a, apply(c, fn, a, b)));
}

// self + value * (tensor1 `fn` tensor2)
template <Fn fn>
Value add_combined(Call& c) {
  const DType dtype = promoted_dtype({c.at(0), c.at(1), c.at(2)});
  return c.add(c.self().as(dtype), c.binary(fn, scaled_by(c, c.at(1).as(dtype), c["value"]), c.at(2).as(dtype)));
}

Value multiply(Call& c) {
  const auto [a, b] = factors(c);
  return apply(c, Fn::kMultiply, a, b);
}

// The quotient rounded to a whole number, or what is then left over.
template <Fn fn>
Value whole_division(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const auto [a, b] = fn == Fn::kRemainder || fn == Fn::kFmod ? promoted(c) : factors(c);
  require_integer_divisor(c, a, b);
  const Value result = c.binary(fn, a, b);
  if (fn != Fn::kDivide || !is_float(a->dtype)) return result;
  return c.unary(Fn::kTrunc, b->rank() == 0 ? result : c.rounded(result, c.result_meta().dtype()));
}

Value divide(Call& c) {
  const std::string_view mode = c["rounding_mode"].text();
  if (!mode.empty()) return mode == "floor" ? whole_division<Fn::kFloorDivide>(c) : whole_division<Fn::kDivide>(c);
  const auto [a, b] = factors(c, true);
  return c.div(a, b);
}

Value fraction(Call& c) {
  const Value whole = rounding<Fn::kTrunc>(c);
  return c.sub(c.self().tensor(), whole);
}

Value power(Call& c) {
  const auto [x, exponent] = promoted(c);
  if (!c.at(1).is_literal() || x->dtype == DType::kBool) return c.binary(Fn::kPow, x, exponent);
  const double number = c.at(1).real();
  if (number == 1) return x;
  if (number == 2) return c.unary(Fn::kSquare, x);
  if (number == 3) return c.mul(c.unary(Fn::kSquare, x), x);
  if (number == 0.5) return c.unary(Fn::kSqrt, x);
  if (number == -0.5) return c.unary(Fn::kRsqrt, x);
  if (number == -1 && is_float(x->dtype)) return c.unary(Fn::kReciprocal, x);
  return c.binary(Fn::kPow, x, exponent);
}

Value clamp(Call& c) {
  const Arg min = c["min"];
  const Arg max = c["max"];
  const DType dtype = promoted_dtype({c.self(), min, max});
  Value x = c.self().as(dtype);
  const auto is_plain = [](const Arg& bound) { return !bound.given() || bound.is_literal(); };
  if (is_float(dtype) && is_plain(min) && is_plain(max) && min.real(-kInfinity) <= max.real(kInfinity)) {
    return c.clamp(x, min.real(-kInfinity), max.real(kInfinity));
  }
  if (min.given()) x = apply(c, Fn::kMaximum, x, min.as(dtype));
  return max.given() ? apply(c, Fn::kMinimum, x, max.as(dtype)) : x;
}

Value where(Call& c) {
  const DType dtype = promoted_dtype({c.at(1), c.at(2)});
  return c.where(c.at(0).as(DType::kBool), c.at(1).as(dtype), c.at(2).as(dtype));
}

Value masked_fill(Call& c) {
  const Value x = c.self().tensor();
  return c.where(c["mask"].as(DType::kBool), c["value"].as(x->dtype), x);
}

Value round(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  const Value x = c.self().tensor();
  const int64_t decimals = c["decimals"].integer(0);
  if (!is_float(x->dtype)) return x;
  if (decimals == 0) return c.unary(Fn::kRound, x);
  const Value power = like(c, x, std::pow(10.0, std::abs(static_cast<double>(decimals))));
  if (decimals > 0) return c.div(c.unary(Fn::kRound, c.mul(x, power)), power);
  return c.mul(c.unary(Fn::kRound, c.div(x, power)), power);
}

Value stored_floats(Call& c) {
  c.set_rounding(HalfRounding::kBoth);
  return c.self().floating();
}

Value nan_to_num(Call& c) {
  const Value x = c.self().tensor();
  const DType dtype = c.self().logical_dtype();
  double largest = dtype == DType::kF64 ? DBL_MAX : FLT_MAX;
  if (is_half(dtype)) largest = dtype == DType::kF16 ? 65504.0 : 0x1.FEp127;
  const Value nan = c["nan"].as(x->dtype, 0);
  const Value high = c["posinf"].as(x->dtype, largest);
  const Value low = c["neginf"].as(x->dtype, -largest);
  if (!is_float(dtype)) return x;
  const Value bounded = c.where(equals_number(c, x, kInfinity), high, c.where(equals_number(c, x, -kInfinity), low, x));
  return c.where(is_nan(c, x), nan, bounded);
}

Value lerp(Call& c) {
  const auto [start, end] = promoted(c);
  const Value weight = c["weight"].as(start->dtype);
  const Value span = c.sub(end, start);
  return c.where(c.binary(Fn::kLess, c.unary(Fn::kAbs, weight), 0.5), c.add(start, c.mul(weight, span)),
                 c.add(end, c.mul(plus(c, weight, -1), span)));
}

// Going through float64 keeps the logarithm of a power of the base whole, which matters if it is rounded next.
Value logarithm(Call& c, double log_of_e) {
  return c.cast(times(c, c.unary(Fn::kLog, c.self().as(DType::kF64)), log_of_e), c.result_dtype());
}

Value logit(Call& c) {
  Value x = c.self().floating();
  if (const double eps = c["eps"].real(-1); eps >= 0) {
    const Value low = rounded_to(c, like(c, x, eps), c.result_meta().dtype());
    const Value high = rounded_to(c, c.sub(like(c, x, 1), low), c.result_meta().dtype());
    const Value capped = c.binary(Fn::kMinimum, x, high);
    // Above one half the bounds cross, and the lower one is tried first.
    x = eps > 0.5 ? c.where(c.binary(Fn::kLess, x, low), low, capped) : c.binary(Fn::kMaximum, capped, low);
  }
  return c.unary(Fn::kLog, c.div(x, c.sub(like(c, x, 1), x)));
}

template <Fn log>
Value x_log_y(Call& c) {
  const auto [x, y] = promoted(c, true);
  const Value is_zero = c.binary(Fn::kAnd, equals_number(c, x, 0), c.binary(Fn::kEqual, y, y));
  return c.where(is_zero, like(c, x, 0), c.mul(x, c.unary(log, y)));
}

Value is_close(Call& c) {
  const auto [a, b] = promoted(c, true);
  const Value gap = c.unary(Fn::kAbs, c.sub(a, b));
  const Value allowed = plus(c, times(c, c.unary(Fn::kAbs, b), c["rtol"].real(1e-5)), c["atol"].real(1e-8));
  const Value near = c.binary(Fn::kAnd, is_finite(c, gap), c.binary(Fn::kLessEqual, gap, allowed));
  const Value close = c.binary(Fn::kOr, c.binary(Fn::kEqual, a, b), near);
  return c["equal_nan"].flag() ? c.binary(Fn::kOr, close, c.binary(Fn::kAnd, is_nan(c, a), is_nan(c, b))) : close;
}

Value sinc(Call& c) {
  const Value angle = times(c, c.self().floating(), std::numbers::pi);
  return c.where(equals_number(c, angle, 0), like(c, angle, 1), c.div(c.unary(Fn::kSin, angle), angle));
}

// An infinity outweighs even a NaN.
Value hypotenuse(Call& c) {
  const auto [a, b] = promoted(c, true);
  const auto is_infinite = [&](Value x) { return equals_number(c, c.unary(Fn::kAbs, x), kInfinity); };
  const Value length = c.cast(length_of(c, c.cast(a, DType::kF64), c.cast(b, DType::kF64)), a->dtype);
  return c.where(c.binary(Fn::kOr, is_infinite(a), is_infinite(b)), like(c, a, kInfinity), length);
}

// With a whole exponent the result may fit where the power alone does not, so that is applied in three parts.
Value load_exponent(Call& c) {
  const DType dtype = c.result_dtype();
  const auto times_power = [&](Value x, Value n) { return c.mul(x, c.binary(Fn::kPow, like(c, x, 2), n)); };
  if (is_float(c.at(1).logical_dtype())) return times_power(c.self().as(dtype), c.at(1).as(dtype));
  const Value n = c.clamp(c.at(1).as(DType::kF64), -2200, 2200);
  const Value third = c.unary(Fn::kTrunc, c.binary(Fn::kDivide, n, 3.0));
  const Value x = times_power(times_power(c.self().as(DType::kF64), third), third);
  return c.cast(times_power(x, c.sub(n, times(c, third, 2))), dtype);
}

Value copy_sign(Call& c) {
  const auto [a, b] = promoted(c, true);
  const Value magnitude = c.unary(Fn::kAbs, a);
  return c.where(sign_bit(c, b), c.unary(Fn::kNegate, magnitude), magnitude);
}

Value real_angle(Call& c) {
  const Value x = c.self().floating();
  return c.where(is_nan(c, x), x, c.where(c.binary(Fn::kLess, x, 0.0), like(c, x, std::numbers::pi), like(c, x, 0)));
}

Value heaviside(Call& c) {
  const auto [x, at_zero] = promoted(c);
  return c.where(equals_number(c, x, 0), at_zero, c.cast(apply(c, Fn::kLess, like(c, x, 0), x), x->dtype));
}

constexpr Row kElementwiseRows[] = {
    {"abs absolute", unary<Fn::kAbs>},
    {"neg negative", unary<Fn::kNegate>},
    {"sign sgn", [](Call& c) { return c.result_dtype() == DType::kBool ? c.self().tensor() : unary<Fn::kSign>(c); }},
    {"square", [](Call& c) { return c.unary(Fn::kSquare, c.self().as(c.result_dtype())); }},
    {"bitwise_not", unary<Fn::kNot>},
    {"floor", rounding<Fn::kFloor>},
    {"ceil", rounding<Fn::kCeil>},
    {"trunc fix", rounding<Fn::kTrunc>},
    {"round", round},
    {"frac", fraction},
    {"sqrt", on_floats<Fn::kSqrt>},
    {"rsqrt", on_floats<Fn::kRsqrt>},
    {"reciprocal", on_floats<Fn::kReciprocal>},
    {"exp", on_floats<Fn::kExp>},
    {"exp2 special_exp2",
     [](Call& c) { return c.binary(Fn::kPow, c.scalar(2, c.result_dtype()), c.self().floating()); }},
    {"expm1 special_expm1", on_floats<Fn::kExpm1>},
    {"log", on_floats<Fn::kLog>},
    {"log2", [](Call& c) { return logarithm(c, std::numbers::log2e); }},
    {"log10", [](Call& c) { return logarithm(c, std::numbers::log10e); }},
    {"log1p special_log1p", on_floats<Fn::kLog1p>},
    {"logit special_logit", logit},
    {"sin", on_floats<Fn::kSin>},
    {"cos", on_floats<Fn::kCos>},
    {"tan", on_floats<Fn::kTan>},
    {"asin arcsin", on_floats<Fn::kAsin>},
    {"acos arccos", on_floats<Fn::kAcos>},
    {"atan arctan", on_floats<Fn::kAtan>},
    {"sinh", on_floats<Fn::kSinh>},
    {"cosh", on_floats<Fn::kCosh>},
    {"tanh", on_floats<Fn::kTanh>},
    {"asinh arcsinh", on_floats<Fn::kAsinh>},
    {"acosh arccosh", on_floats<Fn::kAcosh>},
    {"atanh arctanh", on_floats<Fn::kAtanh>},
    {"sinc special_sinc", sinc},
    {"erf special_erf", on_floats<Fn::kErf>},
    {"erfc special_erfc", on_floats<Fn::kErfc>},
    {"special_ndtr",
     [](Call& c) {
       return times(c, plus(c, c.unary(Fn::kErf, times(c, c.self().floating(), 1 / std::numbers::sqrt2)), 1), 0.5);
     }},
    {"sigmoid special_expit", on_floats<Fn::kSigmoid>},
    {"deg2rad", [](Call& c) { return times(c, c.self().floating(), std::numbers::pi / 180); }},
    {"rad2deg", [](Call& c) { return times(c, c.self().floating(), 180 / std::numbers::pi); }},
    {"isnan", [](Call& c) { return is_nan(c, c.self().tensor()); }},
    {"isinf", [](Call& c) { return equals_number(c, c.unary(Fn::kAbs, stored_floats(c)), kInfinity); }},
    {"isposinf", [](Call& c) { return equals_number(c, stored_floats(c), kInfinity); }},
    {"isneginf", [](Call& c) { return equals_number(c, stored_floats(c), -kInfinity); }},
    {"isfinite", [](Call& c) { return is_finite(c, stored_floats(c)); }},
    {"isreal", [](Call& c) { return c.full(c.self().alias().shape(), 1, DType::kBool); }},
    {"angle", real_angle},
    {"signbit", [](Call& c) { return sign_bit(c, c.self().floating()); }},
    {"nan_to_num", on_stored_values<nan_to_num>},
    {"add", with_alpha<Fn::kAdd>},
    {"sub subtract", with_alpha<Fn::kSubtract>},
    {"rsub", [](Call& c) { return c.sub(promoted(c).b, scaled_by(c, promoted(c).a, c["alpha"])); }},
    {"mul multiply", multiply},
    {"div divide true_divide", divide},
    {"floor_divide", whole_division<Fn::kFloorDivide>},
    {"remainder", whole_division<Fn::kRemainder>},
    {"fmod", whole_division<Fn::kFmod>},
    {"pow", power},
    {"float_power", [](Call& c) { return c.binary(Fn::kPow, c.at(0).as(DType::kF64), c.at(1).as(DType::kF64)); }},
    {"atan2 arctan2", binary<Fn::kAtan2, true>},
    {"hypot", hypotenuse},
    {"ldexp", load_exponent},
    {"copysign", copy_sign},
    {"heaviside", heaviside},
    {"xlogy special_xlogy", x_log_y<Fn::kLog>},
    {"special_xlog1py", x_log_y<Fn::kLog1p>},
    {"maximum max.other", binary<Fn::kMaximum>},
    {"minimum min.other", binary<Fn::kMinimum>},
    {"fmax", extreme_of_numbers<Fn::kMaximum>},
    {"fmin", extreme_of_numbers<Fn::kMinimum>},
    {"clamp clip clamp_min clamp_max", clamp},
    {"addcmul", add_combined<Fn::kMultiply>},
    {"addcdiv", add_combined<Fn::kDivide>},
    {"lerp", lerp},
    {"eq", comparison<Fn::kEqual>},
    {"ne not_equal", comparison<Fn::kNotEqual>},
    {"lt less", comparison<Fn::kLess>},
    {"le less_equal", comparison<Fn::kLessEqual>},
    {"gt greater", comparison<Fn::kLess, true>},
    {"ge greater_equal", comparison<Fn::kLessEqual, true>},
    {"isclose", on_stored_values<is_close>},
    {"bitwise_and __and__", binary<Fn::kAnd>},
    {"bitwise_or __or__", binary<Fn::kOr>},
    {"bitwise_xor __xor__", binary<Fn::kXor>},
    {"bitwise_left_shift __lshift__", binary<Fn::kShiftLeft>},
    {"bitwise_right_shift __rshift__", binary<Fn::kShiftRight>},
    {"logical_and", logical<Fn::kAnd>},
    {"logical_or", logical<Fn::kOr>},
    {"logical_xor", logical<Fn::kXor>},
    {"logical_not", [](Call& c) { return c.unary(Fn::kNot, c.self().as(DType::kBool)); }},
    {"where", where},
    {"masked_fill", masked_fill},
};

}  // namespace

Family elementwise_family() {
  return {.title = "Arithmetic, comparison and logic", .rows = kElementwiseRows, .rounding = HalfRounding::kFloat16};
}

}  // namespace xg::importers::pt2
