#include "graph/compose/recurrent.h"

#include "base/error.h"
#include "base/limits.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"

namespace xg::graph::compose {

Values advance(const Builder& b, Cell cell, const CellWeights& weights, Value from_input, const Values& state) {
  const Value from_state = b.linear(state.at(0), weights.hidden, weights.hidden_bias);
  const int axis = from_state->rank() - 1;
  const Size width = state.back()->shape.at(axis);
  const auto gate = [&](Value gates, int index) { return b.slice(gates, axis, width * index, width); };
  const Value sum = b.add(from_input, from_state);
  const auto open = [&](int index) { return b.unary(Fn::kSigmoid, gate(sum, index)); };
  if (cell == Cell::kTanh) return {b.unary(Fn::kTanh, sum)};
  if (cell == Cell::kRelu) return {b.clamp(sum, 0, kInfinity)};
  if (cell == Cell::kGru) {
    const Value candidate = b.unary(Fn::kTanh, b.add(gate(from_input, 2), b.mul(open(0), gate(from_state, 2))));
    return {b.add(candidate, b.mul(open(1), b.sub(state[0], candidate)))};
  }
  const Value memory = b.add(b.mul(open(1), state.at(1)), b.mul(open(0), b.unary(Fn::kTanh, gate(sum, 2))));
  const Value hidden = b.mul(open(3), b.unary(Fn::kTanh, memory));
  return {weights.projection != nullptr ? b.linear(hidden, weights.projection) : hidden, memory};
}

Value sweep(const Builder& b, Cell cell, const CellWeights& weights, Value x, Values& state, bool backwards) {
  const Size& length = x->shape.at(0);
  if (!length.is_static()) refuse("a recurrent layer is unrolled, so its sequence length cannot be dynamic");
  if (length.value() > kMaxUnrolledSteps) refuse("it would be unrolled ", length.value(), " times");
  const Value from_input = b.linear(x, weights.input, weights.input_bias);
  Values outputs(length.value());
  for (int64_t i = 0; i < length.value(); ++i) {
    const int64_t step = backwards ? length.value() - 1 - i : i;
    state = advance(b, cell, weights, b.select(from_input, 0, step), state);
    outputs[step] = state[0];
  }
  return stack(b, outputs, 0);
}

}  // namespace xg::graph::compose
