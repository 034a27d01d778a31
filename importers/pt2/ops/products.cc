#include "importers/pt2/ops/products.h"

#include <algorithm>

#include "base/limits.h"
#include "importers/pt2/ops/compose.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// Integers are multiplied exactly, in the result's dtype.
Value factor(Call& c, const Arg& operand) {
  return is_float(operand.logical_dtype()) ? operand.floats() : operand.as(c.result_dtype());
}

bool is_widened_int8(Value x) { return x->is<graph::Cast>() && x->input(0)->dtype == DType::kI8; }

// XNNPACK has no product that gives integers, but float32 holds a sum of 1024 products of int8 exactly.
Value int8_product(Call& c, Value x, Value weight, DType dtype) {
  constexpr int64_t kExactTerms = 1024;
  const int64_t depth = weight->shape[1].value();
  const graph::Dequantize unscaled{{DType::kI8, INT8_MIN, INT8_MAX}};
  Value sum = nullptr;
  for (int64_t start = 0; start < depth; start += kExactTerms) {
    const auto part = [&](Value whole) {
      return c.slice(whole, whole->rank() - 1, start, std::min(kExactTerms, depth - start));
    };
    const Value factors = weight->is_constant ? c.make(unscaled, {part(weight), c.scalar(1), c.integer(0, DType::kI8)})
                                              : c.cast(part(weight), DType::kF32);
    sum = plus_optional(c, c.cast(c.linear(c.cast(part(x), DType::kF32), factors), dtype), sum);
  }
  return sum;
}

Value matrix_product(Call& c, Value a, Value b) {
  if (size_of(a->dtype) >= 4 && !is_float(a->dtype) && is_widened_int8(a) && is_widened_int8(b) && b->rank() == 2 &&
      b->shape[0].is_static() && b->shape[0] != Size(0)) {
    return int8_product(c, a->input(0), c.transpose(b->input(0), 0, 1), a->dtype);
  }
  if (!is_float(a->dtype)) {
    const Value terms = c.mul(c.unsqueeze(a, a->rank()), c.unsqueeze(b, b->rank() - 2));
    return c.reduce(ReduceOp::kSum, terms, {terms->rank() - 2}, false);
  }
  return b->rank() == 2 ? c.linear(a, c.transpose(b, 0, 1)) : c.matmul(a, b);
}

Value affine(Call& c, Value x, Value weight, Value bias) {
  if (weight->rank() != 2) return plus_optional(c, matmul(c, x, weight), bias);
  if (!is_float(x->dtype)) return plus_optional(c, matmul(c, x, c.transpose(weight, 0, 1)), bias);
  if (bias != nullptr && bias->shape != Shape{weight->shape[0]}) return c.add(c.linear(x, weight), bias);
  return c.linear(x, weight, bias);
}

Value linear(Call& c) {
  return affine(c, factor(c, c["input"]), factor(c, c["weight"]), c["bias"].given() ? factor(c, c["bias"]) : nullptr);
}

// beta * self + alpha * product. With a beta of 0, not even a NaN in self counts.
Value accumulated(Call& c, Value product) {
  const Value addend = scaled_by(c, factor(c, c.self()), c["beta"]);
  product = scaled_by(c, product, c["alpha"]);
  return c["beta"].real(1) == 0 ? product : c.add(product, addend);
}

Value product_of(Call& c, size_t first) { return matmul(c, factor(c, c.at(first)), factor(c, c.at(first + 1))); }
Value outer_of(Call& c, size_t first, DType dtype) {
  return c.mul(c.unsqueeze(c.at(first).as(dtype), 1), c.at(first + 1).as(dtype));
}

Value addmm(Call& c) {
  if (c["beta"].real(1) != 1 || c["alpha"].real(1) != 1) return accumulated(c, product_of(c, 1));
  return affine(c, factor(c, c["mat1"]), c.transpose(factor(c, c["mat2"]), 0, 1), factor(c, c.self()));
}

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
  Shape sizes_of(const std::vector<int>& wanted) const { return graph::permuted(value->shape, axes_of(wanted)); }
};

