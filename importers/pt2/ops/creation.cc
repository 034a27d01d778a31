#include "graph/compose/arithmetic.h"
#include "graph/compose/movement.h"
#include "graph/compose/shapes.h"
#include "graph/queries.h"
#include "graph/reference/interpreter.h"
#include "importers/pt2/ops/operands.h"
#include "importers/pt2/ops/table.h"

namespace xg::importers::pt2 {
namespace {

// The result's shape, dtype and layout say all that these arguments do.
Value filled(Call& c, Value value) {
  c.ignore({"self", "size", "stride", "physical_layout", "dtype"});
  value = rounded_to(c, value, c.result_meta().dtype());
  return c.broadcast(value->is_constant ? c.constant(graph::evaluate_constant(value)) : value, c.result_shape());
}

template <int kValue>
Value filled_with(Call& c) {
  return filled(c, c.integer(kValue, c.result_dtype()));
}

Value arange(Call& c) {
  const DType dtype = c.result_dtype();
  const DType wide = is_float(dtype) ? DType::kF64 : DType::kI64;
  const Arg start = c["start"];
  const Value span = c.sub(c["end"].as(DType::kF64), start.as(DType::kF64, 0));
  const Result<Shape> named = catching([&] { return c.result_shape(); });
  const Size count =
      named.ok() ? named->at(0)
                 : c.measure(c.cast(c.unary(Fn::kCeil, c.div(span, c["step"].as(DType::kF64, 1))), DType::kI64));
  Value steps = scaled_by(c, c.cast(c.iota(count), wide), c["step"]);
  if (start.given() && !(start.is_literal() && start.real() == 0)) steps = c.add(steps, start.as(wide));
  return rounded_to(c, steps, c.result_meta().dtype());
}

Value evenly_spaced(Call& c) {
  const Size count = c["steps"].size();
  const bool is_whole = !is_float(c.result_dtype()) && !c["base"].given();
  const auto bound = [&](const Arg& value) {
    return c.cast(value.as(is_whole ? DType::kI64 : DType::kF64), DType::kF64);
  };
  const Value start = bound(c["start"]);
  const Value end = bound(c["end"]);
  const Value last = c.size_value(maximum(count - 1, 1), DType::kF64);
  const Value step = c.div(c.sub(end, start), last);
  // Each half counts from its own end, so that both ends are exact.
  const Value position = c.cast(c.iota(count), DType::kF64);
  const Value is_early = c.binary(Fn::kLess, position, c.size_value(maximum(floor_divide(count, 2), 1), DType::kF64));
  return c.where(is_early, c.add(start, c.mul(position, step)), c.sub(end, c.mul(c.sub(last, position), step)));
}

Value logspace(Call& c) {
  if (!is_float(c.result_dtype())) refuse("an integer result is not supported");
  return c.cast(c.binary(Fn::kPow, c["base"].as(DType::kF64, 10), evenly_spaced(c)), c.result_dtype());
}

Value eye(Call& c) {
  const Size rows = c["n"].size();
  return c.cast(c.binary(Fn::kEqual, c.iota(rows, 0, 2), c.iota(c["m"].size(rows), 1, 2)), c.result_dtype());
}

// The row and the column of each element of a triangle.
template <bool upper>
Value triangle_indices(Call& c) {
  const Size columns = c["col"].size();
  const Value row = c.iota(c["row"].size(), 0, 2);
  const Value edge = c.add(row, c["offset"].as(DType::kI64, 0));
  const Value column = c.iota(columns, 1, 2);
  const Value is_outside = upper ? c.binary(Fn::kLess, column, edge) : c.binary(Fn::kLess, edge, column);
  const Value places =
      c.make(graph::Sort{0, c.result_shape().at(1)}, {merge_axes(c, c.cast(is_outside, DType::kI32), 0, 2)});
  const Value width = c.size_value(columns);
  return c.cast(stack(c, {c.div(places, width), c.binary(Fn::kRemainder, places, width)}, 0), c.result_dtype());
}

template <bool has_negatives>
Value frequencies(Call& c) {
  const Size count = c["n"].size();
  Value steps = c.iota(c.result_shape().at(0));
  if (has_negatives) {
    steps =
        c.where(c.binary(Fn::kLess, times(c, steps, 2), c.size_value(count)), steps, c.sub(steps, c.size_value(count)));
  }
  return c.div(c.cast(steps, c.result_dtype()), scaled_by(c, c.size_value(count, c.result_dtype()), c["d"]));
}

// What a product gives in bfloat16 is widened as it is: rounding it would take a pass over, say, all the logits.
bool is_rounded_before_cast(const Arg& source, DType to) {
  Value x = source.tensor();
  while (x->is_view()) x = x->input(0);
  return source.logical_dtype() == DType::kF16 || !is_float(to) || is_half(to) || graph::is_pointwise(x);
}

Value converted(Call& c, const Arg& source) {
  const DType from = source.logical_dtype();
  const DType to = c.result_meta().dtype();
  if (from == to) return source.as(compute_dtype(to));
  if (!source.is_tensor()) return rounded_to(c, source.as(to), to);
  const bool rounds = is_half(from) && is_rounded_before_cast(source, to);
  return rounded_to(c, rounds ? as_stored(c, source.tensor(), from) : source.tensor(), to);
}

Value to_copy(Call& c) {
  c.ignore({"dtype", "other"});
  return converted(c, c.self());
}

// The tensor itself, unless the dtype or the order in memory changes.
Alias to(Call& c) {
  const Value copy = to_copy(c);
  const TensorMeta& before = *c.self().datum().meta;
  const TensorMeta& after = c.result_meta();
  const bool is_same = !c["copy"].flag() && before.dtype_code == after.dtype_code &&
                       before.is_complex == after.is_complex && before.strides == after.strides;
  return is_same ? c.self().alias() : c.fresh(copy);
}

Value copy(Call& c) {
  Value source = converted(c, c.at(1));
  const Shape& shape = c.self().alias().shape();
  const int extra = std::max(source->rank() - static_cast<int>(shape.size()), 0);
  return c.broadcast(c.squeeze(source, axis_range(0, extra)), shape);
}

Value one_hot(Call& c) {
  const Value classes = c.self().as(DType::kI64);
  Size count = c["num_classes"].size(-1);
  if (count == -1) count = c.measure(plus(c, c.reduce(ReduceOp::kMaximum, classes, axis_range(0, classes->rank())), 1));
  c.check(is_within(c, classes, count), "a class is outside the range of one_hot");
  return c.cast(c.binary(Fn::kEqual, c.unsqueeze(classes, classes->rank()), c.iota(count)), DType::kI64);
}

Datum inner_tensor(Call& c) {
  const Datum& outer = c.self().datum();
  if (outer.kind != Datum::Kind::kSubclass) refuse("only a weight can be a tensor subclass");
  const SavedObject inner = outer.subclass->attribute(c["attr"].text());
  if (!inner.is_tensor()) return {.kind = Datum::Kind::kSubclass, .subclass = std::make_shared<SavedObject>(inner)};
  const Value constant = c.constant(inner.tensor());
  return c.checked_result(0, c.cast(constant, compute_dtype(constant->dtype)));
}

constexpr Row kCreationRows[] = {
    {"zeros zeros_like new_zeros zero _efficientzerotensor", filled_with<0>},
    {"empty empty_like empty_strided empty_permuted new_empty new_empty_strided", filled_with<0>},
    {"ones ones_like new_ones", filled_with<1>},
    {"full full_like new_full", [](Call& c) { return filled(c, c["fill_value"].as(c.result_dtype())); }},
    {"fill", [](Call& c) { return filled(c, c["value"].as(c.result_dtype())); }},
    {"scalar_tensor", [](Call& c) { return filled(c, c["s"].as(c.result_dtype())); }},
    {"arange", arange},
    {"linspace", [](Call& c) { return c.cast(evenly_spaced(c), c.result_dtype()); }},
    {"logspace", logspace},
    {"eye", eye},
    {"tril_indices", triangle_indices<false>},
    {"triu_indices", triangle_indices<true>},
    {"fft_fftfreq", frequencies<true>},
    {"fft_rfftfreq", frequencies<false>},
    {"one_hot", one_hot},
    {"clone lift_fresh_copy", [](Call& c) { return c.self().tensor(); }},
    {"copy", copy},
    {"_to_copy prims::convert_element_type quantized_decomposed::convert_element_type", to_copy},
    {"to type_as contiguous", to},
    {"export::access_subclass_inner_tensor", inner_tensor},
};

}  // namespace

Family creation_family() { return {"Creation, copies and casts", kCreationRows}; }

}  // namespace xg::importers::pt2
