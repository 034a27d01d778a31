#include "graph/compose/special.h"

#include <cmath>
#include <numbers>

#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

template <Value (*function)(const Builder&, Value)>
Value special(Call& c) {
  return c.cast(function(c, c.self().tensor()), c.result_dtype());
}

template <Value (*function)(const Builder&, Value, int), int order>
Value of_order(Call& c) {
  return c.cast(function(c, c.self().tensor(), order), c.result_dtype());
}

Value multivariate_log_gamma(Call& c) {
  const int64_t count = c["p"].integer();
  const Value x = c.self().as(DType::kF64);
  const Value terms = log_gamma(c, c.sub(c.unsqueeze(x, x->rank()), times(c, c.cast(c.iota(count), DType::kF64), 0.5)));
  const auto p = static_cast<double>(count);
  return c.cast(
      plus(c, c.reduce(ReduceOp::kSum, terms, {x->rank()}, false), p * (p - 1) * std::log(std::numbers::pi) / 4),
      c.result_dtype());
}

Value entropy(Call& c) {
  const Value x = c.self().floating();
  const Value inside = c.where(equals_number(c, x, 0), x, c.unary(Fn::kNegate, c.mul(x, c.unary(Fn::kLog, x))));
  return c.where(c.binary(Fn::kLess, x, 0.0), like(c, x, -kInfinity), inside);
}

Value sum_of_powers(Call& c, double log_of_base) {
  const auto [x, y] = promoted_pair(c, c.at(0), c.at(1), true);
  return times(c, log_add_exp(c, times(c, x, log_of_base), times(c, y, log_of_base)), 1 / log_of_base);
}

Value running_log_sum(Call& c) {
  const Value x = c.cast(c.self().tensor_of_any_rank(), DType::kF64);
  const int axis = c["dim"].axis(x->rank());
  const auto add_row = [&](Value index, const Values& sum) {
    const Value next = log_add_exp(c, sum[0], row_at(c, x, axis, index));
    return Iteration{{next}, {next}};
  };
  const Value none = c.full(spliced(x->shape, axis, axis + 1, {}), -kInfinity, DType::kF64);
  return c.cast(c.move_axis(scan(c, x->shape[axis], {none}, add_row)[1], 0, axis), c.result_dtype());
}

// `shape` takes a float64 that runs from -1 to 1 over a period.
template <typename Profile>
Value window_of(Call& c, const Profile& shape) {
  const Size length = c["window_length"].size();
  const Size period = maximum(c["periodic"].flag(true) ? length : length - 1, 1);
  const Value place =
      plus(c, c.div(times(c, c.cast(c.iota(length), DType::kF64), 2), c.size_value(period, DType::kF64)), -1);
  return c.cast(c.where(c.size_value(equals(length, 1), DType::kBool), like(c, place, 1), shape(place)),
                c.result_dtype());
}

Value cosine_window(Call& c, double constant, double first, double second = 0) {
  return window_of(c, [&](Value place) {
    const auto wave = [&](int turns, double height) {
      return times(c, c.unary(Fn::kCos, times(c, place, turns * std::numbers::pi)), height);
    };
    return plus(c, c.add(wave(1, first), wave(2, second)), constant);
  });
}

Value kaiser_window(Call& c) {
  const Value beta = c["beta"].as(DType::kF64, 12);
  return window_of(c, [&](Value place) {
    const Value height = c.unary(Fn::kSqrt, c.sub(like(c, place, 1), c.unary(Fn::kSquare, place)));
    return c.div(bessel(c, c.mul(beta, height), 0), bessel(c, beta, 0));
  });
}

Value bartlett_window(Call& c) {
  return window_of(c, [&](Value place) { return c.sub(like(c, place, 1), c.unary(Fn::kAbs, place)); });
}

constexpr Row kSpecialRows[] = {
    {"lgamma special_gammaln", special<log_gamma>},
    {"mvlgamma special_multigammaln", multivariate_log_gamma},
    {"digamma special_digamma special_psi", special<digamma>},
    {"erfinv special_erfinv", special<inverse_erf>},
    {"special_ndtri", special<normal_quantile>},
    {"i0 special_i0 special_modified_bessel_i0", of_order<bessel, 0>},
    {"special_i1 special_modified_bessel_i1", of_order<bessel, 1>},
    {"special_i0e", of_order<scaled_bessel, 0>},
    {"special_i1e", of_order<scaled_bessel, 1>},
    {"special_entr", entropy},
    {"logaddexp", [](Call& c) { return sum_of_powers(c, 1); }},
    {"logaddexp2", [](Call& c) { return sum_of_powers(c, std::numbers::ln2); }},
    {"logcumsumexp _logcumsumexp", running_log_sum},
    {"hann_window", [](Call& c) { return cosine_window(c, 0.5, 0.5); }},
    {"hamming_window", [](Call& c) { return cosine_window(c, c["alpha"].real(0.54), c["beta"].real(0.46)); }},
    {"blackman_window", [](Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }},
    {"bartlett_window", bartlett_window},
    {"kaiser_window", kaiser_window},
};

}  // namespace

Family special_family() {
  return {.title = "Special functions and windows", .rows = kSpecialRows, .rounding = HalfRounding::kFloat16};
}

}  // namespace xg::importers::pt2