std::vector<int> chained(std::vector<int> first, const std::vector<int>& second, const std::vector<int>& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

// Takes the diagonal of axes with one label, and drops those of size 1, which may only be there to broadcast.
Labelled simplified(Call& c, Labelled x) {
  for (int axis = x.value->rank() - 1; axis >= 0; --axis) {
    const int twin = x.axis_of(x.labels[axis]);
    if (twin != axis) {
      x.value = c.gather(x.value, axis, c.iota(x.value->shape[twin], twin, x.value->rank()));
    } else if (x.value->shape[axis] != Size(1)) {
      continue;
    }
    x.value = c.squeeze(x.value, {axis});
    x.labels.erase(x.labels.begin() + axis);
  }
  return x;
}

Labelled summed_except(Call& c, const Labelled& x, const std::vector<int>& needed) {
  std::vector<int> kept;
  std::vector<int> dropped;
  for (const int label : x.labels) (std::ranges::count(needed, label) > 0 ? kept : dropped).push_back(label);
  return {c.reduce(ReduceOp::kSum, x.value, x.axes_of(dropped), false), kept};
}

// One batched matrix product. `needed` are the labels that later operands or the result have.
Labelled contract_pair(Call& c, Labelled a, Labelled b, const std::vector<int>& needed) {
  a = summed_except(c, a, chained(needed, b.labels));
  b = summed_except(c, b, chained(needed, a.labels));
  std::vector<int> batch, rows, inner, columns;
  for (const int label : a.labels) {
    (!b.has(label) ? rows : std::ranges::count(needed, label) > 0 ? batch : inner).push_back(label);
  }
  std::ranges::copy_if(b.labels, std::back_inserter(columns), [&](int label) { return !a.has(label); });
  const Shape batch_sizes = a.sizes_of(batch);
  const auto as_matrices = [&](const Labelled& x, const std::vector<int>& first, const std::vector<int>& second) {
    const Shape matrix = {element_count(x.sizes_of(first)), element_count(x.sizes_of(second))};
    return c.reshape(c.permute(x.value, x.axes_of(chained(batch, first, second))), joined(batch_sizes, matrix));
  };
  const Value left = as_matrices(a, rows, inner);
  const Value right = as_matrices(b, inner, columns);
  const Value product = inner.empty() ? c.mul(left, right) : matrix_product(c, left, right);
  return {c.reshape(product, joined(joined(batch_sizes, a.sizes_of(rows)), b.sizes_of(columns))),
          chained(batch, rows, columns)};
}

Value contract(Call& c, std::vector<Labelled> operands, const std::vector<int>& output) {
  XG_REQUIRE(!operands.empty(), "it has no operands");
  for (Labelled& operand : operands) {
    XG_REQUIRE(std::ssize(operand.labels) == operand.value->rank(), "its subscripts do not fit an operand");
    operand = simplified(c, operand);
  }
  Labelled result = operands.front();
  for (size_t i = 1; i < operands.size(); ++i) {
    std::vector<int> needed = output;
    for (size_t later = i + 1; later < operands.size(); ++later) needed = chained(needed, operands[later].labels);
    result = contract_pair(c, result, operands[i], needed);
  }
  result = summed_except(c, result, output);
  Axes order = result.axes_of(output);
  std::erase(order, -1);
  return c.reshape(c.permute(result.value, order), c.result_shape());
}

// Letters are their own labels. The axes under an ellipsis count backwards from -1, so that they line up at the right.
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

Value einsum(Call& c) {
  Values tensors;
  for (const Arg& tensor : c["tensors"].items()) tensors.push_back(factor(c, tensor));
  return einsum_of(c, tensors);
}

Value contract_axes(Call& c, const Axes& own, const Axes& others) {
  XG_REQUIRE(own.size() == others.size(), "its axes do not pair up");
  const Value a = factor(c, c.at(0));
  const Value b = factor(c, c.at(1));
  const Labelled left{a, axis_range(0, a->rank())};
  Labelled right{b, axis_range(a->rank(), a->rank() + b->rank())};
  for (size_t i = 0; i < own.size(); ++i) right.labels.at(others[i]) = own[i];
  std::vector<int> output = chained(left.labels, right.labels);
  std::erase_if(output, [&](int label) { return std::ranges::count(own, label) > 0; });
  return contract(c, {left, right}, output);
}

Value tensordot(Call& c) {
  return contract_axes(c, c["dims_self"].axes(c.at(0).alias().rank()), c["dims_other"].axes(c.at(1).alias().rank()));
}

Value inner(Call& c) {
  const int own = c.at(0).alias().rank();
  const int other = c.at(1).alias().rank();
  return own == 0 || other == 0 ? contract_axes(c, {}, {}) : contract_axes(c, {own - 1}, {other - 1});
}

Value bilinear(Call& c) {
  const auto operand = [&](const char* name, const char* subscripts) {
    return Labelled{c[name].floats(), parse_subscripts(subscripts, c[name].alias().rank())};
  };
  const Value product = contract(c, {operand("input1", "...i"), operand("weight", "oij"), operand("input2", "...j")},
                                 parse_subscripts("...o", c["input1"].alias().rank()));
  return plus_optional(c, product, c["bias"].optional_floats());
}

// What bilinear decomposes to. Each operand lacks the axes that its `expand` lists.
Value trilinear(Call& c) {
  c.ignore({"unroll_dim"});
  const int rank = c.self().alias().rank() + static_cast<int>(c["expand1"].items().size());
  const auto labels_without = [&](const Arg& absent) {
    std::vector<int> labels = axis_range(0, rank);
    for (const int label : absent.axes(rank)) std::erase(labels, label);
    return labels;
  };
  std::vector<Labelled> operands;
  for (size_t i = 0; i < 3; ++i) operands.push_back({c.at(i).floats(), labels_without(c.at(i + 3))});
  return contract(c, operands, labels_without(c["sumdim"]));
}

Value cross(Call& c, int axis) {
  const auto turned = [&](size_t operand, int by) {
    return c.take(c.at(operand).tensor(), axis, c.binary(Fn::kRemainder, plus(c, c.iota(3), by), 3.0));
  };
  return c.sub(c.mul(turned(0, 1), turned(1, 2)), c.mul(turned(0, 2), turned(1, 1)));
}

Value cross_on_first_triple(Call& c) {
  const Shape& shape = c.self().alias().shape();
  return cross(c, c["dim"].axis(static_cast<int>(shape.size()),
                                static_cast<int>(std::ranges::find(shape, Size(3)) - shape.begin())));
}

Value vecdot(Call& c) {
  const Value terms = c.mul(c.at(0).tensor(), c.at(1).tensor());
  return c.reduce(ReduceOp::kSum, terms, {c["dim"].axis(terms->rank(), -1)}, false);
}

// A mixture of experts: the rows up to each offset take that group's matrix. Since the groups' sizes depend on data,
// every row is multiplied by every matrix, and keeps its own result.
Value grouped_product(Call& c) {
  const Value x = c.at(0).floats();
  const Value matrices = c.at(1).floats();
  if (x->rank() == 3 && matrices->rank() == 3) return c.cast(c.matmul(x, matrices), c.result_dtype());
  if (x->rank() != 2 || matrices->rank() != 3) refuse("only groups of rows, each with its own matrix, are supported");
  const Shape& sizes = matrices->shape;
  const Value all =
      c.reshape(c.linear(x, merge_axes(c, c.transpose(matrices, 1, 2), 0, 2)), {x->shape[0], sizes[0], sizes[2]});
  const Value passed =
      c.binary(Fn::kLessEqual, c.along_axis(c["offs"].as(DType::kI64), 1, 3), c.iota(x->shape[0], 0, 3));
  const Value group = c.reduce(ReduceOp::kSum, c.cast(passed, DType::kI64), {1});
  const Value own = c.gather(all, 1, clamp_index(c, group, sizes[0]));
  return c.squeeze(c.where(is_within(c, group, sizes[0]), own, like(c, own, 0)), {1});
}

Value chain(Call& c) {
  Value product = nullptr;
  for (const Arg& next : c.self().items())
    product = product != nullptr ? matmul(c, product, factor(c, next)) : factor(c, next);
  XG_REQUIRE(product != nullptr, "it has no operands");
  return product;
}

Value kronecker(Call& c) {
  const Shape shape = c.result_shape();
  const auto spread = [&](size_t operand) {
    const Value x = c.with_rank(c.at(operand).as(c.result_dtype()), static_cast<int>(shape.size()));
    Shape sizes(2 * shape.size(), 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) sizes[2 * axis + operand] = x->shape[axis];
    return c.reshape(x, sizes);
  };
  return c.reshape(c.mul(spread(0), spread(1)), shape);
}

constexpr Row kProductRows[] = {
    {"linear", linear},
    {"matmul linalg_matmul mm bmm mv dot vdot _int_mm", [](Call& c) { return product_of(c, 0); }},
    {"addmm", addmm},
    {"addmv baddbmm", [](Call& c) { return accumulated(c, product_of(c, 1)); }},
    {"addbmm", [](Call& c) { return accumulated(c, c.reduce(ReduceOp::kSum, product_of(c, 1), {0}, false)); }},
    {"outer ger", [](Call& c) { return outer_of(c, 0, c.result_dtype()); }},
    {"addr", [](Call& c) { return accumulated(c, outer_of(c, 1, factor(c, c.self())->dtype)); }},
    {"linalg_multi_dot chain_matmul", chain},
    {"_grouped_mm transformers::grouped_mm_fallback", grouped_product},
    {"kron", kronecker},
    {"einsum", einsum},
    {"tensordot", tensordot},
    {"inner", inner},
    {"bilinear", bilinear},
    {"_trilinear", trilinear},
    {"linalg_vecdot", vecdot},
    {"linalg_cross", [](Call& c) { return cross(c, c["dim"].axis(c.self().alias().rank(), -1)); }},
    {"cross", cross_on_first_triple},
};

}  // namespace

