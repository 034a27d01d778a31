#include "graph/compose/recurrent.h"

#include <algorithm>

#include "graph/compose/control.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "importers/onnx/ops/activations.h"
#include "importers/onnx/ops/slicing.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

// One direction of a layer. Its gates are in PyTorch's order, which the graph has.
struct Direction {
  Cell cell;
  CellWeights weights;
  std::vector<NamedActivation> activations;
  Value peepholes;  // [3, H]: input, output, forget. Or null.
  double clip;
  bool couples_gates;  // An LSTM forgets what it does not take in.
  bool resets_first;   // A GRU resets its state before it multiplies it.

  bool is_plain() const {
    const auto has = [&](const Names& names) {
      return std::ranges::equal(activations, names, {}, &NamedActivation::name);
    };
    if (peepholes != nullptr || clip != kInfinity || couples_gates || resets_first) return false;
    if (cell == Cell::kLstm) return has({"Sigmoid", "Tanh", "Tanh"});
    return cell == Cell::kGru ? has({"Sigmoid", "Tanh"}) : has({cell == Cell::kRelu ? "Relu" : "Tanh"});
  }

  Values step(const Builder& b, Value from_input, const Values& state) const {
    const Size width = state[0]->shape[1];
    const auto part = [&](Value all, int index) { return b.slice(all, all->rank() - 1, width * index, width); };
    const auto act = [&](size_t which, Value x) {
      return activations[which](b, clip != kInfinity ? b.clamp(x, -clip, clip) : x);
    };
    const Value from_state = b.linear(state[0], weights.hidden, weights.hidden_bias);
    const Value sum = b.add(from_input, from_state);
    if (cell == Cell::kGru) {
      const Value reset = act(0, part(sum, 0));
      const Value share = resets_first ? part(b.linear(b.mul(reset, state[0]), weights.hidden, weights.hidden_bias), 2)
                                       : b.mul(reset, part(from_state, 2));
      const Value candidate = act(1, b.add(part(from_input, 2), share));
      return {b.add(candidate, b.mul(act(0, part(sum, 1)), b.sub(state[0], candidate)))};
    }
    if (cell != Cell::kLstm) return {act(0, sum)};
    const auto gate = [&](int index, int peephole, Value memory) {
      return act(0, peepholes != nullptr ? b.add(part(sum, index), b.mul(b.select(peepholes, 0, peephole), memory))
                                         : part(sum, index));
    };
    const Value takes = gate(0, 0, state[1]);
    const Value keeps = couples_gates ? b.sub(like(b, takes, 1), takes) : gate(1, 2, state[1]);
    const Value memory = b.add(b.mul(keeps, state[1]), b.mul(takes, act(1, part(sum, 2))));
    return {b.mul(gate(3, 1, memory), activations[2](b, memory)), memory};
  }
};

std::vector<NamedActivation> read_activations(Call& c, const Names& defaults, int64_t directions) {
  Names names = c["activations"].texts();
  for (int64_t i = 0; i < directions && !c["activations"].given(); ++i)
    names.insert(names.end(), defaults.begin(), defaults.end());
  XG_REQUIRE(names.size() >= defaults.size() * directions, "it names too few activations");
  const std::vector<double> alphas = c["activation_alpha"].reals();
  const std::vector<double> betas = c["activation_beta"].reals();
  size_t alpha = 0;
  size_t beta = 0;
  std::vector<NamedActivation> activations;
  for (const std::string_view name : names) {
    NamedActivation& activation = activations.emplace_back(named_activation(name));
    if (activation.parameters > 0 && alpha < alphas.size()) activation.alpha = alphas[alpha++];
    if (activation.parameters > 1 && beta < betas.size()) activation.beta = betas[beta++];
  }
  return activations;
}

// The hidden vectors [T, B, H], leaving the final state in `state`. `lengths` is null or [1, B, 1].
Value run_direction(Call& c, const Direction& direction, Value x, Value lengths, Values& state, bool backwards) {
  if (lengths == nullptr && direction.is_plain())
    return sweep(c, direction.cell, direction.weights, x, state, backwards);
  const auto turned = [&](Value y) {
    return !backwards ? y : lengths != nullptr ? reversed_within(c, y, 0, lengths) : c.flip(y, 0);
  };
  const Size steps = x->shape[0];
  Value all = nullptr;
  if (direction.is_plain() && !c.wants(2)) {
    // What follows a sequence's end does not reach back, so it can be computed and dropped.
    all = sweep(c, direction.cell, direction.weights, turned(x), state, false);
    state[0] = c.squeeze(c.gather(all, 0, clamp_index(c, plus(c, lengths, -1), steps)), {0});
  } else {
    const Value shares = c.linear(turned(x), direction.weights.input, direction.weights.input_bias);
    state = scan(c, steps, state, [&](Value index, const Values& carried) {
      Values next = direction.step(c, row_at(c, shares, 0, index), carried);
      for (size_t i = 0; i < next.size() && lengths != nullptr; ++i) {
        next[i] = c.where(c.binary(Fn::kLess, index, c.squeeze(lengths, {0})), next[i], carried[i]);
      }
      return Iteration{next, {next[0]}};
    });
    all = state.back();
    state.pop_back();
  }
  if (lengths == nullptr) return turned(all);
  for (Value& part : state) part = c.where(c.cast(c.squeeze(lengths, {0}), DType::kBool), part, like(c, part, 0));
  return c.where(c.binary(Fn::kLess, c.iota(steps, 0, 3), lengths), turned(all), like(c, all, 0));
}

