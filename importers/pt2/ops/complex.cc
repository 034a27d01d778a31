#include "importers/pt2/ops/complex.h"

#include <algorithm>

#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/products.h"
#include "graph/compose/shapes.h"
#include "importers/pt2/ops/products.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

using Kind = Datum::Kind;

// The arguments whose values end up in the result, as opposed to indices, masks and sizes.
constexpr std::string_view kDataArguments[] = {"self", "a", "other", "tensors", "src", "values", "value"};

Datum part_of_datum(Call& c, Datum datum, size_t part) {
  if (datum.kind == Kind::kComplex) return datum.items[part];
  for (Datum& item : datum.items) item = part_of_datum(c, item, part);
  if (part == 0) return datum;
  if (datum.kind == Kind::kTensor) datum.alias = c.fresh(c.full(datum.alias.shape(), 0, datum.alias.read()->dtype));
  return datum.is_number() ? Datum{.kind = Kind::kInteger} : datum;
}

// An operator that only moves or adds elements is run on the real parts, and then on the imaginary ones.
std::vector<Datum> part_by_part(Call& c) {
  const auto run = [&](size_t part) {
    std::vector<Datum> arguments;
    for (size_t i = 0; i < c.argument_count(); ++i) {
      const Arg argument = c.at(i);
      const bool is_data = std::ranges::count(kDataArguments, argument.name()) > 0;
      arguments.push_back(is_data ? part_of_datum(c, argument.datum(), part) : argument.datum());
    }
    Call inner = c.with_arguments(std::move(arguments));
    return convert_real(inner);
  };
  std::vector<Datum> results = run(0);
  if (results.empty() || !c.result_meta().is_complex) {
    if (!results.empty() && c.result_dtype() == DType::kBool) refuse("a complex tensor cannot be cast to bool");
    return results;
  }
  const std::vector<Datum> imaginary = run(1);
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = {.kind = Kind::kComplex, .items = {results[i], imaginary.at(i)}};
  return results;
}

Complex operand_at(Call& c, size_t position) { return complex_operand(c.at(position), c.result_dtype()); }

Alias part(Call& c, size_t index) {
  if (c.self().datum().kind != Kind::kComplex) refuse("its operand is not complex");
  return c.self().items()[index].alias();
}

Value view_as_real(Call& c) { return stack(c, {part(c, 0).read(), part(c, 1).read()}, part(c, 0).rank()); }

// These are views in PyTorch, and copies here. That is the same as long as neither side is written to.
void freeze_parts(const Datum& datum) {
  if (datum.kind == Kind::kTensor) datum.alias.freeze();
  for (const Datum& item : datum.items) freeze_parts(item);
}

template <auto converter>
Datum copied_view(Call& c) {
  const Datum result = c.checked_result(0, converter(c));
  freeze_parts(c.self().datum());
  freeze_parts(result);
  return result;
}

Complex conjugated(Call& c, Complex z) {
  return {z.real, z.imaginary != nullptr ? c.unary(Fn::kNegate, z.imaginary) : nullptr};
}
Complex conjugate(Call& c) { return conjugated(c, operand_at(c, 0)); }

Complex multiplied(Call& c, const Complex& x, const Complex& y) {
  return complex_product(c, x, y, [&](Value a, Value b) { return c.mul(a, b); });
}

Value magnitude_of(Call& c, const Complex& z) {
  return z.imaginary != nullptr ? length_of(c, z.real, z.imaginary) : c.unary(Fn::kAbs, z.real);
}

Complex complex_divide(Call& c) {
  const Complex divisor = operand_at(c, 1);
  if (divisor.imaginary == nullptr) return operand_at(c, 0).map([&](Value x) { return c.div(x, divisor.real); });
  const auto shrunk = [&](Value x) { return c.div(x, magnitude_of(c, divisor)); };
  return multiplied(c, operand_at(c, 0), conjugated(c, divisor.map(shrunk))).map(shrunk);
}

Complex polar(Call& c, Value magnitude, Value angle) {
  return from_angle(c, angle).map([&](Value x) { return c.mul(magnitude, x); });
}

Complex complex_logarithm(Call& c, const Complex& z) {
  return {c.unary(Fn::kLog, magnitude_of(c, z)),
          c.binary(Fn::kAtan2, z.imaginary != nullptr ? z.imaginary : like(c, z.real, 0), z.real)};
}

Complex raised(Call& c, const Complex& base, const Complex& exponent) {
  const auto wide = [&](Value x) { return c.cast(x, DType::kF64); };
  const Complex logarithm = complex_logarithm(c, base.map(wide));
  const Complex product = multiplied(c, exponent.map(wide), logarithm);
  // The logarithm of 0 has no angle, and times 0 it is NaN.
  const Value is_zero = equals_number(c, logarithm.real, -kInfinity);
  const Value size = c.where(is_zero, c.binary(Fn::kPow, like(c, product.real, 0), wide(exponent.real)),
                             c.unary(Fn::kExp, product.real));
  return polar(c, size, c.where(is_zero, like(c, size, 0), product.imaginary)).map([&](Value x) {
    return c.cast(x, c.result_dtype());
  });
}

