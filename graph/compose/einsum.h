#pragma once

// Products and sums over labelled axes.

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace xg::graph::compose {

// A tensor whose axes carry labels, as in einsum.
struct Labelled {
  Value value;
  std::vector<int> labels;

  int axis_of(int label) const {
    const auto found = std::ranges::find(labels, label);
    return found == labels.end() ? -1 : static_cast<int>(found - labels.begin());
  }
  bool has(int label) const { return axis_of(label) >= 0; }
  Axes axes_of(const std::vector<int>& wanted) const {
    Axes axes;
    for (const int label : wanted) axes.push_back(axis_of(label));
    return axes;
  }
  Shape sizes_of(const std::vector<int>& wanted) const { return permuted(value->shape, axes_of(wanted)); }
};

std::vector<int> chained(std::vector<int> first, const std::vector<int>& second, const std::vector<int>& third = {});
Value contract(const Builder& b, std::vector<Labelled> operands, const std::vector<int>& output, const Shape& shape);

// Letters are their own labels. The axes under an ellipsis count backwards from -1, so that they line up at the right.
std::vector<int> parse_subscripts(std::string_view text, int rank);

// NumPy's einsum, with a result of this shape if one is given.
Value contract_by_equation(const Builder& b, std::string_view equation, const Values& tensors,
                           const std::optional<Shape>& shape = std::nullopt);

}  // namespace xg::graph::compose
