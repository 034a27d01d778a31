#pragma once

// Recurrent cells, and layers of them.

#include "graph/builder.h"

namespace xg::graph::compose {

using Cell = Recurrent::Cell;

struct CellWeights {
  Value input;
  Value hidden;
  Value input_bias = nullptr;
  Value hidden_bias = nullptr;
  Value projection = nullptr;
};

// One step, from the input's share of the gates. The state is the hidden vector, and for an LSTM the cell's too.
Values advance(const Builder& b, Cell cell, const CellWeights& weights, Value from_input, const Values& state);

// Runs one direction of one layer over [steps, batch, features], leaving the final state in `state`.
Value sweep(const Builder& b, Cell cell, const CellWeights& weights, Value x, Values& state, bool backwards);

// The value of a Recurrent node of static length, step by step.
Value unrolled(const Builder& b, Value recurrent);

}  // namespace xg::graph::compose
