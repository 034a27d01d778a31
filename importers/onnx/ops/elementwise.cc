#include "graph/queries.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

template <Fn fn>
Value of_one(Call& c) {
  return c.unary(fn, c.at(0));
}

// Whole numbers are already rounded.
template <Fn fn>
Value rounding(Call& c) {
  return is_float(c.at(0)->dtype) ? of_one<fn>(c) : c.at(0);
}

template <Fn fn, bool swapped = false>
Value of_two(Call& c) {
  return c.binary(fn, c.at(swapped ? 1 : 0), c.at(swapped ? 0 : 1));
}

template <Fn fn>
Value of_all(Call& c) {
  Value result = nullptr;
  for (const Value x : c.all()) result = result != nullptr ? c.binary(fn, result, x) : x;
  return result;
}

Value multiply(Call& c) {
  const IntegerProducts& products = c.context().integer_products;
  if (const Value layer = products.scaled(c.at(0), c.at(1))) return layer;
  if (const Value layer = products.scaled(c.at(1), c.at(0))) return layer;
  return of_two<Fn::kMultiply>(c);
}

Value division(Call& c, Fn fn) {
  const Value divisor = c.at(1);
  if (!is_float(divisor->dtype)) c.require_true(c.binary(Fn::kNotEqual, divisor, 0.0), "an integer is divided by zero");
  return c.binary(fn, c.at(0), divisor);
}

Value power(Call& c) {
  const Value x = c.at(0);
  const Value exponent = c.at(1);
  if (!is_float(x->dtype) && is_float(exponent->dtype)) {
    return c.cast(c.binary(Fn::kPow, c.cast(x, DType::kF64), c.cast(exponent, DType::kF64)), x->dtype);
  }
  if (uniform_value(exponent) == 0.5 && exponent->rank() == 0) return c.unary(Fn::kSqrt, x);
  return c.binary(Fn::kPow, x, c.cast(exponent, x->dtype));
}

Value clip(Call& c) {
  Value x = c.at(0);
  for (const auto& [name, input, fn] : {std::tuple("min", 1, Fn::kMaximum), std::tuple("max", 2, Fn::kMinimum)}) {
    if (c[name].given()) x = c.binary(fn, x, c[name].real(0));
    if (c.has(input)) x = c.binary(fn, x, c.scalar_at(input));
  }
  return x;
}

Value is_infinite(Call& c) {
  Value found = c.full(c.at(0)->shape, 0, DType::kBool);
  if (c["detect_positive"].flag(true)) found = equals_number(c, c.at(0), kInfinity);
  return c["detect_negative"].flag(true) ? c.binary(Fn::kOr, found, equals_number(c, c.at(0), -kInfinity)) : found;
}

Value shift(Call& c) {
  return c["direction"].choice({"LEFT", "RIGHT"}) == "LEFT" ? of_two<Fn::kShiftLeft>(c) : of_two<Fn::kShiftRight>(c);
}

Datum cast_to(Call& c, Type type) {
  c.ignore({"saturate", "round_mode"});  // They concern only float8.
  const TypeInfo& to = type_info(type);
  const Value x = c.stored(0);
  if (c.datum(0).type == type) return c.datum(0);
  if (to.is_narrow()) refuse("a cast to ", type_name(type), " is not supported");
  return typed(c.cast(c.cast(x, to.stored), to.computed), type);
}

Datum bit_cast(Call& c) {
  const Type type = c["to"].type(Type::kUndefined);
  const DType from = c.at(0)->dtype;
  const DType to = type_info(type).computed;
  if (c.datum(0).type != type &&
      (is_float(from) || is_float(to) || to == DType::kBool || size_of(from) != size_of(to))) {
    refuse("only the bits of integers can be read as another type");
  }
  return cast_to(c, type);
}

Datum choose(Call& c) {
  const Value condition = c.at(0);
  return typed(c.where(condition, c.at(1), c.at(2)), c.datum(1).type);
}

constexpr Row kElementwiseRows[] = {
    {"Abs", of_one<Fn::kAbs>},
    {"Neg", of_one<Fn::kNegate>},
    {"Sign", of_one<Fn::kSign>},
    {"Not", of_one<Fn::kNot>},
    {"BitwiseNot", of_one<Fn::kNot>},
    {"Floor", rounding<Fn::kFloor>},
    {"Ceil", rounding<Fn::kCeil>},
    {"Round", rounding<Fn::kRound>},
    {"Sqrt", of_one<Fn::kSqrt>},
    {"Reciprocal", of_one<Fn::kReciprocal>},
    {"Exp", of_one<Fn::kExp>},
    {"Expm1", of_one<Fn::kExpm1>},
    {"Log", of_one<Fn::kLog>},
    {"Log1p", of_one<Fn::kLog1p>},
    {"Sin", of_one<Fn::kSin>},
    {"Cos", of_one<Fn::kCos>},
    {"Tan", of_one<Fn::kTan>},
    {"Asin", of_one<Fn::kAsin>},
    {"Acos", of_one<Fn::kAcos>},
    {"Atan", of_one<Fn::kAtan>},
    {"Sinh", of_one<Fn::kSinh>},
    {"Cosh", of_one<Fn::kCosh>},
    {"Tanh", of_one<Fn::kTanh>},
    {"Asinh", of_one<Fn::kAsinh>},
    {"Acosh", of_one<Fn::kAcosh>},
    {"Atanh", of_one<Fn::kAtanh>},
    {"Erf", of_one<Fn::kErf>},
    {"IsNaN", [](Call& c) { return is_nan(c, c.at(0)); }},
    {"IsInf", is_infinite},
    {"Add", of_two<Fn::kAdd>},
    {"Sub", of_two<Fn::kSubtract>},
    {"Mul", multiply},
    {"Div", [](Call& c) { return division(c, Fn::kDivide); }},
    {"Mod", [](Call& c) { return division(c, c["fmod"].flag() ? Fn::kFmod : Fn::kRemainder); }},
    {"Pow", power},
    {"Sum", of_all<Fn::kAdd>},
    {"Mean", [](Call& c) { return c.binary(Fn::kDivide, of_all<Fn::kAdd>(c), static_cast<double>(c.input_count())); }},
    {"Max", of_all<Fn::kMaximum>},
    {"Min", of_all<Fn::kMinimum>},
    {"Clip", clip},
    {"Equal", of_two<Fn::kEqual>},
    {"Less", of_two<Fn::kLess>},
    {"LessOrEqual", of_two<Fn::kLessEqual>},
    {"Greater", of_two<Fn::kLess, true>},
    {"GreaterOrEqual", of_two<Fn::kLessEqual, true>},
    {"And BitwiseAnd", of_two<Fn::kAnd>},
    {"Or BitwiseOr", of_two<Fn::kOr>},
    {"Xor BitwiseXor", of_two<Fn::kXor>},
    {"BitShift", shift},
    {"Where", choose},
    {"Cast", [](Call& c) { return cast_to(c, c["to"].type(Type::kUndefined)); }},
    {"CastLike", [](Call& c) { return cast_to(c, c.datum(1).type); }},
    {"BitCast", bit_cast},
};

}  // namespace

Family elementwise_family() { return {"Arithmetic, comparison and casts", kElementwiseRows}; }

}  // namespace xg::importers::onnx
