#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/checked.h"
#include "base/error.h"
#include "graph/reference/reference_ops.h"

namespace xg::graph::reference {
namespace {

double remainder_of(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double floor_quotient(double a, double b) {
  if (std::isinf(b) && std::isfinite(a)) return a != 0 && (a < 0) != (b < 0) ? -1 : 0;
  return b == 0 ? a / b : std::round((a - remainder_of(a, b)) / b);
}

double gelu_tanh(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

int64_t wrapped(uint64_t bits) { return static_cast<int64_t>(bits); }

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto factor = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, factor *= factor) {
    if ((bits & 1) != 0) result *= factor;
  }
  return wrapped(result);
}

// The functions that read the same for floats and integers.
template <typename T>
T apply_ordered(Fn fn, T a, T b) {
  switch (fn) {
    case Fn::kSign:
      return static_cast<T>((a > 0 ? 1 : 0) - (a < 0 ? 1 : 0));
    case Fn::kMinimum:
      return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression): NaN
    case Fn::kMaximum:
      return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression): NaN
    case Fn::kEqual:
      return a == b;
    case Fn::kNotEqual:
      return a != b;
    case Fn::kLess:
      return a < b;
    case Fn::kLessEqual:
      return a <= b;
    default:
      fail(Code::kInternal, about(fn).name, " has no reference for this dtype");
  }
}

}  // namespace

double apply(Fn fn, double a, double b) {
#define XG_VALUE(name, arity, domain, gives_bool, value) \
  case Fn::k##name:                                      \
    return value;
  switch (fn) { XG_FUNCTIONS(XG_VALUE) }
#undef XG_VALUE
  fail(Code::kInternal, "there is no such function");
}

int64_t apply(Fn fn, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool plain_divisor = b != 0 && b != -1;
  switch (fn) {
    case Fn::kAbs:
      return a < 0 ? wrapped(0 - x) : a;
    case Fn::kNegate:
      return wrapped(0 - x);
    case Fn::kSquare:
      return wrapped(x * x);
    case Fn::kNot:
      return ~a;
    case Fn::kAdd:
      return wrapped(x + y);
    case Fn::kSubtract:
      return wrapped(x - y);
    case Fn::kMultiply:
      return wrapped(x * y);
    case Fn::kDivide:
      return plain_divisor ? a / b : wrapped(x * y);
    case Fn::kFloorDivide:
      return plain_divisor ? floor_div(a, b) : wrapped(x * y);
    case Fn::kRemainder:
      return plain_divisor ? floor_mod(a, b) : 0;
    case Fn::kFmod:
      return plain_divisor ? a % b : 0;
    case Fn::kPow:
      return power(a, b);
    case Fn::kAnd:
      return a & b;
    case Fn::kOr:
      return a | b;
    case Fn::kXor:
      return a ^ b;
    case Fn::kShiftLeft:
      return y < 64 ? wrapped(x << y) : 0;
    case Fn::kShiftRight:
      return a >> std::min<uint64_t>(y, 63);
    default:
      return apply_ordered(fn, a, b);
  }
}

Tensor run(const Elementwise& op, const Call& call) {
  return with_numbers(call[0].dtype, [&](auto read) {
    auto values = read(broadcast_to(call[0], call.sizes));
    if (call.operands.size() == 2) {
      const auto others = read(broadcast_to(call[1], call.sizes));
      for (size_t i = 0; i < values.size(); ++i) values[i] = apply(op.fn, values[i], others[i]);
    } else {
      const Fn fn = op.fn == Fn::kNot && call.dtype == DType::kBool ? Fn::kEqual : op.fn;
      for (auto& value : values) value = apply(fn, value, std::remove_reference_t<decltype(value)>{0});
    }
    return call.result(values);
  });
}

Tensor run(const Where& /*op*/, const Call& call) {
  const std::vector<int64_t> condition = broadcast_to(call[0], call.sizes).integers();
  return with_numbers(call.dtype, [&](auto read) {
    auto values = read(broadcast_to(call[1], call.sizes));
    const auto others = read(broadcast_to(call[2], call.sizes));
    for (size_t i = 0; i < values.size(); ++i) values[i] = condition[i] != 0 ? values[i] : others[i];
    return call.result(values);
  });
}

Tensor run(const Cast& /*op*/, const Call& call) {
  return with_numbers(call[0].dtype, [&](auto read) { return call.result(read(call[0])); });
}

Tensor run(const Clamp& op, const Call& call) {
  std::vector<double> values = call[0].floats();
  for (double& value : values) value = std::clamp<double>(value, op.min, op.max);
  return call.result(values);
}

Tensor run(const Check& op, const Call& call) {
  const std::vector<int64_t> holds = call[0].integers();
  if (std::count(holds.begin(), holds.end(), 0) > 0) fail(Code::kInvalidArgument, op.message);
  return call.result(std::vector<int64_t>{1});
}

}  // namespace xg::graph::reference
