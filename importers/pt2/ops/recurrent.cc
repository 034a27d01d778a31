#include "graph/compose/recurrent.h"

#include "graph/compose/movement.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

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
