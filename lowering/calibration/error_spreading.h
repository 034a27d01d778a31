#pragma once

// Rounds a matrix to 4 bits a column at a time, and has the columns that are still to come make up for each error as
// far as their inputs go together with its own: GPTQ (Frantar et al., 2022), in the form that needs no inverse.

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace xg::lowering {

// The sums of the products of every two columns of a layer's input.
class InputMoments {
 public:
  explicit InputMoments(int64_t columns);
  static int64_t bytes_for(int64_t columns) { return 4 * columns * columns; }

  void add(std::span<const float> rows);

 private:
  friend class ErrorSpreader;

  int64_t columns_;
  int64_t rows_ = 0;
  std::vector<float> sums_;  // Only the upper triangle counts.
};

class ErrorSpreader {
 public:
  explicit ErrorSpreader(const InputMoments& moments);

  bool is_usable() const { return is_usable_; }  // Not if the inputs were all zero, or not finite.
  // The Dequantize of a float32 weight [N, columns].
  graph::Value round(graph::Graph& graph, graph::Value weight, int64_t group_size) const;

 private:
  struct Band;

  void factorize();
  void round_band(Band& band) const;

  int64_t columns_;
  int64_t size_;                   // The columns, after some that pad them.
  std::vector<int64_t> order_;     // From the quietest column.
  std::vector<float> importance_;  // By column.
  std::vector<float> shares_;      // [i][j > i]: how much of the error of column order_[j] goes to column order_[i].
  bool is_usable_ = false;
};

}  // namespace xg::lowering
