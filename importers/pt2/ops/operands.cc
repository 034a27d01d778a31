#include "importers/pt2/ops/operands.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "graph/queries.h"

namespace xg::importers::pt2 {

Value scaled_by(const Builder& b, Value x, const Arg& factor) {
  if (!factor.given() || (factor.is_literal() && factor.real() == 1)) return x;
  return b.binary(x->dtype == DType::kBool ? Fn::kAnd : Fn::kMultiply, x, factor.as(x->dtype));
}

Operands promoted_pair(Call& c, const Arg& a, const Arg& b, bool to_float) {
  DType dtype = promoted_logical_dtype({a, b});
  if (to_float && !is_float(dtype)) dtype = DType::kF32;
  const auto converted = [&](const Arg& operand) {
    const Value x = operand.as(compute_dtype(dtype));
    return operand.is_literal() && is_half(dtype) ? as_stored(c, x, dtype) : c.rounded(x, dtype);
  };
  return {converted(a), converted(b)};
}

void require_integer_divisor(Call& c, Value dividend, Value divisor) {
  if (is_float(divisor->dtype)) return;
  if (divisor->is_constant && graph::all_elements(divisor, [](double x) { return x != 0; })) return;
  if (const auto* size = divisor->as<graph::SizeValue>(); size != nullptr && size->size.lowest() > 0) return;
  const Size count = element_count(dividend->shape);
  if (count == Size(0)) return;
  Value holds = c.cast(divisor, DType::kBool);
  if (count.lowest() == 0) holds = c.binary(Fn::kOr, holds, c.size_value(equals(count, 0), DType::kBool));
  c.check(holds, "an integer is divided by zero");
}

Value rounded_to(const Builder& b, Value x, DType logical) {
  return b.cast(b.cast(x, logical), compute_dtype(logical));
}

void refuse_training_mode() { refuse("the model was exported in training mode; call eval() on it before exporting"); }

}  // namespace xg::importers::pt2
