#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };

struct CellWeights {
  Value input;
  Value hidden;
  Value input_bias = nullptr;
  Value hidden_bias = nullptr;
  Value projection = nullptr;
};

// One step, from the input's share of the gates. The state is the hidden vector, and for an LSTM the cell's too.
Values advance(Call& c, Cell cell, const CellWeights& weights, Value from_input, const Values& state) {
  const Value from_state = c.linear(state.at(0), weights.hidden, weights.hidden_bias);
  const int axis = from_state->rank() - 1;
  const Size width = state.back()->shape.at(axis);
  const auto gate = [&](Value gates, int index) { return c.slice(gates, axis, width * index, width); };
  const Value sum = c.add(from_input, from_state);
  const auto open = [&](int index) { return c.unary(Fn::kSigmoid, gate(sum, index)); };
  if (cell == Cell::kTanh) return {c.unary(Fn::kTanh, sum)};
  if (cell == Cell::kRelu) return {c.clamp(sum, 0, kInfinity)};
  if (cell == Cell::kGru) {
    const Value candidate = c.unary(Fn::kTanh, c.add(gate(from_input, 2), c.mul(open(0), gate(from_state, 2))));
    return {c.add(candidate, c.mul(open(1), c.sub(state[0], candidate)))};
  }
  const Value memory = c.add(c.mul(open(1), state.at(1)), c.mul(open(0), c.unary(Fn::kTanh, gate(sum, 2))));
  const Value hidden = c.mul(open(3), c.unary(Fn::kTanh, memory));
  return {weights.projection != nullptr ? c.linear(hidden, weights.projection) : hidden, memory};
}

Values float_list(const Arg& list) {
  Values values;
  for (const Arg& item : list.items()) values.push_back(item.floats());
  return values;
}

template <Cell cell>
Values single_step(Call& c) {
  const CellWeights weights{c["w_ih"].floats(), c["w_hh"].floats(), c["b_ih"].optional_floats(),
                            c["b_hh"].optional_floats()};
  return advance(c, cell, weights, c.linear(c.self().floats(), weights.input, weights.input_bias), float_list(c["hx"]));
}

// Runs one direction of one layer over [steps, batch, features], leaving the final state in `state`.
Value sweep(Call& c, Cell cell, const CellWeights& weights, Value x, Values& state, bool backwards) {
  const Size& length = x->shape.at(0);
  if (!length.is_static()) refuse("a recurrent layer is unrolled, so its sequence length cannot be dynamic");
  if (length.value() > kMaxUnrolledSteps) refuse("it would be unrolled ", length.value(), " times");
  const Value from_input = c.linear(x, weights.input, weights.input_bias);
  Values outputs(length.value());
  for (int64_t i = 0; i < length.value(); ++i) {
    const int64_t step = backwards ? length.value() - 1 - i : i;
    state = advance(c, cell, weights, c.select(from_input, 0, step), state);
    outputs[step] = state[0];
  }
  return stack(c, outputs, 0);
}

template <Cell cell>
Values layers(Call& c) {
  const int64_t count = c["num_layers"].integer();
  const bool drops = c["dropout"].real() != 0 && count > 1;
  if (c["train"].flag() && drops) refuse_training_mode();
  for (size_t result = 1; result < c.result_count(); ++result) {
    if (!c.is_used(result) || c.result_meta(result).sizes.size() == 3) continue;
    refuse("PyTorch 2.12 and earlier record a wrong shape for its final state; export it with PyTorch 2.13 or later");
  }
  const int64_t directions = c["bidirectional"].flag() ? 2 : 1;
  const size_t plain_count = c["has_biases"].flag() ? 4 : 2;
  const Values parameters = float_list(c["params"]);
  XG_REQUIRE(count > 0 && count <= std::ssize(parameters), "its parameters do not fit its layers");
  const size_t per_sweep = parameters.size() / (count * directions);
  const Values initial = float_list(c["hx"]);
  const auto in_time_order = [&](Value x) { return c["batch_first"].flag() ? c.transpose(x, 0, 1) : x; };

  Value x = in_time_order(c["input"].floats());
  std::vector<Values> finals(initial.size());
  for (int64_t layer = 0; layer < count; ++layer) {
    Values outputs;
    for (int64_t index = layer * directions; index < (layer + 1) * directions; ++index) {
      const auto parameter = [&](size_t i, bool exists) {
        return exists ? parameters.at(index * per_sweep + i) : nullptr;
      };
      const CellWeights weights{parameter(0, true), parameter(1, true), parameter(2, plain_count == 4),
                                parameter(3, plain_count == 4), parameter(plain_count, per_sweep > plain_count)};
      Values state;
      for (const Value all : initial) state.push_back(c.select(all, 0, index));
      outputs.push_back(sweep(c, cell, weights, x, state, !outputs.empty()));
      for (size_t i = 0; i < finals.size(); ++i) finals[i].push_back(state.at(i));
    }
    x = c.concat(outputs, 2);
  }
  Values results = {in_time_order(x)};
  for (const Values& final_states : finals) results.push_back(stack(c, final_states, 0));
  return results;
}

constexpr Row kRecurrentRows[] = {
    {"lstm.input", layers<Cell::kLstm>},         {"gru.input", layers<Cell::kGru>},
    {"rnn_tanh.input", layers<Cell::kTanh>},     {"rnn_relu.input", layers<Cell::kRelu>},
    {"lstm_cell", single_step<Cell::kLstm>},     {"gru_cell", single_step<Cell::kGru>},
    {"rnn_tanh_cell", single_step<Cell::kTanh>}, {"rnn_relu_cell", single_step<Cell::kRelu>},
};

}  // namespace

Family recurrent_family() { return {"Recurrent layers", kRecurrentRows}; }

}  // namespace xg::importers::pt2
