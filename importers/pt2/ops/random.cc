#include "graph/compose/random.h"

#include <cmath>
#include <numbers>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/selection.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// The result's shape and dtype say all that these arguments do.
Shape drawn_shape(Call& c) {
  c.ignore({"self", "size", "n", "dtype"});
  return c.result_shape();
}

// With only as many bits as a 16-bit result has, so that rounding cannot reach 1.
Value unit_interval(Call& c) {
  const Value x = random_uniform(c, drawn_shape(c), c.result_dtype() == DType::kF64 ? DType::kF64 : DType::kF32);
  if (!is_half(c.result_meta().dtype())) return x;
  const double steps = c.result_meta().dtype() == DType::kF16 ? 2048 : 256;
  return times(c, c.unary(Fn::kFloor, times(c, x, steps)), 1 / steps);
}

Value uniform(Call& c) {
  const Value x = unit_interval(c);
  const Value low = c["from"].as(x->dtype, 0);
  return c.add(c.mul(x, c.sub(c["to"].as(x->dtype, 1), low)), low);
}

Value normal(Call& c, double mean = 0, double deviation = 1) {
  const DType dtype = c.result_dtype();
  return c.add(c.mul(random_normal(c, drawn_shape(c), dtype), c["std"].as(dtype, deviation)),
               c["mean"].as(dtype, mean));
}

Value integers(Call& c) {
  const Value low = c.either("low", "from").as(DType::kI64, 0);
  const Value span = c.sub(c.either("high", "to").as(DType::kI64), low);
  c.check(c.binary(Fn::kLess, c.integer(0), span), "the range of random integers is empty");
  const Value scaled = c.mul(random_uniform(c, drawn_shape(c), DType::kF64), c.cast(span, DType::kF64));
  return c.cast(c.add(c.cast(scaled, DType::kI64), low), c.result_dtype());
}

Value permutation(Call& c) {
  const Value keys = random_uniform(c, drawn_shape(c), DType::kF64);
  return c.cast(c.make(graph::Sort{0, keys->shape.at(0)}, {keys}), c.result_dtype());
}

Value bernoulli(Call& c) {
  const bool is_own = !c["p"].given() && c.target() == "aten.bernoulli.default";
  const Value p = is_own ? c.self().as(DType::kF64) : c["p"].as(DType::kF64, 0.5);
  c.check(c.binary(Fn::kEqual, p, c.clamp(p, 0, 1)), "a probability is outside [0, 1]");
  return c.cast(c.binary(Fn::kLess, random_uniform(c, drawn_shape(c), DType::kF64), p), c.result_dtype());
}

Value multinomial(Call& c) {
  const Value weights = c.self().floating();
  const int last = wrap_axis(-1, weights->rank());
  const Size count = c["num_samples"].size();
  const Value is_sound =
      c.binary(Fn::kAnd, is_finite(c, weights), c.binary(Fn::kLessEqual, like(c, weights, 0), weights));
  c.check(is_sound, "a weight of multinomial is negative, infinite or NaN");
  c.check(c.cast(c.reduce(ReduceOp::kMaximum, weights, {last}), DType::kBool), "the weights of multinomial are all 0");
  if (c["replacement"].flag() || count == 1) return random_classes(c, weights, count);
  // The first to arrive, if each waits for a time that is exponential at its weight's rate.
  return c.make(graph::Sort{last, count, true},
                {c.div(weights, random_exponential(c, weights->shape, weights->dtype))});
}

Value exponential(Call& c) {
  return c.div(random_exponential(c, drawn_shape(c), c.result_dtype()), c["lambd"].as(c.result_dtype(), 1));
}

Value geometric(Call& c) {
  const Value waited = times(c, random_exponential(c, drawn_shape(c), DType::kF64), -1 / std::log1p(-c["p"].real()));
  return c.cast(c.unary(Fn::kCeil, waited), c.result_dtype());
}

Value cauchy(Call& c) {
  const Value angle = times(c, plus(c, random_uniform(c, drawn_shape(c), DType::kF64), -0.5), std::numbers::pi);
  return c.cast(plus(c, times(c, c.unary(Fn::kTan, angle), c["sigma"].real(1)), c["median"].real(0)), c.result_dtype());
}

constexpr Row kRandomRows[] = {
    {"rand rand_like", unit_interval},
    {"uniform", uniform},
    {"randn randn_like normal normal_functional", [](Call& c) { return normal(c); }},
    {"log_normal", [](Call& c) { return c.unary(Fn::kExp, normal(c, 1, 2)); }},
    {"randint randint_like random.from random.to", integers},
    {"randperm", permutation},
    {"bernoulli", bernoulli},
    {"multinomial", multinomial},
    {"exponential", exponential},
    {"geometric", geometric},
    {"cauchy", cauchy},
};

}  // namespace

Family random_family() { return {"Random numbers", kRandomRows}; }

}  // namespace xg::importers::pt2