Value read_lengths(Call& c, const Size& steps) {
  if (!c.has(4)) return nullptr;
  Value given = c.at(4, 1);
  const Value lengths = c.along_axis(c.cast(given, DType::kI64), 1, 3);
  if (given->is<graph::Broadcast>()) given = given->input(0);
  const std::optional<Shape> known = c.context().symbolic.known(given);
  return known && *known == Shape(known->size(), steps) ? nullptr : lengths;
}

// The weights are [directions, gates * H, features].
Values recurrent_layer(Call& c, Cell cell, Value input_weights, Value hidden_weights) {
  const std::string_view way = c["direction"].choice({"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const bool is_batch_first = c["layout"].flag();
  const auto laid_out = [&](Value y) { return is_batch_first ? c.transpose(y, 0, 1) : y; };
  const Value x = laid_out(c.at(0, 3));
  const Size width = hidden_weights->shape[2];
  if (c["hidden_size"].given())
    c.graph().unify(width, c["hidden_size"].count(), "its hidden_size and its weights' size");
  const Shape order = cell == Cell::kLstm ? Shape{0, 2, 3, 1} : cell == Cell::kGru ? Shape{1, 0, 2} : Shape{0};
  const Size gates = std::ssize(order);
  const auto reordered = [&](Value all) {
    return merge_axes(c, c.take(c.reshape(all, spliced(all->shape, 0, 1, {gates, width})), 0, vector_of(c, order)), 0,
                      2);
  };
  const Names defaults = cell == Cell::kLstm  ? Names{"Sigmoid", "Tanh", "Tanh"}
                         : cell == Cell::kGru ? Names{"Sigmoid", "Tanh"}
                                              : Names{"Tanh"};
  const std::vector<NamedActivation> activations = read_activations(c, defaults, directions);
  const Value lengths = read_lengths(c, x->shape[0]);
  std::vector<Values> results(cell == Cell::kLstm ? 3 : 2);
  for (int64_t d = 0; d < directions; ++d) {
    const auto first = activations.begin() + d * std::ssize(defaults);
    const auto bias = [&](int half) {
      return c.has(3) ? reordered(c.slice(c.select(c.at(3, 2), 0, d), 0, gates * width * half, gates * width))
                      : nullptr;
    };
    const Direction direction = {
        cell == Cell::kTanh && first->name == "Relu" ? Cell::kRelu : cell,
        {reordered(c.select(input_weights, 0, d)), reordered(c.select(hidden_weights, 0, d)), bias(0), bias(1)},
        {first, first + std::ssize(defaults)},
        cell == Cell::kLstm && c.has(7) ? c.reshape(c.select(c.at(7, 2), 0, d), {3, width}) : nullptr,
        c["clip"].real(kInfinity),
        cell == Cell::kLstm && c["input_forget"].flag(),
        cell == Cell::kGru && !c["linear_before_reset"].flag()};
    Values state;
    for (size_t input = 5; input < 4 + results.size(); ++input) {
      const Value initial = c.has(input) ? c.select(laid_out(c.at(input, 3)), 0, d) : like(c, x, 0);
      state.push_back(c.broadcast(initial, {x->shape[1], width}));
    }
    results[0].push_back(run_direction(c, direction, x, lengths, state, d == 1 || way == "reverse"));
    for (size_t i = 1; i < results.size(); ++i) results[i].push_back(state[i - 1]);
  }
  // The directions are joined next to the features, which is how they are nearly always read.
  const Value all = stack(c, results[0], 2);
  Values outputs = {is_batch_first ? c.transpose(all, 0, 1) : c.transpose(all, 1, 2)};
  for (size_t i = 1; i < results.size(); ++i) outputs.push_back(laid_out(stack(c, results[i], 0)));
  return outputs;
}

template <Cell cell>
Values float_layer(Call& c) {
  return recurrent_layer(c, cell, c.at(1, 3), c.at(2, 3));
}

Values quantized_lstm(Call& c) {
  const auto weights = [&](size_t input, size_t scale) {
    const auto steps = [&](Value x) { return c.cast(x, DType::kF32); };
    const auto parameter = [&](size_t at) {
      return c.reshape(steps(c.at(at)), {c.at(at)->shape.at(0), c.at(at)->rank() > 1 ? c.at(at)->shape[1] : 1, 1});
    };
    return c.mul(c.sub(steps(c.transpose(c.at(input, 3), 1, 2)), parameter(scale + 1)), parameter(scale));
  };
  c.graph().note("a quantized LSTM is computed in float32, without quantizing its activations");
  return recurrent_layer(c, Cell::kLstm, weights(1, 8), weights(2, 10));
}

constexpr Row kRecurrentRows[] = {
    {"LSTM", float_layer<Cell::kLstm>},
    {"GRU", float_layer<Cell::kGru>},
    {"RNN", float_layer<Cell::kTanh>},
};
constexpr Row kQuantizedRecurrentRows[] = {{"DynamicQuantizeLSTM", quantized_lstm}};

}  // namespace

Family recurrent_family() { return {"Recurrent layers", kRecurrentRows}; }
Family quantized_recurrent_family() { return {"Quantized recurrent layers", kQuantizedRecurrentRows, kMicrosoft}; }

}  // namespace xg::importers::onnx
