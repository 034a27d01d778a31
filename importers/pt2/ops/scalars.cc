#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// A number that follows from the input shapes never gets here, for the export gives its expression. These are the ones
// that depend on data, and the floats.

Value number_operand(Call& c, size_t position) {
  bool has_float = false;
  for (size_t i = 0; i < c.argument_count(); ++i) has_float = has_float || is_float(c.at(i).logical_dtype());
  return c.at(position).as(has_float ? DType::kF64 : DType::kI64);
}

template <Fn fn, bool swapped = false>
Datum number_binary(Call& c) {
  return number_datum(c, c.binary(fn, number_operand(c, swapped ? 1 : 0), number_operand(c, swapped ? 0 : 1)));
}

// Python raises an error even where a float is divided by zero.
template <Fn fn>
Datum quotient(Call& c) {
  const auto operand = [&](size_t i) { return fn == Fn::kDivide ? c.at(i).as(DType::kF64) : number_operand(c, i); };
  if (!c.at(1).is_literal() || c.at(1).real() == 0) {
    c.check(c.at(1).as(DType::kBool), "a number is divided by zero");
  }
  return number_datum(c, c.binary(fn, operand(0), operand(1)));
}

template <Fn fn>
Datum bitwise(Call& c) {
  const DType dtype = promoted_dtype({c.at(0), c.at(1)});
  return number_datum(c, c.binary(fn, c.at(0).as(dtype), c.at(1).as(dtype)));
}

template <Fn fn>
Datum rounded(Call& c) {
  return number_datum(c, c.cast(c.unary(fn, c.self().as(DType::kF64)), DType::kI64));
}

Datum size(Call& c) {
  const Shape& shape = c.self().alias().shape();
  return {.kind = Datum::Kind::kInteger, .size = shape.at(c["dim"].axis(static_cast<int>(shape.size())))};
}

// Only the export's own expression can answer these, and it has one unless a size depends on data.
Datum from_layout(Call& /*c*/) { refuse("the layout of this tensor does not follow from the inputs' shapes"); }

void assert_true(Call& c) {
  const std::string message(c["assert_msg"].text("an assertion in the model failed"));
  const Arg condition = c.self();
  if ((condition.is_literal() && condition.flag()) || c.symbols().is_waived(message)) return;
  const Size& holds = condition.datum().size;
  if (condition.datum().computed != nullptr || !holds.is_from_data())
    return c.check(condition.as(DType::kBool), message);
  c.graph().require(holds, message);
}

void constrain_range(Call& c) {
  const Value value = c["size"].as(DType::kI64);
  const auto require_order = [&](Value low, Value high) {
    c.check(c.binary(Fn::kLessEqual, low, high), "a number is outside the range that the model allows");
  };
  if (c["min"].given()) require_order(c["min"].as(DType::kI64), value);
  if (c["max"].given()) require_order(value, c["max"].as(DType::kI64));
}

constexpr Row kScalarRows[] = {
    {"item _local_scalar_dense", [](Call& c) { return number_datum(c, c.reshape(c.self().tensor(), {})); }},
    {"is_nonzero", [](Call& c) { return number_datum(c, c.reshape(c.self().as(DType::kBool), {})); }},
    {"sym_size.int", size},
    {"sym_numel",
     [](Call& c) { return Datum{.kind = Datum::Kind::kInteger, .size = element_count(c.self().alias().shape())}; }},
    {"sym_stride sym_storage_offset sym_is_contiguous", from_layout},
    {"_operator::add", number_binary<Fn::kAdd>},
    {"_operator::sub", number_binary<Fn::kSubtract>},
    {"_operator::mul", number_binary<Fn::kMultiply>},
    {"_operator::truediv", quotient<Fn::kDivide>},
    {"_operator::floordiv", quotient<Fn::kFloorDivide>},
    {"_operator::mod", quotient<Fn::kRemainder>},
    {"_operator::pow", number_binary<Fn::kPow>},
    {"_operator::lshift", number_binary<Fn::kShiftLeft>},
    {"_operator::rshift", number_binary<Fn::kShiftRight>},
    {"_operator::eq", number_binary<Fn::kEqual>},
    {"_operator::ne", number_binary<Fn::kNotEqual>},
    {"_operator::lt", number_binary<Fn::kLess>},
    {"_operator::le", number_binary<Fn::kLessEqual>},
    {"_operator::gt", number_binary<Fn::kLess, true>},
    {"_operator::ge", number_binary<Fn::kLessEqual, true>},
    {"_operator::and_", bitwise<Fn::kAnd>},
    {"_operator::or_", bitwise<Fn::kOr>},
    {"_operator::neg", [](Call& c) { return number_datum(c, c.unary(Fn::kNegate, number_operand(c, 0))); }},
    {"_operator::pos", [](Call& c) { return c.self().datum(); }},
    {"torch::sym_max", number_binary<Fn::kMaximum>},
    {"torch::sym_min", number_binary<Fn::kMinimum>},
    {"torch::sym_not", [](Call& c) { return number_datum(c, c.unary(Fn::kNot, c.self().as(DType::kBool))); }},
    {"torch::sym_ite",
     [](Call& c) {
       return number_datum(c, c.where(c.self().as(DType::kBool), number_operand(c, 1), number_operand(c, 2)));
     }},
    {"torch::sym_float", [](Call& c) { return number_datum(c, c.self().as(DType::kF64)); }},
    {"torch::sym_sqrt torch::_sym_sqrt",
     [](Call& c) { return number_datum(c, c.unary(Fn::kSqrt, c.self().as(DType::kF64))); }},
    {"torch::sym_int math::trunc", rounded<Fn::kTrunc>},
    {"math::floor", rounded<Fn::kFloor>},
    {"math::ceil", rounded<Fn::kCeil>},
    {"_assert_scalar _assert_async", assert_true},
    {"sym_constrain_range sym_constrain_range_for_size", constrain_range},
    // Every result is compared with the export's metadata anyway.
    {"_assert_tensor_metadata", [](Call& c) { c.ignore({"a", "size", "stride", "dtype"}); }},
};

}  // namespace

Family scalar_family() {
  return {.title = "Python numbers and assertions", .rows = kScalarRows, .rounding = HalfRounding::kBoth};
}

}  // namespace xg::importers::pt2
