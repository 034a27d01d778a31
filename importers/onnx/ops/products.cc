#include "importers/onnx/ops/products.h"

#include "graph/compose/einsum.h"
#include "graph/compose/elimination.h"
#include "graph/compose/products.h"
#include "importers/onnx/ops/table.h"

namespace xg::importers::onnx {
namespace {

Value einsum(Call& c) {
  const Names equation = c["equation"].texts();
  XG_REQUIRE(equation.size() == 1, "it has no equation");
  return contract_by_equation(c, equation[0], c.all());
}

Value grouped_product(Call& c) {
  const Value index = c.at(2, 2);
  const Value weights = c["transB"].flag() ? c.transpose(c.at(1, 3), 1, 2) : c.at(1, 3);
  const Value rows = c.unsqueeze(c.unsqueeze(c.at(0, 2), 1), 1);
  const Value products = c.squeeze(matrix_product(c, rows, c.take(weights, 0, index)), {2});
  return c.has(3) ? c.add(products, c.take(c.at(3, 2), 0, index)) : products;
}

constexpr Row kProductRows[] = {
    {"MatMul", [](Call& c) { return matmul(c, c.at(0), c.at(1)); }},
    {"Gemm", [](Call& c) { return general_product(c, c.at(0), c.at(1), c.optional(2)); }},
    {"Det", [](Call& c) { return c.cast(determinant(c, c.at(0)), c.at(0)->dtype); }},
    {"Einsum", einsum},
    {"GroupedMatMul", grouped_product},
};

}  // namespace

Value general_product(Call& c, Value a, Value b, Value addend) {
  XG_REQUIRE(a->rank() > 0 && b->rank() == 2, "its factors have shapes ", text(a->shape), " and ", text(b->shape));
  if (c["transA"].flag() && a->rank() > 1) a = c.transpose(a, a->rank() - 2, a->rank() - 1);
  const Value weight = c["transB"].flag() ? b : c.transpose(b, 0, 1);
  const double alpha = c["alpha"].real(1);
  const double beta = c["beta"].real(1);
  if (beta == 0) addend = nullptr;
  if (alpha == 1 && beta == 1) return affine(c, a, weight, addend);
  const auto scaled = [&](Value x, double factor) {
    return times(c, is_float(x->dtype) ? x : c.cast(x, DType::kF64), factor);
  };
  const Value product = scaled(affine(c, a, weight, nullptr), alpha);
  return c.cast(addend != nullptr ? c.add(product, scaled(addend, beta)) : product, a->dtype);
}

Family product_family() { return {"Matrix products", kProductRows}; }

}  // namespace xg::importers::onnx
