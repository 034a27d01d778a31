#include "importers/pt2/quantity.h"

#include <cmath>

#include "base/error.h"

namespace xg::importers::pt2 {
namespace {

using graph::Size;
using Q = const Quantity&;

constexpr size_t kMaxTerms = 64;  // Products of sums multiply out, so their length must be bounded.

Size times(const Size& a, const Size& b) {
  if (a.terms().size() * b.terms().size() > kMaxTerms) refuse("a size expression is too long");
  return a * b;
}

Q exact(Q a) {
  if (a.factor != 1) refuse("arithmetic on a size times ", a.factor, " is not supported");
  return a;
}

Quantity add(Q a, Q b) {
  return {times(exact(a).numerator, b.denominator) + times(exact(b).numerator, a.denominator),
          times(a.denominator, b.denominator)};
}
Quantity negate(Q a) { return {-a.numerator, a.denominator, a.factor}; }
Quantity subtract(Q a, Q b) { return add(a, negate(b)); }
Quantity multiply(Q a, Q b) {
  return {times(a.numerator, b.numerator), times(a.denominator, b.denominator), a.factor * b.factor};
}

Quantity divide(Q a, Q b) {
  if (b.numerator.example() == 0) refuse("a size expression divides by zero");
  const Size sign = b.numerator.example() < 0 ? -1 : 1;
  return multiply(a, {b.denominator * sign, b.numerator * sign, 1 / exact(b).factor});
}

Quantity power(Q a, Q b) {
  const int64_t exponent = b.whole().value();
  if (exponent < -16 || exponent > 62) refuse("a size is raised to the power ", exponent);
  Quantity result{1};
  for (int64_t i = 0; i < std::abs(exponent); ++i) result = multiply(result, a);
  return exponent < 0 ? divide({1}, result) : result;
}

Quantity round_down(Q a) {
  if (a.factor == 1) return {floor_divide(a.numerator, a.denominator)};
  if (a.denominator != Size(1) || a.factor < 0 || a.numerator.example() < 0) exact(a);
  return {scaled(a.numerator, a.factor)};
}
Quantity round_up(Q a) { return {ceil_divide(exact(a).numerator, a.denominator)}; }
Quantity truncate(Q a) {
  if (a.factor != 1 || a.numerator.lowest() >= 0) return round_down(a);
  return {floor_divide(maximum(a.numerator, 0), a.denominator) - floor_divide(maximum(-a.numerator, 0), a.denominator)};
}
Quantity round_to_even(Q a) {
  const Size shifted = exact(a).numerator * 2 + a.denominator;
  const Size half_up = floor_divide(shifted, a.denominator * 2);
  return {half_up - equals(modulo(shifted, a.denominator * 2), 0) * modulo(half_up, 2)};
}

Quantity not_above(Q a, Q b) { return {at_most(subtract(a, b).numerator, 0)}; }
Quantity equal(Q a, Q b) { return {equals(subtract(a, b).numerator, 0)}; }
Quantity logical_not(Q a) { return {Size(1) - a.whole()}; }
Quantity larger(Q a, Q b) { return {maximum(a.whole(), b.whole())}; }
Quantity smaller(Q a, Q b) { return {minimum(a.whole(), b.whole())}; }

struct Function {
  std::string_view names;  // Each between spaces.
  Quantity (*unary)(Q) = nullptr;
  Quantity (*binary)(Q, Q) = nullptr;  // Folded over two or more operands.
};

constexpr Function kFunctions[] = {
    {" Integer Float ToFloat Identity float torch.sym_float ", [](Q a) { return a; }},
    {" - ", negate, subtract},
    {" Not not torch.sym_not ", logical_not},
    {" Abs abs ", [](Q a) { return larger(a, negate(a)); }},
    {" floor FloorToInt math.floor ", round_down},
    {" ceiling CeilToInt math.ceil ", round_up},
    {" TruncToInt TruncToFloat int math.trunc torch.sym_int ", truncate},
    {" RoundToInt round ", round_to_even},
    {" Add + ", nullptr, add},
    {" Mul * ", nullptr, multiply},
    {" Rational IntTrueDiv FloatTrueDiv / ", nullptr, divide},
    {" Pow FloatPow PowByNatural pow ** ", nullptr, power},
    {" FloorDiv CleanDiv // ", nullptr, [](Q a, Q b) { return round_down(divide(a, b)); }},
    {" CeilDiv ", nullptr, [](Q a, Q b) { return round_up(divide(a, b)); }},
    {" Mod PythonMod % ", nullptr, [](Q a, Q b) { return Quantity{modulo(a.whole(), b.whole())}; }},
    {" Max max torch.sym_max Or or | ", nullptr, larger},
    {" Min min torch.sym_min And and & ", nullptr, smaller},
    {" Equality Eq == ", nullptr, equal},
    {" Unequality Ne != ", nullptr, [](Q a, Q b) { return logical_not(equal(a, b)); }},
    {" LessThan Le <= ", nullptr, not_above},
    {" GreaterThan Ge >= ", nullptr, [](Q a, Q b) { return not_above(b, a); }},
    {" StrictLessThan Lt < ", nullptr, [](Q a, Q b) { return logical_not(not_above(b, a)); }},
    {" StrictGreaterThan Gt > ", nullptr, [](Q a, Q b) { return logical_not(not_above(a, b)); }},
};

}  // namespace

Quantity Quantity::from_real(double value) {
  // A product with a short binary fraction, such as 1.5, is exact in double, and so is the same as a ratio.
  for (int64_t denominator = 1; denominator <= 1024; denominator *= 2) {
    const double numerator = value * static_cast<double>(denominator);
    if (std::abs(numerator) < 0x1p40 && numerator == std::floor(numerator)) {
      return {static_cast<int64_t>(numerator), denominator};
    }
  }
  if (!std::isfinite(value)) refuse("a size expression holds the number ", value);
  return {1, 1, value};
}

const Size& Quantity::whole() const {
  if (denominator != Size(1) || factor != 1) refuse("a fraction stands where a whole size is expected");
  return numerator;
}

Quantity apply_function(std::string_view name, const std::vector<Quantity>& operands) {
  if (operands.size() == 3 && (name == "Where" || name == "torch.sym_ite")) {
    return add(operands[2], multiply(operands[0], subtract(operands[1], operands[2])));
  }
  const std::string word = cat(' ', name, ' ');
  for (const Function& function : kFunctions) {
    if (function.names.find(word) == std::string_view::npos) continue;
    if (operands.size() == 1 && function.unary != nullptr) return function.unary(operands[0]);
    if (operands.size() < 2 || function.binary == nullptr) break;
    Quantity result = operands[0];
    for (size_t i = 1; i < operands.size(); ++i) result = function.binary(result, operands[i]);
    return result;
  }
  refuse("the function ", name, " of ", operands.size(), " sizes is not supported");
}

}  // namespace xg::importers::pt2
