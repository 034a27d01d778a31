#include "importers/pt2/ops/products.h"

#include <algorithm>

#include "base/limits.h"
#include "graph/compose/arithmetic.h"
#include "graph/compose/einsum.h"
#include "graph/compose/movement.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// Integers are multiplied exactly, in the result's dtype.
Value factor(Call& c, const Arg& operand) {
  return is_float(operand.logical_dtype()) ? operand.floats() : operand.as(c.result_dtype());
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
  return contract(c, {left, right}, output, c.result_shape());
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
                                 parse_subscripts("...o", c["input1"].alias().rank()), c.result_shape());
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
  return contract(c, operands, labels_without(c["sumdim"]), c.result_shape());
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

// Of a constant that is quantized in blocks within each matrix, only the integers and the scales are picked.
Value matrix_at(Call& c, Value matrices, int64_t index) {
  if (matrices->is<graph::Permute>() && matrices->as<graph::Permute>()->order == Axes{0, 2, 1})
    return c.transpose(matrix_at(c, matrices->input(0), index), 0, 1);
  if (!matrices->is<graph::Dequantize>() && !matrices->is<graph::Cast>()) return c.select(matrices, 0, index);
  Values operands = matrices->inputs;
  for (Value& operand : operands) {
    const Size group = operand->rank() == 0 ? 0 : floor_divide(operand->shape[0] * index, matrices->shape[0]);
    if (operand->rank() > 0) operand = matrix_at(c, operand, group.value());
  }
  return c.make(matrices->op, operands);
}

// A mixture of experts: the rows up to each offset take that group's matrix. Each group is a layer of its own, which
// does nothing if it has no rows.
Value grouped_product(Call& c) {
  const Value x = c.at(0).floats();
  const Value matrices = c.at(1).floats();
  if (x->rank() == 3 && matrices->rank() == 3) return c.cast(c.matmul(x, matrices), c.result_dtype());
  if (x->rank() != 2 || matrices->rank() != 3) refuse("only groups of rows, each with its own matrix, are supported");
  const Shape ends = c.measure_each(c["offs"].tensor(), x->shape[0]);
  XG_REQUIRE(matrices->shape[0] == std::ssize(ends), "it needs an offset for each matrix");
  Values parts;
  Size start = 0;
  for (const Size& end : ends) {
    parts.push_back(matmul(c, c.slice(x, 0, start, end - start), matrix_at(c, matrices, std::ssize(parts))));
    start = end;
  }
  parts.push_back(c.full({x->shape[0] - start, matrices->shape[2]}, 0, x->dtype));
  return c.concat(parts, 0);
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

Value einsum_of(Call& c, const Values& tensors) {
  c.ignore({"path"});
  return contract_by_equation(c, c["equation"].text(), tensors, c.result_shape());
}

Family product_family() { return {"Matrix products", kProductRows}; }

}  // namespace xg::importers::pt2