Value matmul(Call& c, Value a, Value b) {
  XG_REQUIRE(a->rank() > 0 && b->rank() > 0, "a factor has rank 0");
  Value product = matrix_product(c, a->rank() == 1 ? c.unsqueeze(a, 0) : a, b->rank() == 1 ? c.unsqueeze(b, 1) : b);
  if (a->rank() == 1) product = c.squeeze(product, {product->rank() - 2});
  return b->rank() == 1 ? c.squeeze(product, {product->rank() - 1}) : product;
}

Value einsum_of(Call& c, const Values& tensors) {
  c.ignore({"path"});
  const std::string_view equation = c["equation"].text();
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
  if (arrow != std::string_view::npos) {
    return contract(c, operands,
                    parse_subscripts(equation.substr(arrow + 2), static_cast<int>(c.result_meta().sizes.size())));
  }
  // The result then has the ellipsis, and the letters that appear once, in alphabetical order.
  std::vector<int> output;
  for (int label = -static_cast<int>(kMaxRank); label <= 'z'; ++label) {
    const auto count = std::ranges::count(all_labels, label);
    if (count == 1 || (label < 0 && count > 0)) output.push_back(label);
  }
  return contract(c, operands, output);
}

Family product_family() { return {"Matrix products", kProductRows}; }

}  // namespace xg::importers::pt2
