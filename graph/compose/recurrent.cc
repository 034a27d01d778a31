#include "graph/compose/recurrent.h"

#include "base/limits.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/control.h"
#include "graph/compose/movement.h"

namespace xg::graph::compose {
namespace {

Values stepwise(const Builder& b, Cell cell, const CellWeights& weights, Value gates, const Values& state,
                int64_t most_unrolled) {
  const auto step = [&](Value index, const Values& carried) {
    const Values next = advance(b, cell, weights, row_at(b, gates, 0, index), carried);
    return Iteration{next, {next[0]}};
  };
  return scan(b, gates->shape.at(0), state, step, most_unrolled);
}

// Gives the last state, and then the hidden vectors, as stepwise() does.
Values on_kernel(const Builder& b, Cell cell, const CellWeights& weights, Value x, const Values& state,
                 bool backwards) {
  const Size width = weights.hidden->shape.at(1);
  const int64_t gates = Recurrent::gates(cell);
  const Size blocks = ceil_divide(width, Recurrent::kBlock);
  const Value padded =
      pad_axis(b, b.reshape(weights.hidden, {gates, width, width}), 1, 0, blocks * Recurrent::kBlock - width);
  const Value packed = b.permute(b.reshape(padded, {gates, blocks, Recurrent::kBlock, width}), {1, 3, 0, 2});

  // Both biases can be added beforehand, but for the part that a GRU's reset gate scales.
  Value early = weights.hidden_bias;
  Value late = cell == Cell::kGru ? b.full({width}, 0) : nullptr;
  if (late != nullptr && early != nullptr) {
    late = b.slice(early, 0, width * 2, width);
    early = pad_axis(b, b.slice(early, 0, 0, width * 2), 0, 0, width);
  }
  const Value shares =
      b.linear(x, weights.input, early != nullptr ? plus_optional(b, early, weights.input_bias) : weights.input_bias);
  const Value all = b.make(Recurrent{cell}, {backwards ? b.flip(shares, 0) : shares, packed, stack(b, state, 0), late});
  Values results;
  for (int64_t part = 0; part < std::ssize(state); ++part) results.push_back(b.select(all, 0, x->shape[0] + part));
  results.push_back(b.slice(all, 0, 0, x->shape[0]));
  return results;
}

}  // namespace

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
  constexpr int64_t kMostUnrolled = 256;
  if (x->dtype == DType::kF32 && weights.projection == nullptr) {
    state = on_kernel(b, cell, weights, x, state, backwards);
  } else {
    const Value shares = b.linear(x, weights.input, weights.input_bias);
    state = stepwise(b, cell, weights, backwards ? b.flip(shares, 0) : shares, state, kMostUnrolled);
  }
  const Value outputs = state.back();
  state.pop_back();
  return backwards ? b.flip(outputs, 0) : outputs;
}

Value unrolled(const Builder& b, Value recurrent) {
  const Cell cell = recurrent->as<Recurrent>()->cell;
  const Size width = recurrent->shape[2];
  const Value gates = b.slice(merge_axes(b, b.permute(recurrent->input(1), {2, 0, 3, 1}), 1, 3), 1, 0, width);
  CellWeights weights = {.hidden = merge_axes(b, gates, 0, 2)};
  if (cell == Cell::kGru) weights.hidden_bias = pad_axis(b, recurrent->input(3), 0, width * 2, 0);
  Values state;
  for (int64_t part = 0; part < recurrent->input(2)->shape[0].value(); ++part)
    state.push_back(b.select(recurrent->input(2), 0, part));
  state = stepwise(b, cell, weights, recurrent->input(0), state, kMaxUnrolledSteps);
  return b.concat({state.back(), stack(b, {state.begin(), state.end() - 1}, 0)}, 0);
}

}  // namespace xg::graph::compose
