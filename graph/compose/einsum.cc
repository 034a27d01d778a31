#include "graph/compose/einsum.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"

namespace xg::graph::compose {
namespace {

// Takes the diagonal of axes with one label, and drops those of size 1, which may only be there to broadcast.
Labelled simplified(const Builder& b, Labelled x) {
  for (int axis = x.value->rank() - 1; axis >= 0; --axis) {
    const int twin = x.axis_of(x.labels[axis]);
    if (twin != axis) {
      x.value = b.gather(x.value, axis, b.iota(x.value->shape[twin], twin, x.value->rank()));
    } else if (x.value->shape[axis] != Size(1)) {
      continue;
    }
    x.value = b.squeeze(x.value, {axis});
    x.labels.erase(x.labels.begin() + axis);
  }
  return x;
}

Labelled summed_except(const Builder& b, const Labelled& x, const std::vector<int>& needed) {
  std::vector<int> kept;
  std::vector<int> dropped;
  for (const int label : x.labels) (std::ranges::count(needed, label) > 0 ? kept : dropped).push_back(label);
  return {b.reduce(ReduceOp::kSum, x.value, x.axes_of(dropped), false), kept};
}

// One batched matrix product. `needed` are the labels that later operands or the result have.
Labelled contract_pair(const Builder& b, Labelled lhs, Labelled rhs, const std::vector<int>& needed) {
  lhs = summed_except(b, lhs, chained(needed, rhs.labels));
  rhs = summed_except(b, rhs, chained(needed, lhs.labels));
  std::vector<int> batch, rows, inner, columns;
  for (const int label : lhs.labels) {
    (!rhs.has(label) ? rows : std::ranges::count(needed, label) > 0 ? batch : inner).push_back(label);
  }
  std::ranges::copy_if(rhs.labels, std::back_inserter(columns), [&](int label) { return !lhs.has(label); });
  const Shape batch_sizes = lhs.sizes_of(batch);
  const auto as_matrices = [&](const Labelled& x, const std::vector<int>& first, const std::vector<int>& second) {
    const Shape matrix = {element_count(x.sizes_of(first)), element_count(x.sizes_of(second))};
    return b.reshape(b.permute(x.value, x.axes_of(chained(batch, first, second))), joined(batch_sizes, matrix));
  };
  const Value left = as_matrices(lhs, rows, inner);
  const Value right = as_matrices(rhs, inner, columns);
  const Value product = inner.empty() ? b.mul(left, right) : matrix_product(b, left, right);
  return {b.reshape(product, joined(joined(batch_sizes, lhs.sizes_of(rows)), rhs.sizes_of(columns))),
          chained(batch, rows, columns)};
}

// A size of 1 may only be there to broadcast.
Shape labelled_sizes(const std::vector<Labelled>& operands, const std::vector<int>& labels) {
  Shape shape;
  for (const int label : labels) {
    XG_REQUIRE(std::ranges::count(labels, label) == 1, "a subscript of its result repeats");
    Size& size = shape.emplace_back(1);
    for (const Labelled& x : operands) {
      if (size == 1 && x.has(label) && x.axis_of(label) < x.value->rank()) size = x.value->shape[x.axis_of(label)];
    }
  }
  return shape;
}

}  // namespace

std::vector<int> chained(std::vector<int> first, const std::vector<int>& second, const std::vector<int>& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Value contract(const Builder& b, std::vector<Labelled> operands, const std::vector<int>& output, const Shape& shape) {
  XG_REQUIRE(!operands.empty(), "it has no operands");
  for (Labelled& operand : operands) {
    XG_REQUIRE(std::ssize(operand.labels) == operand.value->rank(), "its subscripts do not fit an operand");
    operand = simplified(b, operand);
  }
  Labelled result = operands.front();
  for (size_t i = 1; i < operands.size(); ++i) {
    std::vector<int> needed = output;
    for (size_t later = i + 1; later < operands.size(); ++later) needed = chained(needed, operands[later].labels);
    result = contract_pair(b, result, operands[i], needed);
  }
  result = summed_except(b, result, output);
  Axes order = result.axes_of(output);
  std::erase(order, -1);
  return b.reshape(b.permute(result.value, order), shape);
}

std::vector<int> parse_subscripts(std::string_view text, int rank) {
  std::vector<int> labels;
  std::ranges::copy_if(text, std::back_inserter(labels), [](char letter) { return letter != ' ' && letter != '.'; });
  const size_t ellipsis = text.find('.');
  if (ellipsis == std::string_view::npos) return labels;
  const auto position = static_cast<ptrdiff_t>(ellipsis) - std::ranges::count(text.substr(0, ellipsis), ' ');
  const Axes hidden = axis_range(static_cast<int>(labels.size()) - rank, 0);
  labels.insert(labels.begin() + position, hidden.begin(), hidden.end());
  return labels;
}

Value contract_by_equation(const Builder& b, std::string_view equation, const Values& tensors,
                           const std::optional<Shape>& shape) {
  const size_t arrow = equation.find("->");
  std::string_view inputs = equation.substr(0, arrow);
  std::vector<Labelled> operands;
  std::vector<int> all_labels;
  for (const Value tensor : tensors) {
    const std::string_view subscripts = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(subscripts.size() + 1, inputs.size()));
    operands.push_back({tensor, parse_subscripts(subscripts, tensor->rank())});
    all_labels = chained(all_labels, operands.back().labels);
  }
  // Unless it is spelled out, the result has the ellipsis, and the letters that appear once, in alphabetical order.
  std::vector<int> output;
  for (int label = -static_cast<int>(kMaxRank); label <= 'z'; ++label) {
    const auto count = std::ranges::count(all_labels, label);
    if (count == 1 || (label < 0 && count > 0)) output.push_back(label);
  }
  if (arrow != std::string_view::npos) {
    const std::string_view subscripts = equation.substr(arrow + 2);
    const auto hidden = std::ranges::count_if(output, [](int label) { return label < 0; });
    output = parse_subscripts(subscripts, static_cast<int>(std::ssize(parse_subscripts(subscripts, 0)) + hidden));
  }
  return contract(b, operands, output, shape ? *shape : labelled_sizes(operands, output));
}

}  // namespace xg::graph::compose