Complex complex_power(Call& c) {
  const Complex base = operand_at(c, 0);
  const double exponent = c.at(1).is_literal() ? c.at(1).real() : 0;
  if (exponent != 2 && exponent != 3) return raised(c, base, operand_at(c, 1));
  const Complex square = multiplied(c, base, base);
  return exponent == 2 ? square : multiplied(c, square, base);
}

Complex factor_operand(const Arg& argument) {
  const bool is_complex = argument.datum().kind == Kind::kComplex;
  return is_complex ? Complex{argument.items()[0].floats(), argument.items()[1].floats()} : Complex{argument.floats()};
}

Complex complex_matrix_product(Call& c) {
  return complex_product(c, factor_operand(c.at(0)), factor_operand(c.at(1)),
                         [&](Value a, Value b) { return matmul(c, a, b); });
}

Complex complex_einsum(Call& c) {
  const std::vector<Arg> tensors = c["tensors"].items();
  if (tensors.size() != 2) refuse("an einsum of complex tensors must have two operands");
  return complex_product(c, factor_operand(tensors[0]), factor_operand(tensors[1]),
                         [&](Value a, Value b) { return einsum_of(c, {a, b}); });
}

constexpr Row kComplexRows[] = {
    {"alias detach lift_fresh lift_fresh_copy resolve_conj resolve_neg clone contiguous to type_as _to_copy copy "
     "view.default view_as _unsafe_view reshape flatten unflatten squeeze unsqueeze permute transpose t movedim expand "
     "expand_as slice select narrow split split_with_sizes chunk unbind cat stack repeat flip roll fft_fftshift "
     "fft_ifftshift pad constant_pad_nd index index_select gather index_put slice_scatter select_scatter where zeros "
     "zero fill mT numpy_T masked_fill "
     "zeros_like new_zeros empty empty_like add sub neg sum mean cumsum _assert_tensor_metadata",
     part_by_part},
    {"full full_like",
     [](Call& c) {
       c.ignore({"self", "size"});
       return complex_operand(c["fill_value"], c.result_dtype()).map([&](Value x) {
         return c.broadcast(x, c.result_shape());
       });
     }},
    {"view_as_complex", [](Call& c) { return complex_view(c.self().alias(), c.result_meta()); }},
    {"view_as_real", copied_view<view_as_real>},
    {"real", [](Call& c) { return part(c, 0); }},
    {"imag", [](Call& c) { return part(c, 1); }},
    {"conj _conj", copied_view<conjugate>},
    {"conj_physical _conj_physical", conjugate},
    {"complex",
     [](Call& c) {
       return Complex{c.at(0).tensor(), c.at(1).tensor()}.map(
           [&](Value x) { return c.broadcast(x, c.result_shape()); });
     }},
    {"polar", [](Call& c) { return polar(c, c.at(0).tensor(), c.at(1).tensor()); }},
    {"exp", [](Call& c) { return polar(c, c.unary(Fn::kExp, part(c, 0).read()), part(c, 1).read()); }},
    {"abs", [](Call& c) { return magnitude_of(c, operand_at(c, 0)); }},
    {"angle", [](Call& c) { return c.binary(Fn::kAtan2, part(c, 1).read(), part(c, 0).read()); }},
    {"mul", [](Call& c) { return multiplied(c, operand_at(c, 0), operand_at(c, 1)); }},
    {"div", complex_divide},
    {"pow", complex_power},
    {"square", [](Call& c) { return multiplied(c, operand_at(c, 0), operand_at(c, 0)); }},
    {"sqrt", [](Call& c) { return raised(c, operand_at(c, 0), {c.scalar(0.5)}); }},
    {"log", [](Call& c) { return complex_logarithm(c, operand_at(c, 0)); }},
    {"matmul mm bmm", complex_matrix_product},
    {"einsum", complex_einsum},
};

}  // namespace

Complex complex_operand(const Arg& operand, DType dtype) {
  if (operand.datum().kind != Kind::kComplex) return {operand.as(dtype)};
  return {operand.items()[0].as(dtype), operand.items()[1].as(dtype)};
}

Datum complex_view(Alias pairs, const TensorMeta& meta) {
  const int last = pairs.rank() - 1;
  XG_REQUIRE(last >= 0 && pairs.shape()[last] == Size(2), "a complex tensor must have two parts");
  Datum result{.kind = Kind::kComplex};
  for (const int index : {0, 1}) {
    const Alias part = pairs.view(graph::Slice{last, index, 1}).view(graph::Reshape{part_of(pairs.shape(), 0, last)});
    result.items.push_back({.kind = Kind::kTensor, .alias = part, .meta = &meta});
  }
  return result;
}

Family complex_family() { return {"On complex tensors", kComplexRows, Family::Serves::kComplex}; }

}  // namespace xg::importers::pt2
