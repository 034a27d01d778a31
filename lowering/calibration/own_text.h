#pragma once

// A language model needs no data to be calibrated or measured on: it can write its own.

#include <optional>
#include <vector>

#include "lowering/calibration/graph_runner.h"

namespace xg::lowering {

// A model that takes token ids, their positions and perhaps the rows whose logits are wanted; keeps a cache of its own;
// and can take one token at a time.
class Decoder {
 public:
  using Texts = std::vector<std::vector<int64_t>>;

  static std::optional<Decoder> recognize(const graph::Graph& graph);

  // Texts of one length, which is less than `length` if the context is. The runner's first value is the logits.
  Texts sample(GraphRunner& runner, size_t count, size_t length, uint64_t seed, const Progress& progress) const;
  CallSource calls(const Texts& texts) const;

 private:
  Call call(std::span<const int64_t> tokens, int64_t position) const;

  graph::Values inputs_;
  size_t ids_ = 0;
  int64_t vocabulary_ = 0;
};

// Makes the graph's first output the logits of every token, where the export keeps only some and that can be undone.
void give_all_logits(graph::Graph& graph);

}  // namespace xg::lowering
