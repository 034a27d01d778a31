#pragma once

// The inner loop of a recurrent layer.

#include <cstdint>

#include "schema/program/program_generated.h"

namespace xg::runtime {

inline constexpr int64_t kRecurrentBlock = 16;

constexpr int64_t gate_count(fb::Cell cell) { return cell == fb::Cell::Lstm ? 4 : cell == fb::Cell::Gru ? 3 : 1; }

// One step in time. All but the gates' rows and the weights are dense [rows, width].
struct RecurrentStep {
  int64_t rows;
  int64_t width;
  const float* gates;
  int64_t gates_stride;
  const float* weights;
  const float* bias;  // Of a GRU.
  const float* hidden;
  float* next_hidden;
  float* memory;  // Of an LSTM, updated in place.
};

// Computes one block of units, for every row.
using RecurrentLoop = void (*)(const RecurrentStep& step, int64_t block);

RecurrentLoop recurrent_loop(fb::Cell cell);

}  // namespace xg::runtime
