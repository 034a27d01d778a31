#pragma once

#include <string_view>
#include <vector>

#include "graph/size.h"

namespace xg::importers::pt2 {

// A number in a size expression: factor * numerator / denominator, where the denominator is positive.
struct Quantity {
  graph::Size numerator;
  graph::Size denominator = 1;
  double factor = 1;

  static Quantity from_real(double value);
  const graph::Size& whole() const;  // Refuses a fraction.
};

// Applies a function by any name that SymPy, Python or PyTorch has for it, such as "FloorDiv" or "//".
Quantity apply_function(std::string_view name, const std::vector<Quantity>& operands);

}  // namespace xg::importers::pt2
