#include "graph/compose/products.h"

#include <algorithm>

#include "base/error.h"
#include "graph/compose/arithmetic.h"

namespace xg::graph::compose {
namespace {

bool is_widened(Value x, DType from) { return x->is<Cast>() && x->input(0)->dtype == from; }

// XNNPACK has no product that gives integers, but float32 holds a sum of a few hundred products of bytes exactly.
Value int8_product(const Builder& b, Value x, Value weight, DType dtype) {
  const int64_t exact_terms = x->dtype == DType::kI8 ? 1024 : 512;
  const int64_t depth = weight->shape[1].value();
  const Dequantize unscaled{{DType::kI8, INT8_MIN, INT8_MAX}};
  Value sum = nullptr;
  for (int64_t start = 0; start < depth; start += exact_terms) {
    const auto part = [&](Value whole) {
      return b.slice(whole, whole->rank() - 1, start, std::min(exact_terms, depth - start));
    };
    const Value factors = weight->is_constant ? b.make(unscaled, {part(weight), b.scalar(1), b.integer(0, DType::kI8)})
                                              : b.cast(part(weight), DType::kF32);
    sum = plus_optional(b, b.cast(b.linear(b.cast(part(x), DType::kF32), factors), dtype), sum);
  }
  return sum;
}

}  // namespace

Value matrix_product(const Builder& b, Value lhs, Value rhs) {
  if (size_of(lhs->dtype) >= 4 && !is_float(lhs->dtype) &&
      (is_widened(lhs, DType::kI8) || is_widened(lhs, DType::kU8)) && is_widened(rhs, DType::kI8) && rhs->rank() == 2 &&
      rhs->shape[0].is_static() && rhs->shape[0] != Size(0)) {
    return int8_product(b, lhs->input(0), b.transpose(rhs->input(0), 0, 1), lhs->dtype);
  }
  if (!is_float(lhs->dtype)) {
    const Value terms = b.mul(b.unsqueeze(lhs, lhs->rank()), b.unsqueeze(rhs, rhs->rank() - 2));
    return b.reduce(ReduceOp::kSum, terms, {terms->rank() - 2}, false);
  }
  return rhs->rank() == 2 ? b.linear(lhs, b.transpose(rhs, 0, 1)) : b.matmul(lhs, rhs);
}

Value matmul(const Builder& b, Value lhs, Value rhs) {
  XG_REQUIRE(lhs->rank() > 0 && rhs->rank() > 0, "a factor has rank 0");
  Value product =
      matrix_product(b, lhs->rank() == 1 ? b.unsqueeze(lhs, 0) : lhs, rhs->rank() == 1 ? b.unsqueeze(rhs, 1) : rhs);
  if (lhs->rank() == 1) product = b.squeeze(product, {product->rank() - 2});
  return rhs->rank() == 1 ? b.squeeze(product, {product->rank() - 1}) : product;
}

Value affine(const Builder& b, Value x, Value weight, Value bias) {
  if (weight->rank() != 2) return plus_optional(b, matmul(b, x, weight), bias);
  if (!is_float(x->dtype)) return plus_optional(b, matmul(b, x, b.transpose(weight, 0, 1)), bias);
  if (bias != nullptr && bias->shape != Shape{weight->shape[0]}) return b.add(b.linear(x, weight), bias);
  return b.linear(x, weight, bias);
}

}  // namespace xg::graph::compose
