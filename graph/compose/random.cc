#include "graph/compose/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/bodies.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/selection.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// The constants are those of Steele, Lea and Flood's SplitMix64.
constexpr uint64_t kGoldenStep = 0x9E3779B97F4A7C15;

Value word(const Builder& b, uint64_t bits) { return b.integer(static_cast<int64_t>(bits)); }

Value high_bits(const Builder& b, Value x, int count) {
  return b.binary(Fn::kAnd, b.binary(Fn::kShiftRight, x, word(b, 64 - count)), word(b, ~uint64_t{0} >> (64 - count)));
}

Value hashed(const Builder& b, Value key, Value index) {
  const auto stirred = [&](Value x, int shift) { return b.binary(Fn::kXor, x, high_bits(b, x, 64 - shift)); };
  const Value x = b.add(key, b.mul(index, word(b, kGoldenStep)));
  return stirred(b.mul(stirred(b.mul(stirred(x, 30), word(b, 0xBF58476D1CE4E5B9)), 27), word(b, 0x94D049BB133111EB)),
                 31);
}

Value seed_state(const Builder& b) {
  Graph& graph = b.graph();
  const int64_t zero = 0;
  const Value state = b.make(State{State::kSeedName, {Tensor::from_integers(DType::kI64, {}, {&zero, 1})}});
  if (std::ranges::count(graph.updates, state, &StateUpdate::state) == 0) {
    const OutsideBodies outside(graph);
    graph.updates.push_back({state, b.add(state, word(b, kGoldenStep))});
    graph.note("random numbers have the source's distribution, but are other numbers; they follow the session's seed");
  }
  return state;
}

// Whole numbers of `bits` bits, in units of the last.
Value random_fraction(const Builder& b, const Shape& shape, DType dtype, int bits) {
  Value key = hashed(b, hashed(b, seed_state(b), b.integer(1)), b.integer(b.graph().next_serial()));
  for (const OpenBody* body = b.graph().open_body(); body != nullptr; body = body->outer()) {
    if (body->iteration != nullptr) key = hashed(b, key, body->iteration);
  }
  const Value whole = high_bits(b, hashed(b, key, b.iota(element_count(shape))), bits);
  return b.reshape(times(b, b.cast(bits < 32 ? b.cast(whole, DType::kI32) : whole, dtype), std::ldexp(1.0, -bits)),
                   shape);
}

int precision_of(DType dtype) { return dtype == DType::kF64 ? 53 : 24; }

}  // namespace

Value random_uniform(const Builder& b, const Shape& shape, DType dtype) {
  return random_fraction(b, shape, dtype, precision_of(dtype));
}

Value random_exponential(const Builder& b, const Shape& shape, DType dtype) {
  const int bits = precision_of(dtype) - 1;
  return b.unary(Fn::kNegate,
                 b.unary(Fn::kLog, plus(b, random_fraction(b, shape, dtype, bits), std::ldexp(0.5, -bits))));
}

// Box and Muller's transform.
Value random_normal(const Builder& b, const Shape& shape, DType dtype) {
  const Value radius = b.unary(Fn::kSqrt, times(b, random_exponential(b, shape, dtype), 2));
  return b.mul(radius, b.unary(Fn::kCos, times(b, random_uniform(b, shape, dtype), 2 * std::numbers::pi)));
}

Value random_classes(const Builder& b, Value weights, const Size& count) {
  const int last = weights->rank() - 1;
  const Value ends = running_sum(b, b.cast(weights, DType::kF64), last);
  const Value total = b.slice(ends, last, ends->shape[last] - 1, 1);
  const Value drawn = b.mul(random_uniform(b, with_size(weights->shape, last, count), DType::kF64), total);
  return clamp_index(b, count_before(b, ends, drawn, true), ends->shape[last]);
}

}  // namespace xg::graph::compose
