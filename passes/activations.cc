// Each of these is x times a gate of x. Exporters place the constant factors wherever they like.

#include "passes/activations.h"

#include <cmath>
#include <numbers>

#include "passes/patterns.h"

namespace xg::passes {
namespace {

using namespace graph;

constexpr double kGeluCubic = 0.044715;

// Some write their constants with five digits, or in float16. Those are other functions, and stay as they are.
bool is_near(double number, double wanted) { return std::abs(number - wanted) <= 1e-6 * std::abs(wanted); }

bool is_multiple(Value value, Value x, double factor) {
  const Scaled scaled = without_factors(value);
  const Scaled base = without_factors(x);
  return scaled.x == base.x && is_near(scaled.factor, factor * base.factor);
}

// The other operand, if `sum` adds this number.
Value plus_number(Value sum, double number) {
  if (!sum->is(Fn::kAdd)) return nullptr;
  return either_way(sum, [&](Value x, Value constant) {
    return is_near(uniform_value(constant).value_or(NAN), number) ? x : nullptr;
  });
}

// c, if `value` is c times the power of x.
std::optional<double> power_factor(Value value, Value x, int power) {
  const Scaled scaled = without_factors(value);
  const Value rest = scaled.x;
  const double factor = scaled.factor;
  if (power == 1) return rest == x ? std::optional(factor) : std::nullopt;
  if (power == 2 && rest->is(Fn::kSquare) && rest->input(0) == x) return factor;
  if (!rest->is(Fn::kMultiply)) return std::nullopt;
  return either_way(rest, [&](Value one, Value others) -> std::optional<double> {
    const std::optional<double> first = power_factor(one, x, 1);
    const std::optional<double> second = first ? power_factor(others, x, power - 1) : std::nullopt;
    return first && second ? std::optional(factor * *first * *second) : std::nullopt;
  });
}

// Whether it is sqrt(2 / pi) * (x + 0.044715 x^3), perhaps with x outside the brackets.
bool is_tanh_argument(Value value, Value x) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Scaled inner = without_factors(value);
  if (inner.x->is(Fn::kAdd)) {
    return either_way(inner.x, [&](Value linear, Value cubic) {
      return is_multiple(linear, x, slope / inner.factor) &&
             is_near(power_factor(cubic, x, 3).value_or(0) * inner.factor, slope * kGeluCubic);
    });
  }
  return inner.x->is(Fn::kMultiply) && either_way(inner.x, [&](Value linear, Value sum) {
           const Value square = plus_number(sum, 1);
           return square != nullptr && is_multiple(linear, x, slope / inner.factor) &&
                  is_near(power_factor(square, x, 2).value_or(0), kGeluCubic);
         });
}

std::optional<Fn> gated_function(Value x, Value gate, double factor) {
  if (const auto* clamp = gate->as<Clamp>()) {
    const Value ramp =
        clamp->min == 0 && is_near(factor * clamp->max, 1) ? plus_number(gate->input(0), clamp->max / 2) : nullptr;
    return ramp != nullptr && is_multiple(ramp, x, clamp->max / 6.0) ? std::optional(Fn::kHardswish) : std::nullopt;
  }
  const Value curve = is_near(factor, 0.5) ? plus_number(gate, 1) : nullptr;
  if (curve == nullptr) return std::nullopt;
  if (curve->is(Fn::kErf) && is_multiple(curve->input(0), x, 1 / std::numbers::sqrt2)) return Fn::kGelu;
  return curve->is(Fn::kTanh) && is_tanh_argument(curve->input(0), x) ? std::optional(Fn::kGeluTanh) : std::nullopt;
}

}  // namespace

Value find_activation(Rewriter& r, Value node) {
  if (node->dtype != DType::kF32 || node->is_constant) return nullptr;
  const Scaled product = without_factors(node);
  if (!product.x->is(Fn::kMultiply)) return nullptr;
  return either_way(product.x, [&](Value first, Value second) -> Value {
    const Scaled gate = without_factors(second);
    for (const Scaled& x : {without_factors(first), Scaled{first, 1}}) {
      const std::optional<Fn> fn = gated_function(x.x, gate.x, product.factor * x.factor * gate.factor);
      if (fn && x.x->shape == node->shape) return r.unary(*fn, x.x);
    }
    return nullptr;
  });
}

}  // namespace xg::passes
